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

func (r *Runner) warmAll(ctx context.Context) error {
	errs := make([]error, len(r.slots))
	var wg sync.WaitGroup
	for i := range r.slots {
		wg.Go(func() { errs[i] = r.ready(ctx, i+1, r.warmTask()) })
	}
	wg.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	return context.Cause(ctx)
}

func (r *Runner) warmTask() record.Task { return record.Task{Args: r.cfg.Warm, Input: []byte("null")} }

// rewarm frees the slot once it has a live worker again. It reports false if it has one already.
func (r *Runner) rewarm(slot int) bool {
	if r.keepWarm == nil || r.keepWarm.Err() != nil || r.slots[slot-1].alive() {
		return false
	}
	r.warming.Go(func() {
		if err := r.ready(r.keepWarm, slot, r.warmTask()); err != nil {
			r.place.Broke(err)
		}
		r.free <- slot
	})
	return true
}

// tend replaces the workers that die while their slots are free, so that no
// request waits for one to load. It looks only now and then, which also paces a
// worker that dies as soon as it is ready.
func (r *Runner) tend() {
	for clock.Sleep(r.keepWarm, time.Second) == nil {
		for range len(r.free) {
			select {
			case slot := <-r.free:
				if !r.rewarm(slot) {
					r.free <- slot
				}
			default:
			}
		}
	}
}

func (s *slot) alive() bool {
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

func (s *slot) retire() {
	if s.worker != nil {
		s.worker.Close()
		s.worker = nil
	}
}

// ready gives the slot the worker that t needs, unless ctx ends first.
func (r *Runner) ready(ctx context.Context, slot int, t record.Task) error {
	s := &r.slots[slot-1]
	if s.alive() && slices.Equal(s.serves.Args, t.Args) && slices.Equal(s.serves.Env, t.Env) && s.serves.Dir == t.Dir {
		return nil
	}
	return r.startWorker(ctx, slot, t)
}

func (r *Runner) startWorker(ctx context.Context, slot int, t record.Task) error {
	s := &r.slots[slot-1]
	s.retire()
	s.serves = record.Task{Args: t.Args, Env: t.Env, Dir: t.Dir}
	stdout := io.Writer(os.Stderr) // a worker's prints are only logs
	if t.Func != "" {
		t.Args, stdout = []string{reexec.Self(), warm.FuncRole}, os.Stdout
	}
	c := r.command(record.Task{Args: t.Args, Env: t.Env, Dir: t.Dir}, slot, r.timersFile(slot, t), stdout, os.Stderr)
	slow := time.AfterFunc(slowStart, func() {
		zerolog.Ctx(ctx).Log().Msgf(`Still waiting for the worker in slot %d to write {"ready":true} on descriptor 4, and flush it.`, slot)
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
