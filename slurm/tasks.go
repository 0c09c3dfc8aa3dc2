package slurm

import (
	"slices"
	"time"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
)

// This file moves tasks through the ledger: in from the engine, back to a
// queue, and out to their callers.

// arrive takes a task from the engine.
func (c *coordinator) arrive(ticket engine.Ticket, t record.Task) {
	own := c.task(t.ID)
	own.ticket = ticket
	c.open++
	c.watchContext(ticket.Context())

	end := c.early[t.ID]
	delete(c.early, t.ID)
	switch {
	case own.part != nil: // an adopted job has it
		if had := own.part.batch.class; !had.stale && !c.fits(had, c.classOf(t)) {
			had.stale = true
			c.requestSweep()
		}
	case end == nil:
		c.enqueue(t)
	case end.Next != nil:
		t.Try = *end.Next
		c.enqueue(t)
	case end.State != record.Succeeded && !c.lead.KeepFailures:
		// It failed while the run had no coordinator, and is now asked for again.
		t.Try = record.Try{Attempt: end.Try.Attempt + 1, Grown: end.Grown}
		c.must(c.lead.Append(record.Entry{Queue: &record.Attempt{Task: t.ID, Try: t.Try}}))
		c.enqueue(t)
	default:
		c.finish(t.ID, end)
	}
}

// enqueue makes a task wait for a job.
func (c *coordinator) enqueue(t record.Task) {
	own := c.task(t.ID)
	own.attempt = int32(t.Try.Attempt)
	if own.cancelled() || c.drain.Load() {
		c.finish(t.ID, nil)
		return
	}
	cl := c.classOf(t)
	cl.newest = time.Now()
	if len(cl.queue) == 0 {
		cl.oldest = cl.newest
	}
	cl.queue.add(t.ID, t.Try)
}

// requeue takes a task out of its part, for another job to make the attempt.
func (c *coordinator) requeue(id int, try record.Try) {
	own := c.task(id)
	own.moveTo(nil)
	delete(c.latest, id)
	if !own.given() {
		c.early[id] = &record.End{Next: &try}
		return
	}
	t, err := c.stored.Task(id)
	c.must(err) // the sweep that follows ends the task
	t.Try = try
	c.enqueue(t)
}

// release requeues all that the parts still hold, at no cost in attempts.
func (c *coordinator) release(parts ...*part) {
	for id, try := range c.held(parts...) {
		c.requeue(id, try)
	}
}

// finish gives a task its result. With a nil end it is cancelled before its attempt.
func (c *coordinator) finish(id int, end *record.End) {
	own := c.task(id)
	own.moveTo(nil)
	delete(c.latest, id)
	if !own.given() {
		if end != nil {
			c.early[id] = end
		}
		return
	}
	c.unwatchContext(own.ticket.Context())
	c.outbox.send(letter{own.ticket, int32(id), own.attempt, end})
	own.ticket = engine.Ticket{}
	c.open--
	if end != nil && end.State == record.Failed {
		c.failures++
	}
}

// A delayed attempt waits out Config.RetryDelay.
type delayed struct {
	id  int
	try record.Try
	at  time.Time
}

// requeueDue queues the attempts whose delay is over.
func (c *coordinator) requeueDue() {
	slices.SortFunc(c.delays, func(a, b delayed) int { return a.at.Compare(b.at) })
	for len(c.delays) > 0 && !time.Now().Before(c.delays[0].at) {
		if d := c.delays[0]; c.task(d.id).given() {
			c.requeue(d.id, d.try)
		}
		c.delays = c.delays[1:]
	}
}
