package runner

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"path/filepath"
	"strconv"
	"sync/atomic"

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
func (r *Runner) wait(ctx context.Context, p *process.Process) (process.Exit, error) {
	if r.cfg.CheckpointSignal == 0 {
		return p.Wait(ctx)
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var noticed atomic.Bool
	defer context.AfterFunc(ctx, func() {
		cause := context.Cause(ctx)
		if !errors.Is(cause, errTimeout) {
			noticed.Store(true)
			_ = p.Signal(r.cfg.CheckpointSignal) // it may have just ended
		}
		switch {
		case errors.Is(cause, ErrInterrupted), errors.Is(cause, ErrOutOfTime):
			// It may have all the time that Slurm gives.
		case errors.Is(cause, errTimeout) || clock.Sleep(life, r.cfg.Grace) == nil:
			stop()
		}
	})()
	exit, err := p.Wait(life)
	exit.Stopped = exit.Stopped || noticed.Load()
	return exit, err
}
