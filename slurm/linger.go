package slurm

import (
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// A cancelled task can be given again while an attempt at it still runs: its
// worker started it a moment before the orders came, or it was still ending
// when its job was adopted. This file keeps the new attempt from running beside it.

// lingerLook is how often a task that waits for such an attempt is looked at.
const lingerLook = time.Second

// A lingerer is an attempt in a job that no longer has the task.
type lingerer struct {
	job     *job
	attempt int
}

// noteLingering takes in an entry of a live job.
func (d *dispatcher) noteLingering(j *job, e record.Entry) {
	switch {
	case e.Start != nil && !d.runs(j, *e.Start):
		d.lingering[e.Start.Task] = lingerer{j, e.Start.Attempt}
	case e.End != nil && d.lingering[e.End.Task].job == j:
		delete(d.lingering, e.End.Task)
	}
}

// leaveIfSkipped takes a task out of a part whose worker was told to skip it.
func (d *dispatcher) leaveIfSkipped(id int) {
	own := d.task(id)
	if own.part == nil || !d.orders.Skips(own.part.batch.id, id) {
		return
	}
	if last := d.latest[id]; last != nil && last.Next == nil {
		d.lingering[id] = lingerer{own.part.job, last.Try.Attempt}
	}
	own.moveTo(nil)
	delete(d.latest, id)
}

// withoutLingering returns the attempts that may start now, and delays the others.
func (d *dispatcher) withoutLingering(attempts spans) (free spans) {
	if len(d.lingering) == 0 {
		return attempts
	}
	for id, try := range attempts.all() {
		if old, found := d.lingering[id]; found && !old.job.settled {
			try.Attempt = max(try.Attempt, old.attempt+1)
			d.delays = append(d.delays, delayed{id, try, time.Now().Add(lingerLook)})
		} else {
			free.add(id, try)
		}
	}
	return free
}
