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
	orders   record.Orders
	// sweptWhileSending asks for another sweep when sbatch has answered.
	sweptWhileSending bool
	endedAt           time.Time // when all tasks were cancelled
}

// sweep acts on contexts that have ended, on a drain, and on stale classes. It
// ends the tasks that have not started, gives orders to packed workers, and
// marks jobs for cancelJobs. A task that runs is ended by its record, or with its job.
func (d *dispatcher) sweep() {
	all, drain := d.ending(), d.drain.Load()
	if all && d.endedAt.IsZero() {
		d.endedAt, d.eager = time.Now(), time.Now()
	}
	// These come first: once its tasks are cancelled, any job looks as if it were done.
	waiting := d.classesWaiting()
	leaving := map[*job]bool{}
	for j := range d.liveJobs() {
		holds := slices.ContainsFunc(j.parts, func(p *part) bool { return p.held > 0 })
		leaving[j] = j.entered() && j.began && !holds && !waiting[j.array.class].any
	}

	told := d.cancelTasks()
	if drain {
		d.cancelWaiting("")
	}
	d.giveOrders(told, all, drain)

	wanted := func(j *job) bool { return waiting[j.array.class].wanted || d.wantsAny(j.parts) }
	if a := d.sending; a != nil && d.stopCall != nil {
		d.sweptWhileSending = true
	} else if a != nil && (all || drain || !slices.ContainsFunc(a.jobs, wanted)) {
		d.takeBack(a)
	}
	for _, j := range slices.Collect(d.liveJobs()) {
		switch {
		case j.unwanted() || j.array == d.sending:
		case leaving[j] && all:
			j.cancelAt = time.Now().Add(leaveTime)
		case leaving[j]:
		case all || !wanted(j):
			j.cancelAt = time.Now()
		case drain || j.array.class.stale:
			d.withdraw(j)
		}
	}
}

// giveOrders tells packed workers what to leave undone, if any of it is news.
func (d *dispatcher) giveOrders(news, all, drain bool) {
	for _, cl := range d.classes {
		if cl.stale && cl.shape.Packed && !slices.Contains(d.orders.Retired, cl.next) {
			d.orders.Retired = append(d.orders.Retired, cl.next)
			news = true
		}
	}
	if all {
		d.orders.Cancel = record.Ranges{{1, math.MaxInt32}}
	}
	if (news || drain != d.orders.Drain) && len(d.jobs) > 0 {
		d.orders.Drain = drain
		d.must(d.lead.WriteOrders(d.orders))
	}
}

// cancelTasks ends the cancelled tasks that have not started. It reports whether
// a worker may have been given any cancelled task.
func (d *dispatcher) cancelTasks() (told bool) {
	for id, own := range d.tasks() {
		if !own.cancelled() {
			continue
		}
		if own.part != nil && own.part.batch.class.shape.Packed {
			d.orders.Cancel.Add(id)
			told = true
		}
		if d.latest[id] == nil {
			d.finish(id, nil)
		}
	}
	return told
}

// cancelWaiting ends the tasks that no job has taken. A reason is given to
// each; without one the engine knows it.
func (d *dispatcher) cancelWaiting(reason string) {
	end := func(id int) {
		if own := d.task(id); reason == "" || !own.given() {
			d.finish(id, nil)
		} else {
			d.finish(id, &record.End{
				Attempt: record.Attempt{Task: id, Try: record.Try{Attempt: int(own.attempt) - 1}}, State: record.Cancelled, Detail: reason,
			})
		}
	}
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

// A backlog says whether a class has tasks that no worker has claimed, and whether one of them is not cancelled.
type backlog struct{ any, wanted bool }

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
