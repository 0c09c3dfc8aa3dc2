package slurm

import (
	"math"
	"slices"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// Batches are cut by time, so that a loop of single Submits makes one array.
const (
	// batchIdle without a new task shows that no more are coming for now.
	batchIdle = 250 * time.Millisecond
	// batchGap keeps a trickle of tasks from making an array each, and is also
	// the longest that a steady flow holds a batch open.
	batchGap = 5 * time.Second
	// feedGap is both of those for tasks that live workers will take up, which costs Slurm nothing.
	feedGap = 500 * time.Millisecond
	// longestGap bounds the time between arrays for tasks that become ready one by one.
	longestGap = time.Minute
)

// gathered reports whether the class's queue should give a batch that is not full.
func (d *dispatcher) gathered(cl *class) bool {
	if len(cl.queue) == 0 {
		return false
	}
	if cl.shape.Packed && d.lingers() {
		return gatheredForLingerers(cl)
	}
	if cl.shape.Packed && len(d.jobs) > 0 && time.Since(cl.oldest) >= feedGap && d.lead.Briefs() {
		return true
	}
	idle := time.Since(cl.newest) >= batchIdle || time.Since(cl.oldest) >= batchGap
	leftOver := cl.cut.After(cl.newest) // they were due, and the last batch had no room for them
	if d.lead.Holding.Load() && !cl.shape.Packed {
		return leftOver || (idle && time.Since(cl.cut) >= d.arrayGap())
	}
	return leftOver || (idle && (time.Since(cl.cut) >= batchGap || len(d.jobs) == 0))
}

// arrayGap returns the least time between two arrays of a class while more tasks are to come.
// It is a tenth of the time so far, so hours of a trickle cost few calls, and little of the run's time.
func (d *dispatcher) arrayGap() time.Duration {
	return min(max(batchGap, time.Since(d.began)/10), longestGap)
}

// largestBatch returns the most tasks in a packed batch. Each worker reads all their briefings.
func (d *dispatcher) largestBatch() int {
	if d.lead.Briefs() {
		return 5000
	}
	return math.MaxInt
}

// flush acts on the engine's word that no more tasks are on their way.
func (d *dispatcher) flush() {
	d.listEnded = d.lead.OneList
	d.inputOver = d.inputOver || d.listEnded
	d.stopGathering()
}

// stopGathering lets all queues give a batch at once.
func (d *dispatcher) stopGathering() {
	for _, cl := range d.classes {
		cl.newest, cl.cut = time.Time{}, time.Time{}
	}
}

// cut makes a batch of the first tasks in the class's queue, at most n. It
// returns nil if none of them is still wanted, or the batch cannot be written.
func (d *dispatcher) cut(cl *class, n int) *batch {
	wanted := d.withoutStragglers(d.stillGiven(cl.queue.take(n))) // a success may have come in late
	cl.cut = time.Now()
	b, ofGraph := record.Batch{ID: cl.next, Worker: d.workerFor(cl)}, d.lead.Briefs()
	for left := wanted.count(); left > 0; {
		size := 1
		if cl.shape.Packed {
			size = partSize(left, d.cfg.Pack*cl.shape.Nodes)
		}
		if ofGraph { // a slow task holds up the rest of its part, and all that waits for those
			size = min(size, (left+mostSingles-1)/mostSingles)
		}
		b.Parts = append(b.Parts, wanted.take(size))
		left -= size
	}
	if len(b.Parts) == 0 {
		return nil
	}
	if linger := d.lingerFor(cl); linger > 0 {
		b.Linger, b.Workers, d.promised = record.Micros(linger.Microseconds()), d.cfg.Pack*cl.shape.Nodes, true
	}
	cl.next = cl.next.Next()
	made := d.newBatch(cl, b, func(int, record.Try) bool { return true })
	if !d.must(d.lead.WriteBatch(b)) {
		return nil
	}
	return made
}

// mostSingles is how many tasks of a graph's batch are claimed one by one.
const mostSingles = 500

// partSize shrinks as a batch drains, so that the workers end together, while
// claims number only the logarithm of the tasks.
func partSize(left, workers int) int { return (left + 4*workers - 1) / (4 * workers) }

// dropClaimed forgets the packed batches that have no part left to claim.
func (d *dispatcher) dropClaimed(cl *class) {
	cl.batches = slices.DeleteFunc(cl.batches, func(b *batch) bool {
		if slices.ContainsFunc(b.parts, (*part).unclaimed) {
			return false
		}
		delete(d.batches, b.id)
		return true
	})
}

// unclaimed returns the parts that wait for a packed worker, and how many tasks they hold.
func (cl *class) unclaimed() (parts []*part, tasks int) {
	for _, b := range cl.batches {
		for _, p := range b.parts {
			if p.unclaimed() {
				parts, tasks = append(parts, p), tasks+p.held
			}
		}
	}
	return parts, tasks
}
