package slurm

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/slurm/internal/shape"
	"github.com/jobfan/jobfan/slurm/internal/worker"
)

// This file acts on changed controls. Workers hear of a pause, and of a new
// timeout or number of retries, through their orders, so jobs keep their place in
// the queue. A job of the wrong size cannot be mended: its class goes stale.

// ordersReach is how long after orders are written an attempt may still start by
// older ones: their life, and the time from a worker's decision to its process.
const ordersReach = worker.OrdersLife + 50*time.Millisecond

// An inbox passes controls from the engine to the dispatcher's loop.
type inbox struct {
	mu       sync.Mutex
	controls runner.Controls
	waiting  []chan<- error
}

// steerer is the part of a dispatcher that follows the controls.
type steerer struct {
	controls runner.Controls
	// unconfirmed wait until the controls have reached all jobs, and trouble is what they will be told.
	unconfirmed []chan<- error
	trouble     error
	// overLimit says that the arrays may run more jobs at once than Config.Jobs now allows.
	overLimit bool
	// aligning says that a call to change arrays is under way.
	aligning   bool
	alignRetry backOff
}

func (d *dispatcher) Steer(c runner.Controls) engine.Applied {
	applied := make(chan error, 1)
	d.inbox.mu.Lock()
	d.inbox.controls, d.inbox.waiting = c, append(d.inbox.waiting, applied)
	d.inbox.mu.Unlock()
	if c.Draining {
		d.drain.Store(true)
	}
	clock.Wake(d.poke)
	return applied
}

func (d *dispatcher) setControls(c runner.Controls) {
	d.controls, d.cfg = c, c.Config
	d.cfg.MaxPoll = cmp.Or(d.cfg.MaxPoll, defaultMaxPoll)
	d.orders.Paused = c.Paused
	d.orders.Settings = record.Settings{Retries: new(c.Config.Retries), Timeout: new(record.Micros(c.Config.Timeout.Microseconds()))}
}

// takeControls takes in what Steer was given, and asks for the sweep that acts on it.
func (d *dispatcher) takeControls() {
	d.inbox.mu.Lock()
	now, waiting := d.inbox.controls, d.inbox.waiting
	d.inbox.waiting = nil
	d.inbox.mu.Unlock()
	if len(waiting) == 0 {
		return
	}
	if len(d.unconfirmed) == 0 {
		d.trouble = nil // it is not about this request
	}
	old := d.controls
	d.setControls(now)
	d.unconfirmed, d.eager = append(d.unconfirmed, waiting...), time.Now()
	d.sweepDue.Store(true)

	newLimit := old.Config.Jobs != now.Config.Jobs || old.Config.Pack != now.Config.Pack
	if newLimit {
		d.overLimit, d.orders.Rethrottled, d.ordersChanged = true, true, true
	}
	if !maps.Equal(old.Resized, now.Resized) || (newLimit && d.cfg.Pack > 0 && !d.keepsShape(old.Config.Pack)) {
		d.reshape()
	}
	d.prepared = d.prepared && samePlace(old.Config.Resources, now.Config.Resources)
	if now.Paused && !old.Paused {
		d.orders.Pauses++
	}
	if old.Paused != now.Paused || old.Config.Retries != now.Config.Retries || old.Config.Timeout != now.Config.Timeout {
		d.ordersChanged = true
		d.retireUnsteerable()
		d.stopGathering()
	}
}

// retireUnsteerable gives up the classes whose workers would not obey the orders.
func (d *dispatcher) retireUnsteerable() {
	for _, cl := range d.classes {
		cl.stale = cl.stale || (cl.adopted && !cl.worker.Steerable)
	}
}

// keepsShape reports whether a new limit only allows more packed jobs of the same size, and if so lets them come.
func (d *dispatcher) keepsShape(oldPack int) bool {
	for _, cl := range d.classes {
		if cl.stale {
			continue
		}
		had, want := cl.shape, shape.Of(d.cfg, cl.shape.Task, false)
		if d.cfg.Pack < oldPack || !had.Packed || had.Slots != want.Slots || had.Fill != want.Fill || had.Nodes != want.Nodes {
			return false
		}
		cl.shape = want
	}
	return true
}

// reshape makes all classes stale, and moves the tasks in their queues to new ones.
func (d *dispatcher) reshape() {
	clear(d.byKey)
	var waiting spans
	for _, cl := range d.classes {
		waiting, cl.queue, cl.stale = append(waiting, cl.queue...), nil, true
	}
	for id, try := range d.stillGiven(waiting).all() {
		d.requeue(id, try)
	}
	d.stopGathering()
}

// confirmControls tells those who wait that the controls are in force, once no
// call of Slurm is due for them, and no worker can start a task by older orders.
func (d *dispatcher) confirmControls() {
	if len(d.unconfirmed) == 0 || d.overLimit || d.aligning || d.cancelling > 0 || d.sweptWhileSending || d.sweepDue.Load() {
		return
	}
	if slices.ContainsFunc(d.arrays, d.misaligned) || (len(d.jobs) > 0 && time.Since(d.ordersWritten) < ordersReach) {
		return
	}
	for j := range d.liveJobs() {
		if j.unwanted() && j.entered() && !j.cancelSent && !j.packed() { // only Slurm can stop its task
			return
		}
	}
	for _, applied := range d.unconfirmed {
		applied <- d.trouble
	}
	d.unconfirmed, d.trouble = nil, nil
}

// dismissControls answers those who still wait when the loop ends, as no job is left to change.
func (d *dispatcher) dismissControls() {
	d.inbox.mu.Lock()
	defer d.inbox.mu.Unlock()
	for _, applied := range slices.Concat(d.unconfirmed, d.inbox.waiting) {
		applied <- nil
	}
	d.unconfirmed, d.inbox.waiting = nil, nil
}
