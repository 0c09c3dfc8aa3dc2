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

// sweeper is the part of a coordinator that finds what is no longer wanted. A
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
func (c *coordinator) sweep() {
	all, drain := c.ending(), c.drain.Load()
	if all && c.endedAt.IsZero() {
		c.endedAt, c.eager = time.Now(), time.Now()
	}
	// These come first: once its tasks are cancelled, any job looks as if it were done.
	waiting := c.classesWaiting()
	leaving := map[*job]bool{}
	for j := range c.liveJobs() {
		holds := slices.ContainsFunc(j.parts, func(p *part) bool { return p.held > 0 })
		leaving[j] = j.entered() && j.began && !holds && !waiting[j.array.class].any
	}

	told := c.cancelTasks()
	if drain {
		c.cancelWaiting("")
	}
	c.giveOrders(told, all, drain)

	wanted := func(j *job) bool { return waiting[j.array.class].wanted || c.wantsAny(j.parts) }
	if a := c.sending; a != nil && c.stopCall != nil {
		c.sweptWhileSending = true
	} else if a != nil && (all || drain || !slices.ContainsFunc(a.jobs, wanted)) {
		c.takeBack(a)
	}
	for _, j := range slices.Collect(c.liveJobs()) {
		switch {
		case j.unwanted() || j.array == c.sending:
		case leaving[j] && all:
			j.cancelAt = time.Now().Add(leaveTime)
		case leaving[j]:
		case all || !wanted(j):
			j.cancelAt = time.Now()
		case drain || j.array.class.stale:
			c.withdraw(j)
		}
	}
}

// giveOrders tells packed workers what to leave undone, if any of it is news.
func (c *coordinator) giveOrders(news, all, drain bool) {
	for _, cl := range c.classes {
		if cl.stale && cl.shape.Packed && !slices.Contains(c.orders.Retired, cl.next) {
			c.orders.Retired = append(c.orders.Retired, cl.next)
			news = true
		}
	}
	if all {
		c.orders.Cancel = record.Ranges{{1, math.MaxInt32}}
	}
	if (news || drain != c.orders.Drain) && len(c.jobs) > 0 {
		c.orders.Drain = drain
		c.must(c.lead.WriteOrders(c.orders))
	}
}

// cancelTasks ends the cancelled tasks that have not started. It reports whether
// a worker may have been given any cancelled task.
func (c *coordinator) cancelTasks() (told bool) {
	for id, own := range c.tasks() {
		if !own.cancelled() {
			continue
		}
		if own.part != nil && own.part.batch.class.shape.Packed {
			c.orders.Cancel.Add(id)
			told = true
		}
		if c.latest[id] == nil {
			c.finish(id, nil)
		}
	}
	return told
}

// cancelWaiting ends the tasks that no job has taken. A reason is given to
// each; without one the engine knows it.
func (c *coordinator) cancelWaiting(reason string) {
	end := func(id int) {
		if own := c.task(id); reason == "" || !own.given() {
			c.finish(id, nil)
		} else {
			c.finish(id, &record.End{
				Attempt: record.Attempt{Task: id, Try: record.Try{Attempt: int(own.attempt) - 1}}, State: record.Cancelled, Detail: reason,
			})
		}
	}
	for _, d := range c.delays {
		end(d.id)
	}
	c.delays = nil
	for _, cl := range c.classes {
		for id := range cl.queue.all() {
			end(id)
		}
		cl.queue = nil
		// A live worker may have taken them, or started them, in a record that does not show yet.
		if len(c.jobs) == 0 {
			parts, _ := cl.unclaimed()
			for id := range c.held(parts...) {
				end(id)
			}
		}
	}
}

// A backlog says whether a class has tasks that no worker has claimed, and whether one of them is not cancelled.
type backlog struct{ any, wanted bool }

func (c *coordinator) classesWaiting() map[*class]backlog {
	waiting := map[*class]backlog{}
	for _, cl := range c.classes {
		parts, tasks := cl.unclaimed()
		waiting[cl] = backlog{tasks > 0, c.wantsAny(parts)}
	}
	return waiting
}

// wantsAny reports whether the parts hold a task that is not cancelled.
func (c *coordinator) wantsAny(parts []*part) bool {
	for id := range c.held(parts...) {
		if !c.task(id).cancelled() {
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

func (c *coordinator) watchContext(ctx context.Context) {
	if c.contexts == nil {
		c.contexts = map[context.Context]*contextWatch{}
	}
	if c.contexts[ctx] == nil {
		c.contexts[ctx] = &contextWatch{stop: context.AfterFunc(ctx, c.requestSweep)}
	} else if ctx.Err() != nil { // its sweep may have come before this task
		c.requestSweep()
	}
	c.contexts[ctx].tasks++
}

func (c *coordinator) unwatchContext(ctx context.Context) {
	w := c.contexts[ctx]
	if w.tasks--; w.tasks == 0 {
		w.stop()
		delete(c.contexts, ctx)
	}
}
