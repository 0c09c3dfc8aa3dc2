package engine

import (
	"context"
	"errors"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// A Ticket is the way back from a task to its caller.
type Ticket struct {
	call  *call
	index int
}

// Context ends when all tasks of the call are cancelled. Host.Stopped is for one alone.
func (tk Ticket) Context() context.Context { return tk.call.ctx }

// End gives the task its result. It waits while the caller is behind with results.
func (tk Ticket) End(t record.Task, end record.End) {
	c := tk.call
	if t.Files != nil && c.ended == nil {
		var final bool
		if end, final = tk.endDependent(t, end); !final {
			return
		}
	}
	if c.e.needsSync(&end) {
		halting := c.e.askLimit(&end)
		tk.endWhenSafe(t, end)
		c.e.halt(halting)
	} else if r := tk.result(t, end); end.State == record.Failed {
		c.e.fail(c, r, &end)
	} else {
		halting := c.e.askLimit(&end)
		c.deliverInTurn(r, &end)
		c.e.halt(halting)
	}
	c.awaitReader()
}

// result closes the task, and returns what its caller gets.
func (tk Ticket) result(t record.Task, end record.End) executor.Result {
	c := tk.call
	reason := stopReasons[c.e.table.set(t.ID, ended)]
	if end.State == record.Failed && errors.Is(reason, executor.ErrDropped) {
		end.State = record.Cancelled // it was given up a moment before it failed
	}
	if reason == nil && end.State == record.Cancelled && end.Detail == "" {
		reason = c.stopReason()
	}
	r := end.Result(t, reason)
	r.Index = tk.index
	if c.e.Lead == nil {
		r.Stdout, r.Stderr = c.e.Place.Segment.Outputs(end.Printed)
	} else if err := c.e.Lead.Attach(&r, &end); err != nil {
		c.e.broke(err)
		r.Err = record.Cancellation(err)
	}
	if c.ended != nil {
		c.ended(new(end), r)
	}
	return r
}

// Cancel ends a task whose next attempt never started.
func (tk Ticket) Cancel(t record.Task) { tk.End(t, unstarted(t)) }

func unstarted(t record.Task) record.End {
	return record.End{Attempt: record.Attempt{Task: t.ID, Try: record.Try{Attempt: max(0, t.Try.Attempt-1)}}, State: record.Cancelled}
}

// deliver hands a result to its future, or to the loop over a Stream.
func (c *call) deliver(r executor.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if d := c.dependents[r.Index]; d != nil {
		c.deliverDependent(d, r)
	} else {
		c.handOver(r)
	}
}

// handOver needs c.mu.
func (c *call) handOver(r executor.Result) {
	if c.streams() {
		c.results.push(r)
		c.wakeReader()
		return
	}
	c.resolvers[r.Index](r)
	c.resolvers[r.Index] = nil
	if c.open--; c.open == 0 {
		c.finish()
	}
}

// awaitReader waits while the loop over a Stream is far behind with its results.
func (c *call) awaitReader() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.results.len() >= resultsLead && !c.e.closing.Load() {
		c.changed.Wait()
	}
}
