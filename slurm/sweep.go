package slurm

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// leaveTime lets a worker that has nothing left to do end by itself, so that
// its job does not go into the accounts as cancelled.
const leaveTime = 3 * time.Second

// sweeper is the part of a dispatcher that finds what is no longer wanted. A
// sweep walks the whole ledger, so it is made only on request.
type sweeper struct {
	contexts map[context.Context]*contextWatch
	// orders are written at the next sweep if ordersChanged is set.
	orders        record.Orders
	ordersChanged bool
	ordersWritten time.Time
	// sweptWhileSending asks for another sweep when sbatch has answered.
	sweptWhileSending bool
	endedAt           time.Time // when all tasks were cancelled
}

// sweep acts on tasks that are cancelled, on a drain, and on stale classes. It
// ends the tasks that have not started, gives orders to packed workers, and
// marks jobs for cancelJobs. A task that runs is ended by its record, or with its job.
func (d *dispatcher) sweep() {
	all, drain := d.ending(), d.drain.Load()
	if all && d.endedAt.IsZero() {
		d.endedAt, d.eager = time.Now(), time.Now()
	}
	d.noteStopped()
	// These come first: once its tasks are cancelled, any job looks as if it were done.
	waiting := d.classesWaiting()
	leaving := map[*job]bool{}
	for j := range d.liveJobs() {
		holds := slices.ContainsFunc(j.parts, func(p *part) bool { return p.held > 0 })
		leaving[j] = j.entered() && j.began && !holds && !waiting[j.array.class].some
	}

	d.cancelTasks(all)
	if drain {
		d.cancelWaiting("")
	}
	d.giveOrders(all, drain)
	d.reclaimStale()

	wanted := func(j *job) bool { return waiting[j.array.class].wanted || d.wantsAny(j.parts) }
	if a := d.sending; a != nil && d.stopCall != nil {
		d.sweptWhileSending = true
	} else if a != nil && (all || drain || a.class.stale || !slices.ContainsFunc(a.jobs, wanted)) {
		d.takeBack(a)
	}
	for _, j := range slices.Collect(d.liveJobs()) {
		switch {
		case j.unwanted() || j.array == d.sending:
		case leaving[j] && all:
			j.cancelAt = time.Now().Add(leaveTime)
		case leaving[j]:
		case !all && !drain && d.mayLinger(j) && !j.began && len(j.parts) == 0 && !wanted(j):
			if d.inputOver { // it may also be in its set-up, which is not waited for
				j.cancelAt = time.Now().Add(dismissTime)
			}
		case all || !wanted(j):
			j.cancelAt = time.Now()
		case drain || j.array.class.stale:
			d.withdraw(j)
		}
	}
}

// noteStopped finds the tasks that are to be cancelled by themselves. The engine
// knows nothing of one that only an adopted job has, but the record does.
func (d *dispatcher) noteStopped() {
	marks := d.lead.Marks()
	for id, own := range d.tasks() {
		switch {
		case own.stopped:
		case own.given():
			own.stopped = d.host.Stopped(id) != nil
		case own.part != nil:
			own.stopped = marks.Reason(id) != nil
		}
	}
}

// giveOrders tells the workers what to leave undone, if any of it is news.
func (d *dispatcher) giveOrders(all, drain bool) {
	for _, cl := range d.classes {
		if series := cl.next.Origin(); cl.stale && !slices.Contains(d.orders.Retired, series) {
			d.orders.Retired, d.ordersChanged = append(d.orders.Retired, series), true
		}
	}
	if len(d.jobs) > 0 && (all != d.orders.Stop || drain != d.orders.Drain) {
		d.orders.Stop, d.orders.Drain, d.ordersChanged = all, drain, true
	}
	if all {
		d.orders.Cancel = record.TaskSet{{1, math.MaxInt32}}
	}
	if d.ordersChanged {
		d.must(d.lead.WriteOrders(d.orders))
		d.ordersChanged, d.ordersWritten = false, time.Now()
	}
}

