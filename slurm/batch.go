package slurm

import (
	"cmp"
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
)

// ripe reports whether the class's queue should give a batch that is not full.
func (c *coordinator) ripe(cl *class) bool {
	if len(cl.queue) == 0 {
		return false
	}
	idle := time.Since(cl.newest) >= batchIdle || time.Since(cl.oldest) >= batchGap
	leftOver := cl.cut.After(cl.newest)
	return leftOver || (idle && (time.Since(cl.cut) >= batchGap || len(c.jobs) == 0))
}

// flush makes all queues ripe.
func (c *coordinator) flush() {
	for _, cl := range c.classes {
		cl.newest, cl.cut = time.Time{}, time.Time{}
	}
}

// cut makes a batch of the first tasks in the class's queue, at most n.
func (c *coordinator) cut(cl *class, n int) *batch {
	var wanted spans
	for id, try := range cl.queue.take(n).all() {
		if c.task(id).given() { // or a success came in late
			wanted.add(id, try)
		}
	}
	cl.cut = time.Now()
	b := record.Batch{ID: cl.next, Worker: c.workerFor(cl)}
	for left := wanted.count(); left > 0; {
		size := 1
		if cl.shape.Packed {
			size = partSize(left, c.cfg.Pack*cl.shape.Nodes)
		}
		b.Parts, left = append(b.Parts, wanted.take(size)), left-size
	}
	if len(b.Parts) == 0 {
		return nil
	}
	cl.next = cl.next.Next()
	made := c.newBatch(cl, b, func(int, record.Try) bool { return true })
	if !c.must(c.lead.WriteBatch(b)) {
		return nil
	}
	return made
}

// partSize shrinks as a batch drains, so that the workers end together, while
// claims number only the logarithm of the tasks.
func partSize(left, workers int) int { return (left + 4*workers - 1) / (4 * workers) }

func (c *coordinator) workerFor(cl *class) record.Worker {
	micros := func(d time.Duration) record.Micros { return record.Micros(d.Microseconds()) }
	w := record.Worker{
		Packed: cl.shape.Packed, Slots: cl.shape.Slots, Fill: cl.shape.Fill, Nodes: cl.shape.Nodes, Resources: cl.shape.Task,
		// Slurm signals all the processes of a step, whatever it does with a batch script.
		Hold:    c.limits.TermReachesTasks || cl.shape.Nodes > 1 || c.cfg.UseAllocation,
		WorkDir: record.Text(c.workDir),
		Timeout: micros(c.cfg.Timeout), Grace: micros(c.cfg.Grace), Delay: micros(c.cfg.Delay),
		Retries: c.cfg.Retries, RetryDelay: micros(c.cfg.RetryDelay), MaxFailures: c.cfg.MaxFailures,
		CheckpointSignal: int(c.cfg.CheckpointSignal), CheckpointLead: micros(c.cfg.CheckpointLead),
		Checkpoints: record.Text(c.lead.Checkpoints(c.cfg)),
	}
	if c.cfg.FailFast {
		w.MaxFailures = 1
	}
	for _, line := range c.cfg.Setup {
		w.Setup = append(w.Setup, record.Text(line))
	}
	return w
}

// dropClaimed forgets the packed batches that have no part left to claim.
func (c *coordinator) dropClaimed(cl *class) {
	cl.batches = slices.DeleteFunc(cl.batches, func(b *batch) bool {
		if slices.ContainsFunc(b.parts, func(p *part) bool { return p.job == nil && p.held > 0 }) {
			return false
		}
		delete(c.batches, b.id)
		return true
	})
}

// A delayed attempt waits out Config.RetryDelay.
type delayed struct {
	id  int
	try record.Try
	at  time.Time
}

func (c *coordinator) requeueDue() {
	slices.SortFunc(c.delays, func(a, b delayed) int { return cmp.Compare(a.at.Sub(b.at), 0) })
	for len(c.delays) > 0 && !time.Now().Before(c.delays[0].at) {
		if d := c.delays[0]; c.task(d.id).given() {
			c.requeue(d.id, d.try)
		}
		c.delays = c.delays[1:]
	}
}
