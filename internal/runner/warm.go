package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
)

// Each slot keeps one warm worker. A task goes to a free slot, and so always to
// an idle worker. This file has what happens in a slot between two tasks.

// benchTime is how long a server leaves out a slot in which no worker would start.
const benchTime = time.Minute

// warmAll begins to load a worker in every slot, and keeps them alive until ctx ends.
func (r *Runner) warmAll(ctx context.Context) error {
	var slots []*Slot
	for range r.Width() {
		s, err := r.acquire(waiter{ctx: ctx})
		if err != nil {
			for _, s := range slots {
				r.free(s)
			}
			return err
		}
		slots = append(slots, s)
		r.workers.set(s.number, workerState{serves: r.warmTask(), loading: true}) // before any slot can fail, and look for others
	}
	r.keepWarm = ctx
	var first sync.WaitGroup
	for _, s := range slots {
		first.Go(func() { r.reload(s) })
	}
	r.background.Go(func() {
		if first.Wait(); ctx.Err() == nil {
			r.workers.setLoaded()
		}
	})
	r.background.Go(r.tend)
	return nil
}

func (r *Runner) warmTask() record.Task { return record.Task{Args: r.cfg.Warm, Input: []byte("null")} }

// rewarm keeps a slot that can take no task now, and frees it once it can. It reports false if it can already.
func (r *Runner) rewarm(s *Slot) bool {
	switch {
	case s.benched:
		r.background.Go(func() { r.bench(s, 0) })
	case r.keepWarm != nil && r.keepWarm.Err() == nil && !alive(s.worker):
		r.background.Go(func() { r.reload(s) })
	default:
		return false
	}
	return true
}

// reload gives a server's slot a new worker, and then lets go of the slot.
func (r *Runner) reload(s *Slot) {
	err := r.load(r.keepWarm, s, r.warmTask())
	if err != nil && r.othersServe(r.keepWarm, r.warmTask()) {
		r.warnBenched(s, err)
		longest := benchTime
		if errors.Is(err, errOutOfMemory) {
			longest = 0 // there is no more memory while the others run
		}
		r.background.Go(func() { r.bench(s, longest) })
		return
	}
	if err != nil && r.keepWarm.Err() == nil {
		r.place.Broke(err)
	}
	r.free(s)
}

func (r *Runner) warnBenched(s *Slot, why error) {
	r.warn(fmt.Sprintf("Going on without slot %d: %v", s.number, why))
}

// bench keeps tasks from a slot in which no worker starts, for as long as other
// workers serve them, or for the longest time if that is not 0. Then it releases the slot.
func (r *Runner) bench(s *Slot, longest time.Duration) {
	r.machine.mu.Lock()
	s.task = 0 // it has moved on
	r.benched++
	r.machine.mu.Unlock()
	for began := time.Now(); r.canSpare(s) && (longest == 0 || time.Since(began) < longest); {
		if clock.Sleep(r.open, clock.Pause(began, time.Second)) != nil {
			break
		}
	}
	r.machine.mu.Lock()
	r.benched--
	r.machine.mu.Unlock()
	s.benched = false
	r.Release(s)
}

// canSpare reports whether tasks get on without a benched slot.
func (r *Runner) canSpare(s *Slot) bool {
	ready, loading := r.workers.count(&s.serves)
	r.machine.mu.Lock()
	defer r.machine.mu.Unlock()
	inTheWay := len(r.queue) > 0 && r.busy == r.benched // a task needs the room that it holds
	return ready+loading > 0 && !inTheWay && r.controls.Load() == s.controls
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

func (s *Slot) retire() {
	if s.worker != nil {
		s.worker.Close()
		s.worker = nil
	}
}
