package slurm

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// launchTime is how long a job may at first be running with no sign of a worker.
const launchTime = 2 * time.Minute

// replaceUnlaunched takes back the tasks of jobs that run only in Slurm's books.
// A controller that stops between giving a job its node and launching it shows
// the job as running from then on. The fence makes a wrong guess harmless, and
// each guess doubles the wait, so that a site where jobs start slowly gets there.
func (d *dispatcher) replaceUnlaunched() {
	wait, replaced := launchTime<<d.starts.relaunches, false
	for j := range d.liveJobs() {
		// A running job has a reason while its prolog runs.
		if q := j.queued; q.State != slurmcmd.Running || q.Reason != "" || q.Elapsed < wait ||
			j.unwanted() || j.array.Allocation != "" {
			continue
		}
		d.withdraw(j)
		if j.unwanted() {
			replaced = true
			d.sayOnce(zerolog.WarnLevel, "unlaunched", "Slurm has shown job %s as running for %v, but nothing has started in it; replacing it.",
				j.id(), j.queued.Elapsed)
		}
	}
	if replaced {
		d.starts.relaunches++
	}
}
