package slurm

import (
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
)

// This file folds the workers' journals into the ledger.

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
		// It is about no attempt, or about one that has been overtaken.
	case e.End.State == record.Undecided && e.End.Cause != "":
		// The worker knows the cause, but a retry would need another job.
		c.decide(j, *e.End)
	case e.End.State == record.Undecided, e.End.Next != nil:
		// Either Slurm must name the cause, or the worker retries it by itself.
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

// applyToJob notes what an entry shows of the job that wrote it.
func (c *coordinator) applyToJob(j *job, e record.Entry) {
	if e.Close != nil && e.Close.Fence {
		j.fenced = !j.entered() && !j.hidden
		if j.fenced && !j.unwanted() && j.array.class.adopted {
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
		if p := c.claimed(*e.Claim); p != nil {
			j.own(p)
		}
	case e.Enter != nil:
		j.ranAs = e.Enter.Job
		if time.Until(c.poll.at) > c.slowestPoll() { // it could now be preempted
			c.hurry()
		}
		if j.array.ID == "" && j.array.unsure { // this is the answer that sbatch did not give
			id, _, _ := strings.Cut(j.ranAs, "_")
			c.accept(j.array, id, j.array.Cluster)
		}
	case e.Start != nil:
		j.began = true
		c.starts.inRow = nil
	case e.Close != nil:
		j.began = j.began || (e.Close.Error == "" && !e.Close.Signalled)
		if e.Close.Signalled || c.awaitsCause(j) {
			c.hurry()
		}
	}
}

// countShort suggests --pack once many jobs have proved to be mostly overhead.
func (c *coordinator) countShort(j *job, end *record.End) {
	if j == nil || j.packed() || end.Elapsed.Duration() > 10*time.Second {
		return
	}
	c.shortJobs++
	if c.shortJobs >= 50 && c.open >= 50 {
		c.sayOnce(zerolog.NoLevel, "pack", "These tasks are short, and each takes a Slurm job. With --pack N they would share N jobs, "+
			"which is faster and kinder to the cluster.")
	}
}
