package slurm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

const (
	// sendTime lets an sbatch finish and name its job, before it is cut off.
	sendTime = 5 * time.Second
	// giveUpTime, on top of KillWait, bounds the wait for cancelled jobs to go.
	giveUpTime = time.Minute
)

// canceller is the part of a coordinator that calls scancel, for the jobs that
// a sweep or a fence has marked.
type canceller struct {
	// strays are settled arrays that may have a twin in the queue. They get one
	// try, since a twin that starts finds nothing to do.
	strays      []record.Submission
	cancelling  int // calls under way
	cancelRetry backOff
}

// cancelJobs calls scancel for the jobs whose time has come.
func (c *coordinator) cancelJobs() {
	if c.drain.Load() && len(c.jobs) == 0 {
		c.cancelWaiting("") // the parts that a worker might still have claimed
	}
	if !c.endedAt.IsZero() {
		if c.stopCall != nil && (c.sending == nil || time.Since(c.endedAt) > sendTime) {
			c.stopCall()
		}
		if len(c.arrays) > 0 && time.Since(c.endedAt) > c.limits.KillWait+giveUpTime {
			c.giveUp()
		}
	}
	if c.cancelling > 0 || !c.cancelRetry.due() {
		return
	}
	requests := c.dueCancels()
	if len(requests) == 0 || c.lead.Check() != nil {
		return
	}
	for site, r := range requests {
		c.sendCancel(site, r)
	}
}

// A cancelRequest is one scancel, by ids and by names, and the jobs that it is for.
type cancelRequest struct {
	ids, names []string
	jobs       []*job
}

// dueCancels returns what is to be cancelled now, naming whole arrays where it can.
func (c *coordinator) dueCancels() map[record.Site]cancelRequest {
	requests := map[record.Site]cancelRequest{}
	for _, s := range c.strays {
		r := requests[s.Site]
		r.names = append(r.names, s.Name)
		requests[s.Site] = r
	}
	c.strays = nil
	for _, a := range c.arrays {
		due := slices.DeleteFunc(slices.Clone(a.jobs), func(j *job) bool {
			return j.settled || j.cancelSent || !j.unwanted() || time.Now().Before(j.cancelAt)
		})
		if len(due) == 0 {
			continue
		}
		r := requests[a.Site]
		switch {
		// An id may have passed to another job since an earlier coordinator got it; a name never does.
		case len(due) == a.live && (a.unsure || a.class.adopted || a.Allocation != ""):
			r.names = append(r.names, a.Name)
		case len(due) == a.Jobs:
			r.ids = append(r.ids, a.ID)
		default:
			for _, j := range due {
				if j.id() != "" && (!a.class.adopted || j.queued.Array != "") {
					r.ids = append(r.ids, j.id())
				}
			}
		}
		r.jobs = append(r.jobs, due...)
		requests[a.Site] = r
	}
	return requests
}

func (c *coordinator) sendCancel(site record.Site, r cancelRequest) {
	c.cancelling++
	for _, j := range r.jobs {
		j.cancelSent = true
	}
	c.call(func(ctx context.Context) func() {
		err := c.slurm.cancel(ctx, site, r.ids, r.names)
		return func() {
			c.cancelling--
			c.noteOutage(err)
			if err == nil { // look at once whether they have gone
				c.queueFails, c.poll = false, backOff{}
				return
			}
			c.cancelRetry.postpone(time.Second, c.cfg.MaxPoll)
			for _, j := range r.jobs {
				j.cancelSent = false
			}
		}
	})
}

// giveUp stops waiting for jobs that will not go, and makes Close say so.
func (c *coordinator) giveUp() {
	var names []string
	for _, a := range c.arrays {
		names = append(names, a.Name)
	}
	c.closeErr = fmt.Errorf("could not make sure that the jobs named %s have ended; try again with: jobfan cancel %s",
		strings.Join(names, ", "), c.lead.ID())
	c.abandon()
}

// abandon ends all tasks as cancelled, and leaves their jobs to another coordinator.
func (c *coordinator) abandon() {
	for id, own := range c.tasks() {
		if own.given() {
			c.finish(id, nil)
		}
	}
	c.arrays, c.strays, c.sending = nil, nil, nil
	clear(c.jobs)
}
