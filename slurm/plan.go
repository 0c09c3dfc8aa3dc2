package slurm

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// This file decides which array comes next, within all limits. submit.go sends it.

// patience is how long an array waits to fit whole, before a smaller one fills
// the room that there is.
const patience = 15 * time.Second

// capacity returns the most jobs that may be live.
func (d *dispatcher) capacity() int {
	most := cmp.Or(d.limits.MaxSubmit, math.MaxInt)
	if d.lead.Job != "" {
		most = max(1, most-leadJobs)
	}
	most = min(most, d.cfg.MaxQueued)
	if time.Now().Before(d.learntUntil) {
		most = min(most, d.learnt)
	}
	return most
}

// freeSlots returns how many more tasks Config.Jobs lets run at once.
func (d *dispatcher) freeSlots() int {
	free := cmp.Or(d.cfg.Jobs, math.MaxInt)
	for _, a := range d.arrays {
		free -= d.slotsOf(a)
	}
	return free
}

// slotsOf returns how many tasks an array may be running, now or without another word from us.
func (d *dispatcher) slotsOf(a *array) int {
	switch job := a.class.shape; {
	case !job.Packed: // a throttle that is lowered stops no job, and counts only once Slurm has it
		return max(a.running, min(a.live, max(cmp.Or(a.Throttle, a.live), cmp.Or(a.throttled, a.live))))
	case job.Slots > 0 || d.cfg.Jobs == 0:
		return a.live * max(1, job.Slots) * job.Nodes
	}
	started := 0 // these jobs fill their nodes, as they are from before there was a limit
	for id := range d.latest {
		if p := d.task(id).part; p != nil && p.job != nil && p.job.array == a {
			started++
		}
	}
	return max(started, a.live*a.class.shape.Nodes)
}

// nextArray records the next array to submit, if one is due.
func (d *dispatcher) nextArray() *array {
	largest := min(cmp.Or(d.limits.MaxArray, math.MaxInt), d.capacity())
	room := min(largest, d.capacity()-len(d.jobs))
	if room <= 0 {
		return nil
	}
	for _, cl := range d.classes {
		switch largest, room := min(largest, cmp.Or(cl.largest, largest)), min(room, cmp.Or(cl.largest, room)); {
		case cl.adopted, cl.stale, cl.refusal != nil, !cl.rest.due():
		case cl.shape.Packed:
			if jobs := min(room, d.packedJobsDue(cl)); jobs > 0 {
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

// packedJobsDue returns how many jobs to submit for a class now. While tasks come
// in a trickle and the class has jobs, more are not asked for one by one.
func (d *dispatcher) packedJobsDue(cl *class) int {
	if d.lead.Holding.Load() && slices.ContainsFunc(d.arrays, func(a *array) bool { return a.class == cl && time.Since(a.At.Time()) < d.arrayGap() }) {
		return 0
	}
	if d.lingers() && !d.inputOver && time.Since(d.lastSent) < batchGap && d.arraysOf(cl) >= promptArrays {
		return 0
	}
	return min(d.packedJobsWanted(cl))
}

func (d *dispatcher) arraysOf(cl *class) (count int) {
	for _, a := range d.arrays {
		if a.class == cl {
			count++
		}
	}
	return count
}

// noteCrowding tells the workers whether idle ones are in the way of jobs of another kind.
func (d *dispatcher) noteCrowding() {
	crowded := d.promised && slices.ContainsFunc(d.classes, func(cl *class) bool {
		if !cl.shape.Packed || cl.adopted || cl.stale || d.arraysOf(cl) == len(d.arrays) {
			return false
		}
		wanted, allowed := d.packedJobsWanted(cl)
		return wanted > max(0, allowed)
	})
	if crowded != d.orders.Crowded {
		d.orders.Crowded, d.ordersChanged = crowded, true
		d.giveOrders(d.ending(), d.drain.Load())
	}
}

// packedJobsWanted returns how many more jobs the class's unclaimed tasks call for, counting
// those that have yet to begin or that wait for tasks, and how many Config.Pack allows.
func (d *dispatcher) packedJobsWanted(cl *class) (wanted, allowed int) {
	_, tasks := cl.unclaimed()
	wanted, allowed = cl.shape.Count(tasks), d.cfg.Pack-d.outsider.packed
	workersWait := d.promised
	for j := range d.liveJobs() {
		if j.packed() {
			allowed--
		}
		if j.array.class == cl && (!j.began || (workersWait && j.idle())) {
			wanted--
		}
	}
	if d.cfg.Jobs > 0 { // stale jobs may have more slots than new ones
		allowed = min(allowed, d.freeSlots()/(max(1, cl.shape.Slots)*cl.shape.Nodes))
	}
	return wanted, allowed
}
