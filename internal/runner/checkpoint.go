package runner

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// ErrOutOfTime, as the cause of a task's context, says that its job's time limit is near.
var ErrOutOfTime = errors.New("the job's time limit is near")

// checkpointDir returns the directory for a task's checkpoints, or "".
func (r *Runner) checkpointDir(t record.Task) string { return CheckpointDir(r.place.Checkpoints, t.ID) }

// CheckpointDir returns a task's own directory below that of its run, if that is not "".
func CheckpointDir(all string, task int) string {
	if all == "" {
		return ""
	}
	return filepath.Join(all, strconv.Itoa(task))
}

// Fingerprint returns text that changes when a file below dir does. It compares
// no clocks, so any host may take it.
func Fingerprint(dir string) string {
	if dir == "" {
		return ""
	}
	hash := fnv.New64a()
	// A file that vanishes meanwhile, or cannot be read, is left out.
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			if info, err := d.Info(); err == nil {
				fmt.Fprintln(hash, path, info.Size(), info.ModTime().UnixNano())
			}
		}
		return nil
	})
	return strconv.FormatUint(hash.Sum64(), 16)
}

// wait is Process.Wait, but a task that is stopped first gets the checkpoint
// signal, and time to act on it.
func (r *Runner) wait(ctx context.Context, p *process.Process, t record.Task, stderr io.Writer) (process.Exit, error) {
	if r.cfg.CheckpointSignal == 0 {
		return p.Wait(ctx)
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var noticed atomic.Bool
	notified := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		defer close(notified)
		switch cause := context.Cause(ctx); {
		case errors.Is(cause, errTimeout):
			stop()
			return
		case errors.Is(cause, ErrInterrupted), errors.Is(cause, ErrOutOfTime):
			// It may have all the time that Slurm gives.
		default:
			defer clock.AfterFunc(r.cfg.Grace, stop).Stop()
		}
		noticed.Store(true)
		r.notify(life, p, t, stderr)
		<-life.Done()
	})
	exit, err := p.Wait(life)
	exit.Stopped = exit.Stopped || noticed.Load()
	if stop(); !unwatch() {
		<-notified
	}
	return exit, err
}

// notify sends the checkpoint signal, and says so if a wrapper seems to have kept it. life ends with the task.
func (r *Runner) notify(life context.Context, p *process.Process, t record.Task, stderr io.Writer) {
	const patience = 2 * time.Second // Slurm may soon kill this process too
	before := Fingerprint(r.checkpointDir(t))
	doubt := p.Notify(r.cfg.CheckpointSignal)
	if doubt == (process.Relay{}) {
		return
	}
	_ = clock.Sleep(life, patience) // a task that has ended has had its chance too
	if Fingerprint(r.checkpointDir(t)) != before {
		return
	}
	text := fmt.Sprintf("Task %d has saved no checkpoint so far. %s", t.ID, signalHint(doubt, r.cfg.CheckpointSignal))
	if r.place.Job == "" {
		r.warn(text)
	} else { // a job's own log is seldom read
		fmt.Fprintln(stderr, "jobfan: "+text)
	}
}
