package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/warm"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/sys/reexec"
)

// This file starts a slot's warm worker, and decides whose trouble it is if none will load.

const (
	// maxFailedStarts in a row make a slot give up.
	maxFailedStarts = 5
	// slowStart is when a worker that is not ready yet is worth a word.
	slowStart = time.Minute
)

// prepare gives the slot the warm worker that t needs, if any. It reports false if
// t must wait for another slot. An error says that no task can run here.
func (r *Runner) prepare(s *Slot, t record.Task) (here bool, err error) {
	s.failedLoad = nil
	switch {
	case t.Input == nil || r.onGoroutine(t):
		here = true
	case s.benched:
	case r.keepWarm != nil: // a server loads in the background, while its other workers answer
		here = alive(s.worker)
	default:
		here, err = r.loadFor(s.ctx, s, t)
	}
	if here && !r.begun.Load() {
		r.begun.Store(true)
	}
	return here, err
}

// loadFor is prepare for a task that waits while its worker loads. If it reports
// true, the slot has either a worker or a failedLoad.
func (r *Runner) loadFor(ctx context.Context, s *Slot, t record.Task) (here bool, err error) {
	if alive(s.worker) && sameWorker(s.serves, t) {
		return true, nil
	}
	if err = r.load(ctx, s, t); err == nil {
		return s.worker != nil, nil
	}
	s.benched = r.othersServe(ctx, t)
	inJob, outOfMemory := r.place.Job != "", errors.Is(err, errOutOfMemory)
	switch {
	case ctx.Err() != nil:
		return false, nil
	case outOfMemory && inJob && !s.benched && !r.begun.Load():
		return false, err // so it would go with every task of the job: the coordinator asks for a larger one
	case outOfMemory && (inJob || !s.benched), !s.benched && r.workers.Ready() > 0:
		s.failedLoad = err
		return true, nil
	case s.benched:
		r.warnBenched(s, err)
		return false, nil
	}
	return false, err
}

// failLoad ends an attempt whose worker did not load.
func failLoad(err error, end *record.End) {
	end.State, end.Cause, end.Detail = record.Failed, executor.CauseNotStarted, err.Error()
	if errors.Is(err, errOutOfMemory) {
		end.Cause = executor.CauseOutOfMemory
	}
}

// othersServe reports whether another slot has a worker for t. It waits for those that still load.
func (r *Runner) othersServe(ctx context.Context, t record.Task) bool {
	for began := time.Now(); ; {
		ready, loading := r.workers.count(&t)
		if ready > 0 || loading == 0 || clock.Sleep(ctx, clock.Pause(began, time.Second)) != nil {
			return ready > 0
		}
	}
}

// load replaces the slot's worker by one for t. If ctx ends first, there is neither a worker nor an error.
func (r *Runner) load(ctx context.Context, s *Slot, t record.Task) error {
	serves := record.Task{Args: t.Args, Env: t.Env, Dir: t.Dir, Container: t.Container}
	r.workers.set(s.number, workerState{serves: serves, loading: true})
	defer func() { r.workers.set(s.number, workerState{serves: serves, worker: s.worker}) }()
	s.retire()
	s.serves = serves

	stdout := io.Writer(os.Stderr) // a worker's prints are only logs
	if t.IsGoFunc() {
		t.Args, stdout = []string{reexec.Self(), warm.FuncRole}, os.Stdout
	}
	if err := r.checkContainer(serves, s); err != nil {
		return fmt.Errorf("cannot start the warm worker: %w", err)
	}
	c := r.command(record.Task{Args: t.Args, Env: t.Env, Dir: t.Dir, Container: t.Container}, s, r.timersFile(s.number, t), stdout, os.Stderr)
	if err := r.checkLaunch(c); err != nil {
		return fmt.Errorf("cannot start the warm worker: %w", err)
	}
	slow := time.AfterFunc(slowStart, func() {
		r.warn(fmt.Sprintf(`Still waiting for the worker in slot %d to write {"ready":true} on descriptor 4, and flush it; --load-timeout would limit this.%s`,
			s.number, descriptorHint(t.Args, nil)))
	})
	defer slow.Stop()
	for tries := 1; ; tries++ {
		killsBefore := r.kills.Count()
		var err error
		if s.worker, err = r.startInTime(ctx, c); err == nil || ctx.Err() != nil {
			return nil
		}
		death, ran := errors.AsType[*warm.Death](err)
		if !ran {
			return fmt.Errorf("cannot start the warm worker: %w", err)
		}
		// Another try would need as much, and the kernel might then choose a healthy neighbour.
		if r.killedForMemory(death.Exit, killsBefore) {
			return fmt.Errorf("%sthe worker was killed while it loaded: %w", asLines(death.Stderr), errOutOfMemory)
		}
		if tries == maxFailedStarts {
			return fmt.Errorf("the warm worker failed to start %d times in a row: %w, before it wrote {\"ready\":true} on descriptor 4%s%s",
				tries, err, strings.TrimRight("\n"+death.Stderr, "\n"), descriptorHint(t.Args, death))
		}
		if clock.Sleep(ctx, time.Duration(tries)*50*time.Millisecond) != nil {
			return nil
		}
	}
}

// startInTime is warm.Start within Config.LoadTimeout.
func (r *Runner) startInTime(ctx context.Context, c process.Command) (*warm.Worker, error) {
	if r.cfg.LoadTimeout > 0 {
		var stop context.CancelFunc
		ctx, stop = clock.WithTimeout(ctx, r.cfg.LoadTimeout, fmt.Errorf("the worker passed the --load-timeout of %v", r.cfg.LoadTimeout))
		defer stop()
	}
	return warm.Start(ctx, c)
}

// asLines returns text so that more can follow on a new line.
func asLines(text string) string {
	if text == "" {
		return ""
	}
	return strings.TrimSuffix(text, "\n") + "\n"
}

// warn tells the user. In a job, where there is no logger, it writes to the job's log.
func (r *Runner) warn(text string) {
	if r.place.Job != "" {
		fmt.Fprintln(os.Stderr, "jobfan: "+text)
	} else {
		r.log.Warn().Msg(text)
	}
}
