package slurm

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/slurmcmd"
)

// This file decides which array comes next, within all limits. submit.go sends it.

// patience is how long an array waits to fit whole, before a smaller one fills
// the room that there is.
const patience = 15 * time.Second

// capacity returns the most jobs that may be live.
func (c *coordinator) capacity() int {
	most := min(c.cfg.MaxQueued, cmp.Or(c.limits.MaxSubmit, math.MaxInt))
	if time.Now().Before(c.learntUntil) {
		most = min(most, c.learnt)
	}
	return most
}

// freeSlots returns how many more unpacked jobs Config.Jobs lets run at once.
func (c *coordinator) freeSlots() int {
	free := cmp.Or(c.cfg.Jobs, math.MaxInt)
	for _, a := range c.arrays {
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
func (c *coordinator) raiseThrottle() bool {
	for _, a := range c.arrays {
		if a.Throttle == 0 || a.live <= a.throttled || a.ID == "" {
			continue
		}
		if free := c.freeSlots(); free > 0 && a.live > a.Throttle {
			a.Throttle += min(free, a.live-a.Throttle)
			c.recordArray(a)
		}
		if a.Throttle > a.throttled {
			s := a.Submission
			c.callAlone(func(ctx context.Context) func() {
				err := c.slurm.throttle(ctx, s.Cluster, s.ID, s.Throttle)
				return func() {
					if kindOf(err) == slurmcmd.Unreachable {
						c.retry.postpone(time.Second, c.cfg.MaxPoll)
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
func (c *coordinator) nextArray() *array {
	largest := min(cmp.Or(c.limits.MaxArray, math.MaxInt), c.capacity())
	room := min(largest, c.capacity()-len(c.jobs))
	if room <= 0 {
		return nil
	}
	for _, cl := range c.classes {
		switch {
		case cl.adopted:
		case cl.shape.Packed:
			if jobs := min(room, c.packedJobsWanted(cl)); jobs > 0 {
				return c.openArray(cl.batches[0], jobs)
			}
		case c.unpackedDue(cl, largest, room):
			if b := c.cut(cl, room); b != nil {
				return c.openArray(b, len(b.parts))
			}
		}
	}
	return nil
}

// unpackedDue reports whether the class's queue should now give an array.
func (c *coordinator) unpackedDue(cl *class, largest, room int) bool {
	whole := min(cl.queue.count(), largest)
	gathered := whole == largest || c.ripe(cl)
	fits := whole <= room || time.Since(c.lastSent) >= patience
	return gathered && fits && c.freeSlots() > 0
}

// openArray records an array whose workers start at b. The name is on disk
// before sbatch runs, so whoever comes next can find the jobs.
func (c *coordinator) openArray(b *batch, jobs int) *array {
	cl := b.class
	c.arrayNo++
	s := record.Submission{
		Name: fmt.Sprintf("%s.%s.%d", cl.label, c.tag, c.arrayNo), Batch: b.id, Jobs: jobs, At: record.Now(),
		Site: record.Site{Cluster: cl.shape.Task["clusters"]}, Throttle: cl.shape.Throttle(jobs, c.freeSlots()),
	}
	if c.cfg.UseAllocation {
		s.Site = record.Site{Allocation: os.Getenv("SLURM_JOB_ID")}
	}
	a := c.newArray(s, b)
	c.recordArray(a)
	if !c.must(c.lead.Sync()) {
		c.takeBack(a)
		return nil
	}
	return a
}

// packedJobsWanted returns how many more jobs the class's unclaimed tasks call
// for, counting those that have yet to begin, and within Config.Pack.
func (c *coordinator) packedJobsWanted(cl *class) int {
	_, tasks := cl.unclaimed()
	wanted, allowed := cl.shape.Count(tasks), c.cfg.Pack-c.outsider.packed
	for j := range c.liveJobs() {
		if j.packed() {
			allowed--
		}
		if j.array.class == cl && !j.began {
			wanted--
		}
	}
	return min(wanted, allowed)
}
