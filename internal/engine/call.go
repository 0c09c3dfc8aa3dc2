package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A call is one Submit or Stream.
type call struct {
	e        *Engine
	ctx      context.Context
	cancel   context.CancelCauseFunc
	windDown func()
	// resolvers is set for a Submit. The results of a Stream wait in results.
	resolvers []func(executor.Result)
	ids       []int // of the tasks of a Submit
	// ended is set for listed tasks.
	ended Ended
	// lookedAt counts the standing results of a Stream, for warnOfEdits. Only the reader of results uses it.
	lookedAt int

	mu sync.Mutex
	// changed wakes the reader of results and those that wait for it, and room the intake.
	changed, room sync.Cond
	waiting       backlog // not yet given to the backend
	standing      backlog // of a Stream: their recorded results stand
	results       queue[executor.Result]
	// dependents holds, by index, those that have no result yet, and released those of them that need wait no more.
	dependents map[int]*dependent
	released   queue[*dependent]
	open       int // tasks that were taken in, and whose results are not handed over
	scheduled  bool
	napping    bool
	over       bool // a Stream has given its last result
	inputOver  bool
	inputErr   error // why the intake ended early
	inputDone  chan struct{}
}

// insideKey marks the contexts of an engine's tasks, to know a call that one of them makes.
type insideKey struct{ e *Engine }

func (c *call) streams() bool { return c.resolvers == nil }

func (e *Engine) newCall(ctx context.Context, resolvers []func(executor.Result)) (*call, error) {
	c := &call{e: e, resolvers: resolvers, ids: make([]int, len(resolvers)), open: len(resolvers), inputDone: make(chan struct{})}
	c.changed.L, c.room.L = &c.mu, &c.mu
	if ctx.Value(insideKey{e}) != nil {
		return nil, usage.Errorf("a task cannot give tasks to its own executor, whose slots would all wait for each other: open another executor")
	}
	e.failing.Lock()
	defer e.failing.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closing.Load() {
		return nil, executor.ErrClosed
	}
	// It descends from the engine's context, so that --fail-fast reaches it at once.
	c.ctx, c.cancel = context.WithCancelCause(e.Context)
	follow := func() { c.cancel(context.Cause(ctx)) }
	unlink := context.AfterFunc(ctx, follow)
	if ctx.Err() != nil {
		follow()
	}
	e.calls[c] = true
	e.winding.Add(1)
	c.windDown = sync.OnceFunc(c.cancelWaiting)
	context.AfterFunc(c.ctx, func() {
		unlink()
		c.windDown()
		e.winding.Done()
	})
	if e.drained.Load() != nil {
		go c.windDown()
	}
	return c, nil
}

// finish lets go of a call whose last result has been handed over.
func (c *call) finish() {
	c.cancel(nil)
	c.e.mu.Lock()
	defer c.e.mu.Unlock()
	delete(c.e.calls, c)
}

func (c *call) broadcast() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed.Broadcast()
}

// stopReason returns why the call starts nothing more, or nil.
func (c *call) stopReason() error {
	if h := c.e.drained.Load(); h != nil && c.ctx.Err() == nil {
		return h
	}
	return context.Cause(c.ctx)
}

// cancelWaiting ends the intake, and the tasks that wait for their turn. It
// does not leave them to the feed, as the backend may have no room for long.
func (c *call) cancelWaiting() {
	reason := c.stopReason()
	var patience <-chan time.Time
	if _, halted := errors.AsType[*halt](reason); halted && c.streams() {
		// A list of ordinary length is read whole, so that the run can be resumed.
		patience = time.After(250 * time.Millisecond)
	}
	if patience != nil || !c.streams() {
		select {
		case <-c.inputDone:
		case <-patience:
		}
	}
	c.mu.Lock()
	c.endInput(record.Cancellation(reason))
	held := c.extractHeld(func(int) bool { return true })
	c.mu.Unlock()
	defer c.cancelAll(held)
	for tasks := c.e.reader(); ; {
		ticket, t, ok := c.take(tasks)
		if !ok {
			return
		}
		ticket.Cancel(t)
	}
}

// endInput ends the intake, early if err is not nil. It needs c.mu.
func (c *call) endInput(err error) {
	if !c.inputOver {
		c.inputOver, c.inputErr = true, err
		close(c.inputDone)
		c.room.Signal()
		c.changed.Broadcast()
	}
}

// admit takes in a task. It reports whether its recorded result stands, and
// otherwise queues it. It needs c.mu.
func (c *call) admit(index int, t record.Task) (id int, stands bool, err error) {
	next := stretch{index: index, count: 1}
	if c.e.Lead == nil {
		t.ID, t.Try = int(c.e.lastID.Add(1)), record.Try{Attempt: 1}
		next.id, next.task = t.ID, &t
	} else if next.id, stands, err = c.e.Lead.Add(t); stands || err != nil {
		return next.id, stands, err
	}
	c.enqueue(next)
	return next.id, false, nil
}

// enqueue makes one task wait for the backend. It needs c.mu.
func (c *call) enqueue(next stretch) {
	if c.e.table.set(next.id, open); !c.streams() {
		c.ids[next.index] = next.id
	}
	c.waiting.add(next)
	c.wantTurn()
}

// wantTurn needs c.mu.
func (c *call) wantTurn() {
	if !c.scheduled {
		c.scheduled = true
		c.e.schedule(c)
	}
}

// take returns the next waiting task. It reports false if there is none.
func (c *call) take(tasks *record.TaskReader) (Ticket, record.Task, bool) {
	c.mu.Lock()
	next, ok := c.takeReleased()
	if !ok {
		next, ok = c.waiting.take()
	}
	c.scheduled = c.scheduled && ok
	last := c.streams() && c.inputOver && c.inputErr == nil && len(c.dependents) == 0
	if c.waiting.len() == unrecordedLead/2 {
		c.room.Signal()
	}
	c.mu.Unlock()
	if !ok {
		if last {
			c.e.backend.Flush()
		}
		return Ticket{}, record.Task{}, false
	}
	ticket, t := c.load(tasks, next)
	return ticket, t, true
}

// load returns a task that has left the backlog.
func (c *call) load(tasks *record.TaskReader, next stretch) (Ticket, record.Task) {
	ticket := Ticket{c, next.index}
	if next.task != nil {
		return ticket, *next.task
	}
	t, err := c.e.Lead.Task(tasks, next.id)
	if err != nil {
		c.e.broke(err)
	}
	return ticket, t
}

// standingResult returns the recorded result of a task that is not run again.
func (c *call) standingResult(tasks *record.TaskReader, id, index int) executor.Result {
	r, err := c.e.Lead.Result(tasks, id)
	if err != nil {
		c.e.broke(err)
		r = executor.Result{Number: id, Err: record.Cancellation(err), Stdout: record.Output{}, Stderr: record.Output{}}
	}
	r.Index, r.Skipped = index, r.Err == nil
	return r
}
