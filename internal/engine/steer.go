package engine

import (
	"context"
	"errors"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
)

// Applied gets one value when a backend has acted on a change: nil, or what it
// could not do. It is nil itself if that was done at once.
type Applied <-chan error

// Adjust changes how the tasks that have not started are run. The engine keeps its own Draining.
func (e *Engine) Adjust(c runner.Controls) Applied {
	return e.steer(func(own *runner.Controls) {
		c.Draining = own.Draining
		*own = c
	})
}

// steer has the backend act on the controls, after a change, and on the tasks that are to be stopped.
func (e *Engine) steer(change func(*runner.Controls)) Applied {
	e.steering.Lock()
	defer e.steering.Unlock()
	if change != nil {
		change(&e.controls)
	}
	return e.backend.Steer(e.controls)
}

// Draining reports whether so many tasks have failed that no more start.
func (e *Engine) Draining() bool { return e.drained.Load() != nil }

// IsOpen reports whether a task has been taken in, and has no result yet.
func (e *Engine) IsOpen(id int) bool { return e.table.get(id) != ended }

// Taken returns the tasks that an engine with no record has taken in.
func (e *Engine) Taken() (all record.TaskSet) {
	if last := int(e.lastID.Load()); last > 0 {
		all = record.TaskSet{{1, last}}
	}
	return all
}

// Stop cancels those of the tasks that are open, and does not wait for their ends.
func (e *Engine) Stop(tasks record.TaskSet, drop bool) Applied {
	h := cancelled
	if drop {
		h = dropped
	}
	for id := range tasks.All() {
		e.table.set(id, h)
	}
	// The backend may have no room for long, so those that wait for it end here.
	e.eachCall(func(c *call) {
		e.stopping.Go(func() {
			c.mu.Lock()
			stopped, held := c.waiting.extract(tasks), c.extractHeld(tasks.Has)
			c.room.Signal()
			c.mu.Unlock()
			c.cancelAll(stopped)
			c.cancelAll(held)
		})
	})
	return e.steer(nil)
}

// cancelFuture is Stop for one task of a Submit.
func (c *call) cancelFuture(index int) {
	c.mu.Lock()
	// Without its resolver the task has ended, and its number may be a retry's by now.
	if c.resolvers[index] == nil || c.e.table.set(c.ids[index], futureCancelled) != open {
		c.mu.Unlock()
		return
	}
	stopped := c.waiting.extractIndex(index)
	if d := c.dependents[index]; d != nil && d.claim() {
		stopped.add(d.stretch())
	}
	c.mu.Unlock()
	if stopped.empty() {
		c.e.steer(nil)
	}
	c.cancelAll(stopped)
}

// cancelAll ends tasks that were taken out of the call's backlog.
func (c *call) cancelAll(stopped backlog) {
	tasks := c.e.reader()
	for next, ok := stopped.take(); ok; next, ok = stopped.take() {
		ticket, t := c.load(tasks, next)
		ticket.Cancel(t)
	}
}

// ErrEnding says that the engine starts no more tasks.
var ErrEnding = errors.New("the run is ending")

// Forgive takes failures that are to be retried off the count of Config.MaxFailures.
func (e *Engine) Forgive(failures int) {
	e.failing.Lock()
	defer e.failing.Unlock()
	e.failures = max(0, e.failures-failures)
}

// Retry runs tasks of a recorded run again that have ended, under their numbers.
// It calls commit, which must queue them in the record, once nothing else can
// keep them from running. Their results go to the Stream of a run that is one
// list, and otherwise to the futures. failures is how many of them had failed.
func (e *Engine) Retry(tasks record.TaskSet, failures int, commit func() error) (futures []*executor.Future, err error) {
	c := e.list.Load()
	if c == nil {
		if c, futures, err = e.newSubmit(context.Background(), tasks.Count()); err != nil {
			return nil, ErrEnding
		}
		defer c.endSubmit()
	}
	e.failing.Lock()
	defer e.failing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over || c.stopReason() != nil {
		err = ErrEnding
	} else {
		err = commit()
	}
	if err != nil {
		if !c.streams() {
			c.open = 0
		}
		return nil, err
	}
	e.failures = max(0, e.failures-failures)
	if !c.streams() {
		c.retry(tasks, futures)
		return futures, nil
	}
	for id := range tasks.All() {
		c.open++
		c.enqueue(stretch{id: id, index: e.Lead.Index(id), count: 1})
	}
	return nil, nil
}
