package slurm

import (
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
)

// This file folds the workers' journals into the ledger.

// apply takes in an entry that a worker wrote.
func (d *dispatcher) apply(e record.Entry) {
	j := d.jobOf(e.Writer)
	if j != nil {
		d.applyToJob(j, e)
		d.noteStraggler(j, e)
	}
	switch {
	case e.End != nil && e.End.State == record.Succeeded:
		// A success is final, even from a job that had been given up.
		d.countShort(j, e.End)
		d.finish(e.End.Task, e.End)
	case e.Start != nil && d.runs(j, *e.Start):
		d.latest[e.Start.Task] = &record.End{Attempt: *e.Start, State: record.Running}
	case e.Output != nil:
		if last := d.latest[e.Output.Task]; last != nil && last.State == record.Running && last.Try.Attempt == e.Output.Attempt {
			last.Printed = e.Output.Printed
		}
	case e.End == nil || !d.runs(j, e.End.Attempt):
		// It is about no attempt, or about one that has been overtaken.
	case e.End.State == record.Undecided && e.End.Cause != "":
		// The worker knows the cause, but a retry would need another job.
		d.decide(j, *e.End)
	case e.End.State == record.Undecided, e.End.Next != nil:
		// Either Slurm must name the cause, or the worker retries it by itself.
		d.latest[e.End.Task] = e.End
		if d.task(e.End.Task).cancelled() { // it failed before its worker had the orders, and gets no retry
			d.sweepDue.Store(true)
		}
	default:
		d.finish(e.End.Task, e.End)
	}
}

// runs reports whether an attempt is the newest at a task that j still holds.
func (d *dispatcher) runs(j *job, a record.Attempt) bool {
	p, last := d.task(a.Task).part, d.latest[a.Task]
	return j != nil && p != nil && p.job == j && (last == nil || last.Try.Attempt <= a.Attempt)
}

// applyToJob notes what an entry shows of the job that wrote it.
func (d *dispatcher) applyToJob(j *job, e record.Entry) {
	if e.Close != nil && e.Close.Fence {
		j.fenced = !j.entered() && !j.hidden
		if j.fenced && !j.unwanted() && j.array.class.adopted {
			d.withdraw(j) // an earlier coordinator had begun to
		}
		return
	}
	if j.workers == nil {
		j.workers, j.enteredAt = map[string]*record.Close{}, time.Now()
		j.array.running++
	}
	j.workers[e.Writer] = e.Close
	switch {
	case e.Claim != nil:
		if p := d.claimed(*e.Claim); p != nil {
			j.own(p)
		}
	case e.Enter != nil:
		j.ranAs, j.node = e.Enter.Job, e.Enter.Node
		if time.Until(d.poll.at) > d.slowestPoll() { // it could now be preempted
			d.hurry()
		}
		if j.array.ID == "" && j.array.unsure { // this is the answer that sbatch did not give
			id, _, _ := strings.Cut(j.ranAs, "_")
			d.accept(j.array, id, j.array.Cluster)
		}
	case e.Start != nil:
		j.began = true
		d.starts.succeeded()
	case e.Close != nil:
		j.began = j.began || (e.Close.Error == "" && !e.Close.Signalled)
		if e.Close.Signalled || d.awaitsCause(j) {
			d.hurry()
		}
	}
}

// countShort suggests --pack once many jobs have proved to be mostly overhead.
func (d *dispatcher) countShort(j *job, end *record.End) {
	if j == nil || j.packed() || end.Elapsed.Duration() > 10*time.Second {
		return
	}
	d.shortJobs++
	if d.shortJobs >= 50 && d.open >= 50 {
		d.sayOnce(zerolog.NoLevel, "pack", "These tasks are short, and each takes a Slurm job. With --pack N they would share N jobs, "+
			"which is faster and kinder to the cluster.")
	}
}
