package slurm

import (
	"cmp"
	"fmt"
	"syscall"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// settleUnwritable settles an ended job whose worker could not use the run
// directory, and reports whether it is one. That is no fault of its node or its
// tasks, which are to run again at no cost, but no other job would fare better.
func (d *dispatcher) settleUnwritable(j *job, f fate) bool {
	why := unwritable(j, f)
	if (why == nil && !d.struckByOutage(j, f)) || f.ours {
		return false
	}
	for id, try := range d.held(j.parts...) {
		if last := d.latest[id]; last != nil && last.Next != nil {
			try = *last.Next
		} else if last != nil {
			try = last.Try
			try.Attempt++
		}
		d.requeue(id, try)
	}
	d.retire(j)
	// The job of an earlier coordinator may tell of trouble that is long over. A new one will show.
	if why != nil && !j.array.class.adopted {
		d.must(&record.WriteError{Dir: d.lead.Path, Err: why})
	}
	return true
}

// struckByOutage reports whether a job failed with no word from its worker, and
// most likely for an outage of the run directory: Slurm opens the job's output
// there, and the worker's code is read from there as it runs. The job that
// replaces it is younger than the outage, so this cannot repeat itself.
func (d *dispatcher) struckByOutage(j *job, f fate) bool {
	const goCrash = 2 // the exit status, if the code for that could still be read
	if f.State != slurmcmd.Failed || j.closed() {
		return false
	}
	crashed := f.Signal == int(syscall.SIGBUS) || f.ExitCode == goCrash
	return d.lead.OutageSince(j.array.At.Time()) || (crashed && j.array.class.adopted)
}

// unwritable returns why a worker of the job could not use the run directory, or nil.
func unwritable(j *job, f fate) error {
	for _, last := range j.workers {
		if last != nil && last.Unwritable {
			return fmt.Errorf("job %s: %s", last.Job, last.Error)
		}
	}
	if err := record.OutageOf(f.ExitCode); err != nil && !j.closed() {
		return fmt.Errorf("job %s: %w", cmp.Or(f.id, j.ranAs), err)
	}
	return nil
}
