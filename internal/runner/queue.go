package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/jobfan/jobfan/internal/record"
)

// A waiter is a task that wants a slot.
type waiter struct {
	ctx       context.Context
	task      int
	resources map[string]string
	// begun says that the task has had an attempt here, so that a drain lets it go on.
	begun bool
	// fed says that it has a block for its stdin.
	fed bool
	// need was worked out under controls.
	need     need
	controls *Controls

	arrival  int
	answered chan struct{}
	slot     *Slot
	err      error
}

var errDraining = errors.New("no more tasks are started here")

// Acquire waits until the task's turn has come and there is room for it. An error says why it must not start.
func (r *Runner) Acquire(ctx context.Context, t record.Task) (*Slot, error) {
	return r.acquirePaced(waiter{ctx: ctx, task: t.ID, resources: t.Resources, fed: t.Stdin != nil})
}

// AwaitRoom waits until a slot is free, without taking it.
func (r *Runner) AwaitRoom(ctx context.Context) error {
	s, err := r.acquire(waiter{ctx: ctx})
	if err == nil {
		r.Release(s)
	}
	return err
}

func (r *Runner) acquirePaced(w waiter) (*Slot, error) {
	s, err := r.acquire(w)
	if err != nil {
		return nil, err
	}
	if err := r.pace(s.ctx); err != nil {
		r.Release(s)
		return nil, err
	}
	return s, nil
}

func (r *Runner) acquire(w waiter) (*Slot, error) {
	m := r.machine
	m.mu.Lock()
	if w.err = r.refusal(&w); w.err == nil && m.waiting == 0 {
		w.slot = r.grant(&w, &shortage{})
	}
	if w.slot != nil || w.err != nil {
		m.mu.Unlock()
		return w.slot, w.err
	}
	queued := new(w)
	m.waiting, m.arrivals = m.waiting+1, m.arrivals+1
	queued.arrival, queued.answered = m.arrivals, make(chan struct{})
	r.queue = append(r.queue, queued)
	m.admit()
	m.mu.Unlock()

	select {
	case <-queued.answered:
	case <-w.ctx.Done():
		r.sweep()
		<-queued.answered
	}
	return queued.slot, queued.err
}

// refusal returns why a task must not start, or nil.
func (r *Runner) refusal(w *waiter) error {
	switch {
	case w.ctx.Err() != nil:
		return context.Cause(w.ctx)
	case r.controls.Load().Draining && !w.begun:
		return errDraining
	}
	return r.place.Stopped(w.task)
}

// answer ends the wait of the task at an index of the queue.
func (r *Runner) answer(i int, s *Slot, err error) {
	w := r.queue[i]
	r.queue = slices.Delete(r.queue, i, i+1)
	r.machine.waiting--
	w.slot, w.err = s, err
	close(w.answered)
}