// cancelTasks ends the cancelled tasks that no attempt is under way for, and
// orders the workers to skip those that lie in a batch.
func (d *dispatcher) cancelTasks(all bool) {
	skips := map[*batch]record.TaskSet{}
	for id, own := range d.tasks() {
		if !own.cancelled() {
			continue
		}
		if own.part != nil && !all {
			tasks := skips[own.part.batch]
			tasks.Add(id)
			skips[own.part.batch] = tasks
		}
		if last := d.latest[id]; last == nil {
			d.finish(id, nil)
		} else if last.Next != nil {
			d.finish(id, &record.End{Attempt: last.Attempt, State: record.Cancelled, Printed: last.Printed})
		}
	}
	for b, tasks := range skips {
		if len(tasks.Minus(d.orders.Skip[b.id.String()])) == 0 {
			continue // they are still ending
		}
		d.orders.Skip[b.id.String()], d.ordersChanged = d.orders.Skip[b.id.String()].Union(tasks), true
		if b.class.adopted && !b.class.worker.Steerable {
			d.orders.Cancel = d.orders.Cancel.Union(tasks)
		}
	}
	// A task that is retried must not find its old place in a queue.
	d.delays = slices.DeleteFunc(d.delays, func(late delayed) bool { return !d.task(late.id).given() })
	for _, cl := range d.classes {
		cl.queue = d.stillGiven(cl.queue)
	}
}

// stillGiven returns the attempts at those tasks that have not ended.
func (d *dispatcher) stillGiven(attempts spans) (left spans) {
	for id, try := range attempts.all() {
		if d.task(id).given() {
			left.add(id, try)
		}
	}
	return left
}

// reclaimStale claims the parts of stale classes that no worker has, so that
// their tasks need not wait for the last of the old jobs to end.
func (d *dispatcher) reclaimStale() {
	for _, cl := range d.classes {
		for _, b := range cl.batches {
			for i, p := range b.parts {
				if !cl.stale || !p.unclaimed() {
					continue
				}
				if won, err := d.lead.Claim(record.Claim{Batch: b.id, Part: i}); d.must(err) && won {
					d.release(p)
				}
			}
		}
	}
}

// cancelWaiting ends the tasks that no job has taken. A reason is given to
// each; without one the engine knows it.
func (d *dispatcher) cancelWaiting(reason string) {
	end := func(id int) { d.cancelFor(id, reason) }
	for _, late := range d.delays {
		end(late.id)
	}
	d.delays = nil
	for _, cl := range d.classes {
		for id := range cl.queue.all() {
			end(id)
		}
		cl.queue = nil
		// A live worker may have taken them, or started them, in a record that does not show yet.
		if len(d.jobs) == 0 {
			parts, _ := cl.unclaimed()
			for id := range d.held(parts...) {
				end(id)
			}
		}
	}
}

// cancelFor ends a task before its attempt.
func (d *dispatcher) cancelFor(id int, reason string) {
	if own := d.task(id); reason == "" || !own.given() {
		d.finish(id, nil)
	} else {
		d.finish(id, &record.End{
			Attempt: record.Attempt{Task: id, Try: record.Try{Attempt: int(own.attempt) - 1}}, State: record.Cancelled, Detail: reason,
		})
	}
}

// A backlog says whether a class has tasks that no worker has claimed, and whether one of them is not cancelled.
type backlog struct{ some, wanted bool }

func (d *dispatcher) classesWaiting() map[*class]backlog {
	waiting := map[*class]backlog{}
	for _, cl := range d.classes {
		parts, tasks := cl.unclaimed()
		waiting[cl] = backlog{tasks > 0, d.wantsAny(parts)}
	}
	return waiting
}

// wantsAny reports whether the parts hold a task that is not cancelled.
func (d *dispatcher) wantsAny(parts []*part) bool {
	for id := range d.held(parts...) {
		if !d.task(id).cancelled() {
			return true
		}
	}
	return false
}

// A contextWatch asks for a sweep when the context of some tasks ends.
type contextWatch struct {
	tasks int
	stop  func() bool
}

func (d *dispatcher) watchContext(ctx context.Context) {
	if d.contexts == nil {
		d.contexts = map[context.Context]*contextWatch{}
	}
	if d.contexts[ctx] == nil {
		d.contexts[ctx] = &contextWatch{stop: context.AfterFunc(ctx, d.requestSweep)}
	} else if ctx.Err() != nil { // its sweep may have come before this task
		d.requestSweep()
	}
	d.contexts[ctx].tasks++
}

func (d *dispatcher) unwatchContext(ctx context.Context) {
	w := d.contexts[ctx]
	if w.tasks--; w.tasks == 0 {
		w.stop()
		delete(d.contexts, ctx)
	}
}
