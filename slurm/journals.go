package slurm

import (
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
)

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
