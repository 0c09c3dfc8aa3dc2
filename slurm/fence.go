package slurm

import (
	"errors"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/worker"
)

// A job's tasks must not go elsewhere while a worker may yet start in it, or has
// started and does not show here. Neither Slurm nor a listing can rule that out.

// fence makes the journals of the job's workers, so that none can start any
// more. It reports false if one has started, or may yet. Making a file is the one question
// that a shared file system never answers from its cache.
func (d *dispatcher) fence(j *job) bool {
	for node := range j.array.class.shape.Nodes {
		name := worker.JournalName(j.name(), node)
		if _, seen := j.workers[name]; seen {
			continue
		}
		journal, err := d.lead.NewJournal(name)
		if errors.Is(err, record.ErrTaken) {
			j.hidden = true
			continue
		}
		if err == nil {
			err = errors.Join(journal.Append(record.Entry{Close: &record.Close{Fence: true}}), journal.Close())
		}
		if !d.must(err) {
			return false
		}
	}
	j.fenced = !j.hidden && !j.entered()
	return j.fenced
}

// withdraw cancels a job and takes its tasks back, unless a worker has started in it.
func (d *dispatcher) withdraw(j *job) {
	if !j.entered() && !j.hidden && (j.fenced || d.fence(j)) {
		d.release(j.parts...)
		j.cancelAt = time.Now()
	}
}
