package slurm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
	"github.com/jobfan/jobfan/slurm/internal/worker"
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
	// strays are jobs that are settled, and may be in the queue all the same. They
	// get one try, since one that starts finds nothing to do.
	strays      map[record.Site][]target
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

// A target is the jobs of an array that have one of the indices, or with no indices all its jobs.
type target struct {
	slurmcmd.Array
	indices []int
}

// idsOf returns the ids that scancel takes for those of squeue's rows that are alive and among the targets.
func idsOf(targets []target, rows []slurmcmd.Job) (ids []string) {
	whole, single := map[string]bool{}, map[string]bool{}
	for _, t := range targets {
		whole[t.Name] = whole[t.Name] || len(t.indices) == 0
		for _, i := range t.indices {
			single[worker.JobName(t.Name, i)] = true
		}
	}
	for _, row := range rows {
		switch {
		case row.State.Ended():
		case whole[row.Name]:
			ids = append(ids, row.Array)
		case single[worker.JobName(row.Name, row.Index)]:
			ids = append(ids, row.ID())
		}
	}
	return slices.Compact(ids)
}

// known returns what Slurm's commands find an array by.
func (d *dispatcher) known(s record.Submission) slurmcmd.Array {
	return slurmcmd.Array{Name: s.Name, ID: s.ID, Dir: d.lead.Path}
}

// addStray has jobs cancelled that the ledger is done with.
func (d *dispatcher) addStray(site record.Site, t target) {
	if d.strays == nil {
		d.strays = map[record.Site][]target{}
	}
	d.strays[site] = append(d.strays[site], t)
}

// A cancelRequest is one scancel, and the jobs that it is for.
type cancelRequest struct {
	targets []target
	jobs    []*job
}

// dueCancels returns what is to be cancelled now, naming whole arrays where it can.
func (d *dispatcher) dueCancels() map[record.Site]cancelRequest {
	requests := map[record.Site]cancelRequest{}
	for site, targets := range d.strays {
		requests[site] = cancelRequest{targets: targets}
	}
	d.strays = nil
	for _, a := range d.arrays {
		due := slices.DeleteFunc(slices.Clone(a.jobs), func(j *job) bool {
			return j.settled || j.cancelSent || !j.unwanted() || time.Now().Before(j.cancelAt)
		})
		if len(due) == 0 {
			continue
		}
		t := target{Array: d.known(a.Submission)}
		if len(due) < a.Jobs {
			for _, j := range due {
				t.indices = append(t.indices, j.index)
			}
		}
		r := requests[a.Site]
		requests[a.Site] = cancelRequest{append(r.targets, t), append(r.jobs, due...)}
	}
	return requests
}

func (d *dispatcher) sendCancel(site record.Site, r cancelRequest) {
	d.cancelling++
	for _, j := range r.jobs {
		j.cancelSent = true
	}
	d.call(func(ctx context.Context) func() {
		err := d.slurm.cancel(ctx, site, r.targets)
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
