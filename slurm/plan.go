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
						c.retry.wait(time.Second, c.cfg.MaxPoll)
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
	for _, cl := range c.classes {
		if cl.adopted || room <= 0 {
			continue
		}
		s := record.Submission{At: record.Now(), Site: record.Site{Cluster: cl.shape.Task["clusters"]}}
		if c.cfg.UseAllocation {
			s.Site = record.Site{Allocation: os.Getenv("SLURM_JOB_ID")}
		}
		var b *batch
		if cl.shape.Packed {
			if s.Jobs = min(room, c.packedJobsWanted(cl)); s.Jobs > 0 {
				b = cl.batches[0]
			}
		} else if whole := min(cl.queue.count(), largest); whole > 0 && (whole == largest || c.ripe(cl)) {
			free := c.freeSlots()
			if free <= 0 || (room < whole && time.Since(c.lastSent) < patience) {
				continue
			}
			if b = c.cut(cl, room); b != nil {
				if s.Jobs = len(b.parts); free < s.Jobs {
					s.Throttle = free
				}
			}
		}
		if b != nil {
			c.arrayNo++
			s.Name, s.Batch = fmt.Sprintf("%s.%s.%d", cl.label, c.tag, c.arrayNo), b.id
			// The name is on disk before sbatch runs, so whoever comes next can find the jobs.
			a := c.newArray(s, cl, b)
			if c.recordArray(a); c.must(c.lead.Sync()) {
				return a
			}
			c.takeBack(a)
			break
		}
	}
	return nil
}

func (c *coordinator) packedJobsWanted(cl *class) int {
	_, tasks := cl.unclaimed()
	wanted, allowed := cl.shape.Count(tasks), c.cfg.Pack-c.barred
	for j := range c.liveJobs() {
		if j.array.class.shape.Packed {
			allowed--
		}
		if j.array.class == cl && !j.began {
			wanted--
		}
	}
	return min(wanted, allowed)
}
