package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/warm"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/reexec"
)

// Each slot keeps one warm worker. A task goes to a free slot, and so always to
// an idle worker.

const (
	// maxFailedStarts in a row, in one slot, end the run.
	maxFailedStarts = 5
	// slowStart is when a worker that is not ready yet is worth a word.
	slowStart = time.Minute
)

// warmAll starts a worker in every slot, and keeps them alive until ctx ends.
func (r *Runner) warmAll(ctx context.Context) error {
	errs := make([]error, r.Width())
	var slots []*Slot
	var wg sync.WaitGroup
	for i := range errs {
		var s *Slot
		if s, errs[i] = r.acquire(waiter{ctx: ctx}); s != nil {
			slots = append(slots, s)
			wg.Go(func() { errs[i] = r.ready(ctx, s, r.warmTask()) })
		}
	}
	wg.Wait()
	for _, s := range slots {
		r.free(s)
	}
	for _, err := range append(errs, context.Cause(ctx)) {
		if err != nil {
			return err
		}
	}
	r.keepWarm = ctx
	r.background.Go(r.tend)
	return nil
}

func (r *Runner) warmTask() record.Task { return record.Task{Args: r.cfg.Warm, Input: []byte("null")} }

// rewarm frees the slot once it has a live worker again. It reports false if it has one already.
func (r *Runner) rewarm(s *Slot) bool {
	if r.keepWarm == nil || r.keepWarm.Err() != nil || s.alive() {
		return false
	}
	r.background.Go(func() {
		if err := r.ready(r.keepWarm, s, r.warmTask()); err != nil {
			r.place.Broke(err)
		}
		r.free(s)
	})
	return true
}

// tend replaces the workers that die while their slots are free, so that no
// request waits for one to load. It looks only now and then, which also paces a
// worker that dies as soon as it is ready.
func (r *Runner) tend() {
	for clock.Sleep(r.keepWarm, time.Second) == nil {
		r.machine.mu.Lock()
		for _, s := range r.slots {
			if s.leased && !s.busy && r.rewarm(s) { // which frees it only once we unlock
				s.busy = true
				r.busy++
			}
		}
		r.machine.mu.Unlock()
	}
}

func (s *Slot) alive() bool {
	if s.worker == nil {
		return false
	}
	select {
	case <-s.worker.Done():
		return false
	default:
		return true
	}
}

func (s *Slot) retire() {
	if s.worker != nil {
		s.worker.Close()
		s.worker = nil
	}
}

// prepare gives the slot the warm worker that t needs, if any. It reports false if
// t must wait for another slot.
func (r *Runner) prepare(s *Slot, t record.Task) (here bool, err error) {
	if t.Input == nil || r.onGoroutine(t) {
		return true, nil
	}
	err = r.ready(s.ctx, s, t)
	return s.worker != nil, err
}

// ready gives the slot the worker that t needs, unless ctx ends first.
func (r *Runner) ready(ctx context.Context, s *Slot, t record.Task) error {
	if s.alive() && slices.Equal(s.serves.Args, t.Args) && slices.Equal(s.serves.Env, t.Env) && s.serves.Dir == t.Dir {
		return nil
	}
	return r.startWorker(ctx, s, t)
}

func (r *Runner) startWorker(ctx context.Context, s *Slot, t record.Task) error {
	s.retire()
	s.serves = record.Task{Args: t.Args, Env: t.Env, Dir: t.Dir}
	stdout := io.Writer(os.Stderr) // a worker's prints are only logs
	if t.Func != "" {
		t.Args, stdout = []string{reexec.Self(), warm.FuncRole}, os.Stdout
	}
	c := r.command(record.Task{Args: t.Args, Env: t.Env, Dir: t.Dir}, s, r.timersFile(s.number, t), stdout, os.Stderr)
	slow := time.AfterFunc(slowStart, func() {
		zerolog.Ctx(ctx).Log().Msgf(`Still waiting for the worker in slot %d to write {"ready":true} on descriptor 4, and flush it.`, s.number)
	})
	defer slow.Stop()
	for tries := 1; ; tries++ {
		var err error
		if s.worker, err = warm.Start(ctx, c); err == nil || ctx.Err() != nil {
			return nil
		}
		death, ran := errors.AsType[*warm.Death](err)
		switch {
		case !ran:
			return fmt.Errorf("cannot start the warm worker: %w", err)
		case tries == maxFailedStarts:
			return fmt.Errorf("the warm worker failed to start %d times in a row: %w, before it wrote {\"ready\":true} on descriptor 4%s",
				tries, err, strings.TrimRight("\n"+death.Stderr, "\n"))
		case clock.Sleep(ctx, time.Duration(tries)*50*time.Millisecond) != nil:
			return nil
		}
	}
}
