package slurm

import (
	"slices"
	"time"
)

// A packed job that has nothing to do may linger: its worker waits for the next
// batch. That spares the cluster a new job, and the run a wait in the queue and
// a new load of its warm workers. This file has the coordinator's side of it.

const (
	// heldLinger is the default while tasks wait for others, and so are sure to come.
	heldLinger = 10 * time.Second
	// lingerIdle stands for batchIdle under Config.Linger. A batch that is cut too soon then costs a file, and no job.
	lingerIdle = 10 * time.Millisecond
	// promptArrays is how many live arrays a lingering class may have before further ones are spaced out.
	promptArrays = 3
	// dismissTime lets a dismissed worker that has had no task end by itself.
	dismissTime = time.Second
)

// lingerer is the part of a dispatcher that knows whether workers wait for more.
type lingerer struct {
	// promised says that a batch has told its workers to linger.
	promised bool
	// inputOver says that no more tasks will be given, but for retries.
	inputOver bool
}

// lingers reports whether the user has asked for idle jobs to be kept.
func (d *dispatcher) lingers() bool { return d.cfg.Linger > 0 && d.cfg.Pack > 0 }

// lingerFor returns how long workers wait for the batch that follows one which is cut now.
func (d *dispatcher) lingerFor(cl *class) time.Duration {
	switch {
	case !cl.shape.Packed, d.cfg.Linger < 0, d.inputOver && len(cl.queue) == 0:
		return 0
	case d.cfg.Linger == 0 && d.lead.Holding.Load():
		return heldLinger
	}
	return d.cfg.Linger
}

// mayLinger reports whether a job may be waiting for a batch that is still to come.
func (d *dispatcher) mayLinger(j *job) bool {
	return d.promised && j.packed() && j.entered() && !j.array.class.adopted && !j.array.class.stale
}

// gatheredForLingerers is gathered under Config.Linger. While the workers have
// parts left to claim there is no hurry, and a flow of tasks makes few batches.
func gatheredForLingerers(cl *class) bool {
	if len(cl.batches) > 0 {
		return time.Since(cl.oldest) >= feedGap || cl.newest.IsZero()
	}
	return time.Since(cl.newest) >= lingerIdle || time.Since(cl.oldest) >= 10*lingerIdle
}

// dismissLingerers tells idle workers to leave, once the last task lies in a batch.
func (d *dispatcher) dismissLingerers() {
	dismissed := d.promised && d.inputOver && !slices.ContainsFunc(d.classes, func(cl *class) bool { return len(cl.queue) > 0 })
	if dismissed != d.orders.Dismissed && len(d.jobs) > 0 {
		d.orders.Dismissed, d.ordersChanged, d.eager = dismissed, true, time.Now()
		d.giveOrders(d.ending(), d.drain.Load())
	}
}
