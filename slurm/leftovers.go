package slurm

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
	"github.com/jobfan/jobfan/slurm/internal/worker"
)

// Slurm can keep a job alive that will do no more work. It may requeue one, and a
// controller that crashes comes back with the state that it last saved, in which
// jobs that have ended still run or wait. They would take up nodes, throttles and limits.

const (
	// leftoverTime is how long a job may be shown as running when its work is over.
	leftoverTime = 10 * time.Second
	// staleQueue bounds the age of squeue's answer, at a site that caches it.
	staleQueue = 2 * time.Minute
)

// leftovers is the part of a dispatcher that finds such jobs.
type leftovers struct {
	// spent holds the arrays that are settled. Asking squeue for them costs nothing.
	spent map[record.Site][]slurmcmd.Array
	// suspects holds since when jobs have been shown as running with their work over, by their names.
	suspects map[record.Site]map[string]time.Time
}

func newLeftovers() leftovers {
	return leftovers{map[record.Site][]slurmcmd.Array{}, map[record.Site]map[string]time.Time{}}
}

// noteRequeue looks at what squeue, asked at that time, has just said of a live job.
func (j *job) noteRequeue(asked time.Time) {
	q := j.queued
	// The answer may be from before the job started.
	fresh := j.enteredAt.Before(asked) && (j.seenStarted || j.closed() || asked.Sub(j.enteredAt) > staleQueue)
	j.requeued = j.requeued || (j.entered() && q.State.Waits() && fresh) || (!j.entered() && q.HeldAfterLaunch())
	// A start before a requeue that no worker had a part in says nothing of the next.
	j.seenStarted = q.State.Started() || (j.seenStarted && j.entered())
}

// findLeftovers cancels the settled jobs that squeue's rows show as alive, and
// takes those out of listed whose workers have long been done.
func (d *dispatcher) findLeftovers(site record.Site, known []slurmcmd.Array, rows []slurmcmd.Job, listed map[*job]bool, asked time.Time) {
	if site.Allocation != "" {
		return
	}
	before, now := d.suspects[site], map[string]time.Time{}
	d.suspects[site] = now
	strays := map[string][]int{}
	for _, row := range rows {
		name := worker.JobName(row.Name, row.Index)
		j := d.jobs[name]
		if (row.State != slurmcmd.Running && !row.State.Waits()) || (j != nil && !j.closed() && !j.cancelSent) {
			continue
		}
		since, seen := before[name]
		if !seen {
			since = asked
		}
		switch now[name] = since; {
		case asked.Sub(since) < leftoverTime && (j != nil || !row.State.Waits()):
			// A busy run always has jobs that are just ending, and its polls keep their pace.
			if due := since.Add(leftoverTime); asked.Sub(d.lastSettled) > 2*time.Second && d.poll.at.After(due) {
				d.poll.at = due
			}
		case j == nil:
			strays[row.Name] = append(strays[row.Name], row.Index)
			d.sayOnce(zerolog.NoLevel, "leftover", "Slurm still shows job %s as %s, though its work is over; cancelling all such jobs.", row.ID(), row.State)
		case j.cancelSent: // Slurm has forgotten that
			j.cancelSent = false
			delete(now, name)
		default:
			j.overdue, listed[j] = true, false
		}
	}
	for _, a := range known {
		if indices := strays[a.Name]; len(indices) > 0 {
			d.addStray(site, target{a, indices})
		}
	}
}

// leaveBehind sees to what Slurm may still have of a job that has just been settled.
func (d *dispatcher) leaveBehind(j *job) {
	a := j.array
	switch known := d.known(a.Submission); {
	case a.live == 0 && a.unsure: // a twin may still be waiting
		d.addStray(a.Site, target{Array: known})
	case j.requeued || j.overdue:
		d.addStray(a.Site, target{known, []int{j.index}})
	}
	if a.live == 0 && a.ID != "" && a.Allocation == "" {
		d.spent[a.Site] = append(d.spent[a.Site], d.known(a.Submission))
	}
}
