package slurm

import (
	"context"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/retry"
	"github.com/jobfan/jobfan/internal/shape"
)

// This file moves tasks through the ledger: in from the engine, along with the
// workers' records, and out to their callers.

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

// fits reports whether an adopted class runs its tasks as another would.
func (c *coordinator) fits(adopted, own *class) bool {
	if adopted.fitted != own {
		had, want := adopted.worker, c.workerFor(own)
		had.Hold, had.Resources = want.Hold, want.Resources // the first is the cluster's, and the second is compared below
		if !reflect.DeepEqual(had, want) || adopted.shape.Task.String() != own.shape.Task.String() {
			return false
		}
		adopted.fitted = own
	}
	return true
}

// resourcesOf returns what an attempt asks for.
func (c *coordinator) resourcesOf(t record.Task) resource.Set {
	return retry.Resources(resource.Merge(c.cfg.Resources, t.Resources), t.Try.Grown)
}

func (c *coordinator) classOf(t record.Task) *class {
	key := ""
	if len(t.Resources) > 0 || len(t.Try.Grown) > 0 || t.Try.Alone {
		key = strconv.FormatBool(t.Try.Alone) + c.resourcesOf(t).String()
	}
	if cl := c.byKey[key]; cl != nil {
		return cl
	}
	cl := &class{
		shape: shape.Of(c.cfg, c.resourcesOf(t), t.Try.Alone),
		label: c.label(t),
		next:  record.BatchID{Coordinator: c.lead.Number, Series: len(c.byKey) + 1, Number: 1},
	}
	if memory := cl.shape.Task.Share().Memory; 0 < memory && memory < 50<<20 {
		c.sayOnce(zerolog.WarnLevel, "memory", "A task gets only %s of memory, and jobfan's worker takes some of that; ask for 50M or more.",
			resource.FormatMemory(memory))
	}
	c.byKey[key], c.classes = cl, append(c.classes, cl)
	return cl
}

// label returns what a user would know the task's jobs by in squeue.
func (c *coordinator) label(t record.Task) string {
	if c.lead.Name != "" {
		return record.Slug(string(c.lead.Name))
	}
	return record.Slug(filepath.Base(t.Program()))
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
	if cl.newest = time.Now(); len(cl.queue) == 0 {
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
	t.Try = try
	c.must(err)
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
}

// apply takes in an entry that a worker wrote.
func (c *coordinator) apply(e record.Entry) {
	j := c.jobOf(e.Writer)
	if j != nil {
		c.applyToJob(j, e)
	}
	switch {
	case e.End != nil && e.End.State == record.Succeeded:
		// A success is final, even from a job that had been given up.
		c.countShort(j, e.End)
		c.finish(e.End.Task, e.End)
	case e.Start != nil && c.runs(j, *e.Start):
		c.latest[e.Start.Task] = &record.End{Attempt: *e.Start, State: record.Running}
	case e.Output != nil:
		if last := c.latest[e.Output.Task]; last != nil && last.State == record.Running && last.Try.Attempt == e.Output.Attempt {
			last.Printed = e.Output.Printed
		}
	case e.End == nil || !c.runs(j, e.End.Attempt):
	case e.End.State == record.Undecided && e.End.Cause != "":
		c.decide(j, *e.End)
	case e.End.State == record.Undecided, e.End.Next != nil:
		c.latest[e.End.Task] = e.End
	default:
		c.finish(e.End.Task, e.End)
	}
}

// runs reports whether an attempt is the newest at a task that j still holds.
func (c *coordinator) runs(j *job, a record.Attempt) bool {
	p, last := c.task(a.Task).part, c.latest[a.Task]
	return j != nil && p != nil && p.job == j && (last == nil || last.Try.Attempt <= a.Attempt)
}

func (c *coordinator) applyToJob(j *job, e record.Entry) {
	if e.Close != nil && e.Close.Fence {
		j.fenced = len(j.workers) == 0 && !j.hidden
		if j.fenced && j.cancelAt.IsZero() && j.array.class.adopted {
			c.withdraw(j) // an earlier coordinator had begun to
		}
		return
	}
	if j.workers == nil {
		j.workers = map[string]*record.Close{}
	}
	j.workers[e.Writer] = e.Close
	switch {
	case e.Claim != nil:
		if b := c.batches[e.Claim.Batch]; b != nil && e.Claim.Part < len(b.parts) {
			j.own(b.parts[e.Claim.Part])
		}
	case e.Enter != nil:
		if j.ranAs = e.Enter.Job; time.Until(c.poll.at) > c.slowestPoll() {
			c.hurry()
		}
		if id, _, _ := strings.Cut(j.ranAs, "_"); j.array.ID == "" && j.array.unsure {
			c.accept(j.array, id, j.array.Cluster)
		}
	case e.Start != nil:
		j.began, c.strikes = true, nil
	case e.Close != nil:
		j.began = j.began || (e.Close.Error == "" && !e.Close.Signalled)
		if e.Close.Signalled || c.awaitsCause(j) {
			c.hurry()
		}
	}
}

// countShort suggests --pack once many jobs have proved to be mostly overhead.
func (c *coordinator) countShort(j *job, end *record.End) {
	if j == nil || j.array.class.shape.Packed || end.Elapsed.Duration() > 10*time.Second {
		return
	}
	if c.shortJobs++; c.shortJobs >= 50 && c.open >= 50 {
		c.sayOnce(zerolog.NoLevel, "pack", "These tasks are short, and each takes a Slurm job. With --pack N they would share N jobs, "+
			"which is faster and kinder to the cluster.")
	}
}

// A contextWatch asks for a sweep when the context of some tasks ends.
type contextWatch struct {
	tasks int
	stop  func() bool
}

func (c *coordinator) watchContext(ctx context.Context) {
	if c.contexts == nil {
		c.contexts = map[context.Context]*contextWatch{}
	}
	if c.contexts[ctx] == nil {
		c.contexts[ctx] = &contextWatch{stop: context.AfterFunc(ctx, c.requestSweep)}
	} else if ctx.Err() != nil {
		c.requestSweep()
	}
	c.contexts[ctx].tasks++
}

func (c *coordinator) unwatchContext(ctx context.Context) {
	w := c.contexts[ctx]
	if w.tasks--; w.tasks == 0 {
		w.stop()
		delete(c.contexts, ctx)
	}
}
