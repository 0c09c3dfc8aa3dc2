package slurm

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// This file decides which array comes next, within all limits. submit.go sends it.

// patience is how long an array waits to fit whole, before a smaller one fills
// the room that there is.
const patience = 15 * time.Second

// capacity returns the most jobs that may be live.
func (d *dispatcher) capacity() int {
	most := min(d.cfg.MaxQueued, cmp.Or(d.limits.MaxSubmit, math.MaxInt))
	if time.Now().Before(d.learntUntil) {
		most = min(most, d.learnt)
	}
	return most
}

// freeSlots returns how many more unpacked jobs Config.Jobs lets run at once.
func (d *dispatcher) freeSlots() int {
	free := cmp.Or(d.cfg.Jobs, math.MaxInt)
	for _, a := range d.arrays {
		if a.class.shape.Packed {
			free -= a.live * max(1, a.class.shape.Slots) * a.class.shape.Nodes
		} else {
			free -= min(a.live, cmp.Or(a.Throttle, a.live))
		}
	}
	return free
}

// raiseThrottle gives the slots that one array no longer needs to the oldest
// that can use them. It reports whether it made a call.
func (d *dispatcher) raiseThrottle() bool {
	for _, a := range d.arrays {
		if a.Throttle == 0 || a.live <= a.throttled || a.ID == "" {
			continue
		}
		if free := d.freeSlots(); free > 0 && a.live > a.Throttle {
			a.Throttle += min(free, a.live-a.Throttle)
			d.recordArray(a)
		}
		if a.Throttle > a.throttled {
			s := a.Submission
			d.callAlone(func(ctx context.Context) func() {
				err := d.slurm.throttle(ctx, s.Cluster, s.ID, s.Throttle)
				return func() {
					if kindOf(err) == slurmcmd.Unreachable {
						d.retry.postpone(time.Second, d.cfg.MaxPoll)
					} else { // a site that forbids it only makes the run slower
						a.throttled = s.Throttle
					}
				}
			})
			return true
		}
	}
	return false
}

// nextArray records the next array to submit, if one is due.
func (d *dispatcher) nextArray() *array {
	largest := min(cmp.Or(d.limits.MaxArray, math.MaxInt), d.capacity())
	room := min(largest, d.capacity()-len(d.jobs))
	if room <= 0 {
		return nil
	}
	for _, cl := range d.classes {
		switch {
		case cl.adopted:
		case cl.shape.Packed:
			if jobs := min(room, d.packedJobsWanted(cl)); jobs > 0 {
				return d.openArray(cl.batches[0], jobs)
			}
		case d.unpackedDue(cl, largest, room):
			if b := d.cut(cl, room); b != nil {
				return d.openArray(b, len(b.parts))
			}
		}
	}
	return nil
}

// unpackedDue reports whether the class's queue should now give an array.
func (d *dispatcher) unpackedDue(cl *class, largest, room int) bool {
	whole := min(cl.queue.count(), largest)
	ready := whole == largest || d.gathered(cl)
	fits := whole <= room || time.Since(d.lastSent) >= patience
	return ready && fits && d.freeSlots() > 0
}

// openArray records an array whose workers start at b. The name is on disk
// before sbatch runs, so whoever comes next can find the jobs.
func (d *dispatcher) openArray(b *batch, jobs int) *array {
	cl := b.class
	d.arrayNo++
	s := record.Submission{
		Name: fmt.Sprintf("%s.%s.%d", cl.label, d.tag, d.arrayNo), Batch: b.id, Jobs: jobs, At: record.Now(),
		Site: record.Site{Cluster: cl.shape.Task["clusters"]}, Throttle: cl.shape.Throttle(jobs, d.freeSlots()),
	}
	if d.cfg.UseAllocation {
		s.Site = record.Site{Allocation: os.Getenv("SLURM_JOB_ID")}
	}
	a := d.newArray(s, b)
	d.recordArray(a)
	if !d.must(d.lead.Sync()) {
		d.takeBack(a)
		return nil
	}
	return a
}

// packedJobsWanted returns how many more jobs the class's unclaimed tasks call
// for, counting those that have yet to begin, and within Config.Pack.
func (d *dispatcher) packedJobsWanted(cl *class) int {
	_, tasks := cl.unclaimed()
	wanted, allowed := cl.shape.Count(tasks), d.cfg.Pack-d.outsider.packed
	for j := range d.liveJobs() {
		if j.packed() {
			allowed--
		}
		if j.array.class == cl && !j.began {
			wanted--
		}
	}
	return min(wanted, allowed)
}
