package slurm

import (
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// A cancelled task can be given again while an attempt at it still runs: its
// worker started it a moment before the orders came, or it was still ending
// when its job was adopted. This file keeps the new attempt from running beside it.

// stragglerLook is how often a task that waits for such an attempt is looked at.
const stragglerLook = time.Second

// A straggler is an attempt in a job that no longer has the task.
type straggler struct {
	job     *job
	attempt int
}

// noteStraggler takes in an entry of a live job.
func (d *dispatcher) noteStraggler(j *job, e record.Entry) {
	switch {
	case e.Start != nil && !d.runs(j, *e.Start):
		d.stragglers[e.Start.Task] = straggler{j, e.Start.Attempt}
	case e.End != nil && d.stragglers[e.End.Task].job == j:
		delete(d.stragglers, e.End.Task)
	}
}

// leaveIfSkipped takes a task out of a part whose worker was told to skip it.
func (d *dispatcher) leaveIfSkipped(id int) {
	own := d.task(id)
	if own.part == nil || !d.orders.Skips(own.part.batch.id, id) {
		return
	}
	if last := d.latest[id]; last != nil && last.Next == nil {
		d.stragglers[id] = straggler{own.part.job, last.Try.Attempt}
	}
	own.moveTo(nil)
	delete(d.latest, id)
}

// withoutStragglers returns the attempts that may start now, and delays the others.
func (d *dispatcher) withoutStragglers(attempts spans) (free spans) {
	if len(d.stragglers) == 0 {
		return attempts
	}
	for id, try := range attempts.all() {
		if old, found := d.stragglers[id]; found && !old.job.settled {
			try.Attempt = max(try.Attempt, old.attempt+1)
			d.delays = append(d.delays, delayed{id, try, time.Now().Add(stragglerLook)})
		} else {
			free.add(id, try)
		}
	}
	return free
}
