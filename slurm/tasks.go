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
func (d *dispatcher) arrive(ticket engine.Ticket, t record.Task) {
	own := d.task(t.ID)
	own.ticket = ticket
	d.open++
	d.watchContext(ticket.Context())
	if own.stopped = d.host.Stopped(t.ID) != nil; own.stopped { // its sweep may have come before it did
		d.requestSweep()
	} else {
		d.leaveIfSkipped(t.ID)
	}

	end := d.early[t.ID]
	delete(d.early, t.ID)
	if end != nil && end.Next == nil && end.State != record.Succeeded && end.Try.Attempt < t.Try.Attempt && d.lead.Retried(t.ID) {
		end = nil // a request has asked for the attempt after it
	}
	switch {
	case own.part != nil: // an adopted job has it
		if had := own.part.batch.class; !had.stale && !d.fits(had, d.classOf(t)) {
			had.stale = true
			d.requestSweep()
		}
	case end == nil && d.outsider.calledOff(t.ID, d.lead):
		own.attempt = int32(t.Try.Attempt)
		d.cancelFor(t.ID, d.outsider.standing)
	case end == nil:
		d.enqueue(t)
	case end.Next != nil:
		t.Try = *end.Next
		d.enqueue(t)
	case end.State != record.Succeeded && !d.lead.KeepFailures:
		// It failed while the run had no coordinator, and is now asked for again.
		t.Try = record.Try{Attempt: end.Try.Attempt + 1, Grown: end.Grown}
		if !end.Surveyed { // nobody has looked at what it left
			t.Try.Found = end.Found
		}
		d.must(d.lead.Append(record.Entry{Queue: &record.Attempt{Task: t.ID, Try: t.Try}}))
		d.enqueue(t)
	default:
		d.finish(t.ID, end)
	}
}

// enqueue makes a task wait for a job.
func (d *dispatcher) enqueue(t record.Task) {
	own := d.task(t.ID)
	own.attempt = int32(t.Try.Attempt)
	if own.cancelled() || d.drain.Load() {
		d.finish(t.ID, nil)
		return
	}
	cl := d.classOf(t)
	t.Try.Resized = d.controls.Resized
	cl.newest = time.Now()
	if len(cl.queue) == 0 {
		cl.oldest = cl.newest
	}
	cl.queue.add(t.ID, t.Try)
}

// requeue takes a task out of its part, for another job to make the attempt.
func (d *dispatcher) requeue(id int, try record.Try) {
	own := d.task(id)
	own.moveTo(nil)
	if last := d.latest[id]; last != nil && last.Next != nil { // its worker had no time for the retry
		d.noteRetry(last)
	}
	delete(d.latest, id)
	if !own.given() {
		d.early[id], own.stopped = &record.End{Next: &try}, false
		return
	}
	t, err := d.stored.Task(id)
	d.must(err) // the sweep that follows ends the task
	t.Try = try
	d.enqueue(t)
}

// release requeues all that the parts still hold, at no cost in attempts.
func (d *dispatcher) release(parts ...*part) {
	for id, try := range d.held(parts...) {
		d.requeue(id, try)
	}
}

// finish gives a task its result. With a nil end it is cancelled before its attempt.
func (d *dispatcher) finish(id int, end *record.End) {
	own := d.task(id)
	own.moveTo(nil)
	own.stopped = false
	delete(d.latest, id)
	delete(d.retried, id)
	if !own.given() {
		if end != nil {
			d.early[id] = end
		}
		return
	}
	d.unwatchContext(own.ticket.Context())
	d.outbox.send(delivery{own.ticket, int32(id), own.attempt, end})
	own.ticket = engine.Ticket{}
	d.open--
	if end != nil && end.State == record.Failed {
		d.failures++
	}
}

// A delayed attempt waits out Config.RetryDelay.
type delayed struct {
	id  int
	try record.Try
	at  time.Time
}

// requeueDue queues the attempts whose delay is over.
func (d *dispatcher) requeueDue() {
	slices.SortFunc(d.delays, func(a, b delayed) int { return a.at.Compare(b.at) })
	for len(d.delays) > 0 && !time.Now().Before(d.delays[0].at) {
		if due := d.delays[0]; d.task(due.id).given() {
			d.requeue(due.id, due.try)
		}
		d.delays = d.delays[1:]
	}
}
