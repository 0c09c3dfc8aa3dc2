package slurm

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/slurmcmd"
	"github.com/jobfan/jobfan/internal/text/units"
)

// The pause between polls starts at firstPoll, and grows to Config.MaxPoll.
const (
	firstPoll      = time.Second
	defaultMaxPoll = 30 * time.Second
)

// watcher is the part of a coordinator that asks Slurm about its jobs. A poll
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
func (c *coordinator) hurry() {
	if c.queueFails { // a controller in trouble is not pressed
		return
	}
	soon := time.Now().Add(300 * time.Millisecond)
	c.poll.step = 0
	if c.poll.at.After(soon) {
		c.poll.at = soon
	}
	c.eager = time.Now()
}

func (c *coordinator) pollSlurm() {
	if !c.poll.due() {
		return
	}
	sites := map[record.Site][]*array{}
	for _, a := range c.arrays {
		// The array being sent is asked for only between an unclear sbatch and the next.
		if a.accepted || (a.unsure && (a != c.sending || c.lookFirst)) {
			sites[a.Site] = append(sites[a.Site], a)
		}
	}
	if len(sites) == 0 {
		return
	}
	if c.ending() { // the user is waiting for the jobs to go
		c.poll.postpone(100*time.Millisecond, min(c.cfg.MaxPoll, 2*time.Second))
	} else {
		c.poll.postpone(firstPoll, c.slowestPoll())
	}
	askQueue, askAccounts := c.queuing == 0, c.accounting == 0 && !c.noAccounting && !c.ending()
	for site, arrays := range sites {
		if askQueue {
			c.askQueue(site, arrays)
		}
		if askAccounts && site.Allocation == "" {
			c.askAccounts(site, arrays)
		}
	}
}

func (c *coordinator) askAccounts(site record.Site, arrays []*array) {
	var ids []string
	for _, a := range arrays {
		if a.ID != "" {
			ids = append(ids, a.ID)
		}
	}
	if len(ids) == 0 {
		return
	}
	c.accounting++
	c.call(func(ctx context.Context) func() {
		rows, err := c.slurm.account(ctx, site, ids)
		return func() {
			c.accounting--
			c.noAccounting = kindOf(err) == slurmcmd.Disabled
			if err != nil {
				c.log.Debug().Err(err).Msg("sacct failed; squeue stands in.")
			}
			for _, row := range rows {
				// Going by name passes over old jobs that had the same id.
				if j := c.jobs[jobName(row.Name, row.Index)]; j != nil && row.ID() == j.id() {
					j.accounted = row
				}
			}
		}
	})
}

func (c *coordinator) askQueue(site record.Site, arrays []*array) {
	names := make([]string, len(arrays))
	// An array that is accepted while squeue runs may be missing from its answer.
	wasAccepted := make([]bool, len(arrays))
	for i, a := range arrays {
		names[i], wasAccepted[i] = a.Name, a.accepted
	}
	c.queuing++
	c.call(func(ctx context.Context) func() {
		rows, err := c.slurm.queue(ctx, site, names)
		return func() {
			c.queuing--
			c.noteOutage(err)
			c.queueFails = err != nil
			if err != nil {
				return
			}
			listed := c.observe(rows)
			for i, a := range arrays {
				if wasAccepted[i] {
					c.markGone(a, listed)
				} else if !a.accepted {
					c.notFound(a)
				}
			}
			c.explainWaiting()
			c.passOnPreemption()
		}
	})
}

// observe takes in squeue's rows, and returns the jobs that are in the queue.
func (c *coordinator) observe(rows []slurmcmd.Job) (listed map[*job]bool) {
	listed = map[*job]bool{}
	for _, row := range rows {
		j := c.jobs[jobName(row.Name, row.Index)]
		if j == nil {
			continue
		}
		if j.array.ID == "" {
			c.accept(j.array, row.Array, j.array.Cluster)
		}
		// Of twins, the one that did the work counts, or else one that is still alive.
		switch {
		case j.array.unsure && j.ranAs != "" && j.array.Allocation == "" && row.ID() != j.ranAs:
		case !row.State.Ended():
			j.queued, listed[j] = row, true
		case !listed[j]:
			j.queued = row
		}
		j.preempted = j.preempted || !j.queued.PreemptTime.IsZero()
	}
	return listed
}

// markGone notes which of the array's jobs have left the queue.
func (c *coordinator) markGone(a *array, listed map[*job]bool) {
	for _, j := range a.jobs {
		if listed[j] {
			j.goneAt = time.Time{}
		} else if !j.settled && j.goneAt.IsZero() {
			j.goneAt = time.Now()
			if !j.accounted.State.Ended() && !j.queued.State.Ended() {
				c.hurry()
			}
		}
	}
}

// notFound acts on an array of which Slurm shows no sign after an unclear sbatch.
func (c *coordinator) notFound(a *array) {
	if a == c.sending {
		c.lookFirst = false
	} else { // an earlier coordinator's
		c.takeBack(a)
	}
}

// explainWaiting tells the user each of Slurm's reasons for waiting, once.
func (c *coordinator) explainWaiting() {
	waiting := map[string][]*job{}
	for j := range c.liveJobs() {
		reason := j.queued.Reason
		if j.queued.State == slurmcmd.Pending && !j.unwanted() && reason != "None" && reason != "JobArrayTaskLimit" && reason != "" {
			waiting[reason] = append(waiting[reason], j)
		}
	}
	if reasons := slices.Sorted(maps.Keys(waiting)); !slices.Equal(reasons, c.reasons) {
		c.reasons = reasons // status and wait show them too
		c.must(c.lead.Append(record.Entry{Waiting: &record.Waiting{Coordinator: c.lead.Number, Reasons: reasons}}))
	}
	for _, reason := range c.reasons {
		level, advice := zerolog.NoLevel, ""
		if hopeless(reason) {
			level, advice = zerolog.WarnLevel, " With these --job-resources they will not start unless the cluster's limits change."
		}
		jobs := waiting[reason]
		c.sayOnce(level, "reason "+reason, "Waiting in Slurm's queue: %s of array %s, for the reason %s.%s",
			units.Count(len(jobs), "job"), jobs[0].array.ID, reason, advice)
	}
}

// hopeless reports whether a reason for waiting is a limit on the size of one job.
func hopeless(reason string) bool {
	return slices.Contains([]string{"PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig", "BadConstraints"}, reason) ||
		strings.Contains(reason, "PerJob")
}
