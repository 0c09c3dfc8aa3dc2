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

// canceller is the part of a dispatcher that calls scancel, for the jobs that
// a sweep or a fence has marked.
type canceller struct {
	// strays are settled arrays that may have a twin in the queue. They get one
	// try, since a twin that starts finds nothing to do.
	strays      []record.Submission
	cancelling  int // calls under way
	cancelRetry backOff
}

// cancelJobs calls scancel for the jobs whose time has come.
func (d *dispatcher) cancelJobs() {
	if d.drain.Load() && len(d.jobs) == 0 {
		d.cancelWaiting("") // the parts that a worker might still have claimed
	}
	if !d.endedAt.IsZero() {
		if d.stopCall != nil && (d.sending == nil || time.Since(d.endedAt) > sendTime) {
			d.stopCall()
		}
		if len(d.arrays) > 0 && time.Since(d.endedAt) > d.limits.KillWait+giveUpTime {
			d.giveUp()
		}
	}
	if d.cancelling > 0 || !d.cancelRetry.due() {
		return
	}
	requests := d.dueCancels()
	if len(requests) == 0 || d.lead.Check() != nil || record.Leaving(d.host.Context) { // trouble may have come in this very pass
		return
	}
	for site, r := range requests {
		d.sendCancel(site, r)
	}
}

// A cancelRequest is one scancel, by ids and by names, and the jobs that it is for.
type cancelRequest struct {
	ids, names []string
	jobs       []*job
}

// dueCancels returns what is to be cancelled now, naming whole arrays where it can.
func (d *dispatcher) dueCancels() map[record.Site]cancelRequest {
	requests := map[record.Site]cancelRequest{}
	for _, s := range d.strays {
		r := requests[s.Site]
		r.names = append(r.names, s.Name)
		requests[s.Site] = r
	}
	d.strays = nil
	for _, a := range d.arrays {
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
			// Those whose ids are not certain wait until squeue has shown them.
			due = slices.DeleteFunc(due, func(j *job) bool { return j.id() == "" || (a.class.adopted && j.queued.Array == "") })
			if len(due) == 0 {
				continue
			}
			for _, j := range due {
				r.ids = append(r.ids, j.id())
			}
		}
		r.jobs = append(r.jobs, due...)
		requests[a.Site] = r
	}
	return requests
}

func (d *dispatcher) sendCancel(site record.Site, r cancelRequest) {
	d.cancelling++
	for _, j := range r.jobs {
		j.cancelSent = true
	}
	d.call(func(ctx context.Context) func() {
		err := d.slurm.cancel(ctx, site, r.ids, r.names)
		return func() {
			d.cancelling--
			d.noteOutage(err)
			if err == nil { // look at once whether they have gone
				d.queueFails, d.poll = false, backOff{}
				return
			}
			d.cancelRetry.postpone(time.Second, d.cfg.MaxPoll)
			for _, j := range r.jobs {
				j.cancelSent = false
			}
		}
	})
}

// giveUp stops waiting for jobs that will not go, and makes Close say so.
func (d *dispatcher) giveUp() {
	var names []string
	for _, a := range d.arrays {
		names = append(names, a.Name)
	}
	d.closeErr = fmt.Errorf("could not make sure that the jobs named %s have ended; try again with: jobfan cancel %s",
		strings.Join(names, ", "), d.lead.ID())
	d.abandon()
}

// abandon ends all tasks as cancelled, and leaves their jobs to another coordinator.
func (d *dispatcher) abandon() {
	for id, own := range d.tasks() {
		if own.given() {
			d.finish(id, nil)
		}
	}
	d.arrays, d.strays, d.sending = nil, nil, nil
	clear(d.jobs)
}
