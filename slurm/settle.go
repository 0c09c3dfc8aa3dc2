package slurm

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/runner/retry"
)

// This file closes the books on jobs that have ended. verdict.go has the rules.

// settleJobs settles each job that has ended, once no more can be learnt of it.
func (c *coordinator) settleJobs() {
	for _, j := range slices.Collect(c.liveJobs()) {
		if j.closed() && !j.signalled() && !c.awaitsCause(j) && !j.cancelSent {
			c.settle(j, fate{}) // its records are complete, so Slurm need not be asked
			continue
		}
		if j.goneAt.IsZero() {
			continue
		}
		f := c.fateOf(j)
		if time.Since(j.goneAt) < f.wait() {
			continue
		}
		if !j.closed() && !j.fenced && !j.hidden {
			// Only a fence makes it certain that no journal is still to show.
			if !c.fence(j) && !j.entered() {
				continue // one is, and the job now waits for it
			}
		}
		c.settle(j, f)
	}
	c.releaseOrphans()
}

// releaseOrphans takes back the tasks of adopted batches that no job is left to claim.
func (c *coordinator) releaseOrphans() {
	for _, cl := range c.classes {
		if cl.adopted && len(cl.batches) > 0 && !slices.ContainsFunc(c.arrays, func(a *array) bool { return a.class == cl }) {
			parts, _ := cl.unclaimed()
			c.release(parts...)
			c.dropClaimed(cl)
		}
	}
}

// awaitsCause reports whether the job holds an attempt whose end only Slurm can explain.
func (c *coordinator) awaitsCause(j *job) bool {
	for id := range c.held(j.parts...) {
		if last := c.latest[id]; last != nil && last.Next == nil {
			return true
		}
	}
	return false
}

// settle deals with all that an ended job has left.
func (c *coordinator) settle(j *job, f fate) {
	if !j.closed() && j.packed() {
		c.findClaims(j)
	}
	c.checkStart(j, f)
	c.settleTasks(j, f)
	c.retire(j)
	c.heedCancel(j, f)
}

// settleTasks finishes or requeues each task that an ended job still holds.
func (c *coordinator) settleTasks(j *job, f fate) {
	byOthers := f.cancelledByOthers()

	// An attempt that another followed in its slot had finished; only its result is lost.
	type place struct {
		host string
		slot int
	}
	newest := map[place]record.Micros{}
	for id := range c.held(j.parts...) {
		if last := c.latest[id]; last != nil {
			newest[place{last.Host, last.Slot}] = max(newest[place{last.Host, last.Slot}], last.At)
		}
	}
	for id, try := range c.held(j.parts...) {
		switch last := c.latest[id]; {
		case last == nil && byOthers && !j.packed():
			// Whoever cancels the job of one task means the task.
			c.decide(j, f.judge(record.End{Attempt: record.Attempt{Task: id, Try: try, Job: f.id}}))
		case last == nil:
			c.requeue(id, try)
		case last.Next != nil && !byOthers:
			c.requeue(id, *last.Next)
		case last.At < newest[place{last.Host, last.Slot}] && !byOthers && !f.ours:
			next := last.Try
			next.Attempt++
			c.requeue(id, next)
		default:
			if last.State == record.Running && last.Checkpoint != "" { // its worker had no time to look
				last.Saved = runner.Fingerprint(runner.CheckpointDir(c.lead.Checkpoints(c.cfg), id)) != last.Checkpoint
			}
			c.decide(j, f.judge(*last))
		}
	}
}

// findClaims looks for a claim that a killed worker had no time to put in its journal.
func (c *coordinator) findClaims(j *job) {
	for _, b := range j.array.class.batches {
		for i, p := range b.parts {
			if p.job != nil {
				continue
			}
			writer, taken := c.lead.Claimed(record.Claim{Batch: b.id, Part: i})
			if !taken { // parts are claimed in order
				break
			}
			if writer == "" || c.jobOf(writer) == j {
				j.own(p)
			}
		}
	}
}

// decide records the verdict on an attempt, and retries it if the rules allow.
func (c *coordinator) decide(j *job, end record.End) {
	if end.State == record.Undecided {
		end.State = record.Failed
	}
	own := c.task(end.Task)
	var delay time.Duration
	end.Next = nil
	if !own.cancelled() && !c.drain.Load() {
		got := cmp.Or(j.accounted, j.queued)
		end.Next, delay = retry.Next(c.cfg, end, &retry.Job{
			Resources: j.array.class.shape.Task,
			Memory:    got.Memory, MaxMemory: c.limits.MaxMemory, Time: got.TimeLimit, MaxTime: c.limits.MaxTime,
		})
	}
	c.must(c.lead.Append(record.Entry{End: &end}))
	if end.Next == nil {
		c.finish(end.Task, &end)
		return
	}
	c.log.Info().Str("job", end.Job).Str("cause", string(end.Cause)).Msgf("Task %d runs again in a new job.", end.Task)
	if delay == 0 || !own.given() {
		c.requeue(end.Task, *end.Next)
		return
	}
	own.moveTo(nil)
	own.attempt = int32(end.Next.Attempt)
	delete(c.latest, end.Task)
	c.delays = append(c.delays, delayed{end.Task, *end.Next, time.Now().Add(delay)})
}

// retire forgets a job, and its array if it was the last.
func (c *coordinator) retire(j *job) {
	a := j.array
	j.settled, j.parts = true, nil
	delete(c.jobs, j.name())
	c.lastSettled = time.Now()
	a.live--
	if a.live > 0 {
		return
	}
	if c.sending == a {
		c.sending, c.lookFirst = nil, false
	}
	if a.unsure { // a twin may still be waiting
		c.strays = append(c.strays, a.Submission)
	}
	a.Settled = true
	c.recordArray(a)
	c.arrays = slices.DeleteFunc(c.arrays, func(other *array) bool { return other == a })
}

// outsideCancels is what is known of jobs that someone else has cancelled.
type outsideCancels struct {
	inRow int
	// packed counts the packed ones, which are not replaced.
	packed int
	// last says who cancelled the last.
	last string
}

// heedCancel keeps jobs that someone cancels from simply coming back. If the
// last jobs all went that way, the whole run was meant.
func (c *coordinator) heedCancel(j *job, f fate) {
	o := &c.outsider
	if f.cancelledByOthers() {
		o.inRow++
		o.last = f.canceller()
		if j.packed() {
			o.packed++
		}
	} else {
		o.inRow = 0
	}
	if len(c.jobs) == 0 && (o.inRow > 1 || (c.cfg.Pack > 0 && o.packed >= c.cfg.Pack)) {
		c.cancelWaiting(o.last + ", and no other job of the run was left")
		*o = outsideCancels{}
	}
}
