package slurm

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
	"github.com/jobfan/jobfan/slurm/internal/worker"
)

// The pause between polls starts at firstPoll, and grows to Config.MaxPoll.
const (
	firstPoll      = time.Second
	defaultMaxPoll = 30 * time.Second
)

// watcher is the part of a dispatcher that asks Slurm about its jobs. A poll
// is one sacct and one squeue for all of them. Neither waits for the other, as
// the database and the controller fail apart.
type watcher struct {
	poll                backOff
	accounting, queuing int  // calls under way
	noAccounting        bool // the site keeps none
	queueFails          bool
	reasons             []string // for waiting, as last recorded
}

// hurry brings the next poll forward, as something waits for Slurm's word.
func (d *dispatcher) hurry() {
	if d.queueFails { // a controller in trouble is not pressed
		return
	}
	soon := time.Now().Add(300 * time.Millisecond)
	d.poll.step = 0
	if d.poll.at.After(soon) {
		d.poll.at = soon
	}
	d.eager = time.Now()
}

func (d *dispatcher) pollSlurm() {
	if !d.poll.due() {
		return
	}
	sites := map[record.Site][]*array{}
	for _, a := range d.arrays {
		// The array being sent is asked for only between an unclear sbatch and the next.
		if a.accepted || (a.unsure && (a != d.sending || d.lookFirst)) {
			sites[a.Site] = append(sites[a.Site], a)
		}
	}
	if a := d.sending; a != nil && d.tries > 1 && len(sites) == 0 && len(d.spent[a.Site]) > 0 {
		sites[a.Site] = nil // leftovers may be what keeps it out
	}
	if len(sites) == 0 {
		return
	}
	if d.ending() { // the user is waiting for the jobs to go
		d.poll.postpone(100*time.Millisecond, min(d.cfg.MaxPoll, 2*time.Second))
	} else {
		d.poll.postpone(firstPoll, d.slowestPoll())
	}
	askQueue, askAccounts := d.queuing == 0, d.accounting == 0 && !d.noAccounting && !d.ending()
	for site, arrays := range sites {
		if askQueue {
			d.askQueue(site, arrays)
		}
		if askAccounts && site.Allocation == "" {
			d.askAccounts(site, arrays)
		}
	}
}

func (d *dispatcher) askAccounts(site record.Site, arrays []*array) {
	var ids []string
	for _, a := range arrays {
		if a.ID != "" {
			ids = append(ids, a.ID)
		}
	}
	if len(ids) == 0 {
		return
	}
	d.accounting++
	d.call(func(ctx context.Context) func() {
		rows, err := d.slurm.account(ctx, site, ids)
		return func() {
			d.accounting--
			d.noAccounting = kindOf(err) == slurmcmd.Disabled
			if err != nil {
				d.log.Debug().Err(err).Msg("sacct failed; squeue stands in.")
			}
			for _, row := range rows {
				// Going by name passes over old jobs that had the same id.
				if j := d.jobs[worker.JobName(row.Name, row.Index)]; j != nil && row.ID() == j.id() {
					j.accounted = row
				}
			}
		}
	})
}

func (d *dispatcher) askQueue(site record.Site, arrays []*array) {
	known := slices.Clone(d.spent[site])
	// An array that is accepted while squeue runs may be missing from its answer.
	wasAccepted := make([]bool, len(arrays))
	for i, a := range arrays {
		known, wasAccepted[i] = append(known, d.known(a.Submission)), a.accepted
	}
	d.queuing++
	asked := time.Now()
	d.call(func(ctx context.Context) func() {
		rows, err := d.slurm.queue(ctx, site, known)
		return func() {
			d.queuing--
			d.noteOutage(err)
			d.queueFails = err != nil
			if err != nil {
				return
			}
			listed := d.observe(rows, asked)
			d.findLeftovers(site, known, rows, listed, asked)
			for i, a := range arrays {
				if wasAccepted[i] {
					d.markGone(a, listed)
				} else if !a.accepted {
					d.notFound(a)
				}
			}
			d.explainWaiting()
			d.passOnPreemption()
		}
	})
}

// observe takes in squeue's rows, and returns the jobs that may yet do work.
func (d *dispatcher) observe(rows []slurmcmd.Job, asked time.Time) (listed map[*job]bool) {
	listed = map[*job]bool{}
	for _, row := range rows {
		j := d.jobs[worker.JobName(row.Name, row.Index)]
		if j == nil {
			continue
		}
		if j.array.ID == "" {
			d.accept(j.array, row.Array, j.array.Cluster)
		}
		j.array.listed = true
		// Of twins, the one that did the work counts, or else one that is still alive.
		switch {
		case j.array.unsure && j.ranAs != "" && j.array.Allocation == "" && row.ID() != j.ranAs:
		case !row.State.Ended():
			j.queued, j.listedAt = row, asked
			j.noteRequeue(asked)
			listed[j] = !j.requeued
		case !listed[j]:
			j.queued = row
		}
		j.preempted = j.preempted || !j.queued.PreemptTime.IsZero()
	}
	return listed
}

// markGone notes which of the array's jobs have left the queue.
func (d *dispatcher) markGone(a *array, listed map[*job]bool) {
	for _, j := range a.jobs {
		if listed[j] {
			j.goneAt = time.Time{}
		} else if !j.settled && j.goneAt.IsZero() {
			j.goneAt = time.Now()
			if !j.accounted.State.Ended() && !j.queued.State.Ended() {
				d.hurry()
			}
		}
	}
}

// notFound acts on an array of which Slurm shows no sign after an unclear sbatch.
func (d *dispatcher) notFound(a *array) {
	if a == d.sending {
		d.lookFirst = false
	} else { // an earlier coordinator's
		d.takeBack(a)
	}
}

// explainWaiting tells the user each of Slurm's reasons for waiting, once.
func (d *dispatcher) explainWaiting() {
	waiting := map[string][]*job{}
	for j := range d.liveJobs() {
		reason := j.queued.Reason
		if j.queued.State == slurmcmd.Pending && j.goneAt.IsZero() && !j.unwanted() && !j.heldForPause() && reason != "None" && reason != "JobArrayTaskLimit" && reason != "" {
			waiting[reason] = append(waiting[reason], j)
		}
	}
	if reasons := slices.Sorted(maps.Keys(waiting)); !slices.Equal(reasons, d.reasons) {
		d.reasons = reasons // status and wait show them too
		d.must(d.lead.Append(record.Entry{Waiting: &record.Waiting{Coordinator: d.lead.Number, Reasons: reasons}}))
	}
	for _, reason := range d.reasons {
		level, advice := zerolog.NoLevel, ""
		if slurmcmd.Hopeless(reason) {
			level, advice = zerolog.WarnLevel, " With these --job-resources they will not start unless the cluster's limits change."
		}
		jobs := waiting[reason]
		d.sayOnce(level, "reason "+reason, "Waiting in Slurm's queue: %s of array %s, for the reason %s.%s",
			units.Count(len(jobs), "job"), jobs[0].array.ID, reason, advice)
	}
}

// heldForPause reports whether the job's last reason for waiting may be a hold of our own.
func (j *job) heldForPause() bool { return j.array.wasHeld && j.queued.Reason == "JobHeldUser" }
