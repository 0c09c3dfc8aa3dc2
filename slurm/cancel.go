package slurm

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

const (
	// leaveTime lets a worker that has nothing left to do end by itself, so that
	// its job does not go into the accounts as cancelled.
	leaveTime = 3 * time.Second
	// sendTime lets an sbatch finish and name its job, before it is cut off.
	sendTime = 5 * time.Second
	// giveUpTime, on top of KillWait, bounds the wait for cancelled jobs to go.
	giveUpTime = time.Minute
)

// canceller is the part of a coordinator that ends what is no longer wanted.
type canceller struct {
	contexts map[context.Context]*contextWatch
	orders   record.Orders
	// strays are settled arrays that may have a twin in the queue.
	strays            []record.Submission
	cancelling        int // calls under way
	cancelRetry       backOff
	sweptWhileSending bool
	endedAt           time.Time // when all tasks were cancelled
	lastCancel        string    // who last cancelled a job, besides us
	cancelsInRow      int
}

// sweep acts on contexts that have ended, on a drain, and on stale classes.
func (c *coordinator) sweep() {
	all, drain := c.host.Context.Err() != nil, c.drain.Load()
	if all && c.endedAt.IsZero() {
		c.endedAt, c.eager = time.Now(), time.Now()
	}
	leaving, waiting := map[*job]bool{}, c.classesWaiting()
	for j := range c.liveJobs() {
		leaving[j] = len(j.workers) > 0 && j.began && !waiting[j.array.class].any && !slices.ContainsFunc(j.parts, func(p *part) bool { return p.held > 0 })
	}
	wanted := func(j *job) bool { return waiting[j.array.class].wanted || c.wantsAny(j.parts) }
	told := c.cancelTasks()
	for _, cl := range c.classes {
		if cl.stale && cl.shape.Packed && !slices.Contains(c.orders.Retired, cl.next) {
			c.orders.Retired, told = append(c.orders.Retired, cl.next), true
		}
	}
	if drain {
		c.cancelWaiting("")
	}
	if all {
		c.orders.Cancel = record.Ranges{{1, math.MaxInt32}}
	}
	if (told || drain != c.orders.Drain) && len(c.jobs) > 0 {
		c.orders.Drain = drain
		c.must(c.lead.WriteOrders(c.orders))
	}

	if a := c.sending; a != nil && c.stopSend != nil {
		c.sweptWhileSending = true
	} else if a != nil && (all || drain || !slices.ContainsFunc(a.jobs, wanted)) {
		c.takeBack(a)
	}
	for _, j := range slices.Collect(c.liveJobs()) {
		switch {
		case !j.cancelAt.IsZero() || j.array == c.sending:
		case leaving[j] && all:
			j.cancelAt = time.Now().Add(leaveTime)
		case leaving[j]:
		case all || !wanted(j):
			j.cancelAt = time.Now()
		case (drain || j.array.class.stale) && len(j.workers) == 0:
			c.withdraw(j)
		}
	}
}

// cancelTasks ends the cancelled tasks that have not started. It reports whether
// a worker may have been given any cancelled task.
func (c *coordinator) cancelTasks() (told bool) {
	for _, n := range slices.Sorted(maps.Keys(c.pages)) {
		for i := range c.pages[n] {
			id, own := n*pageSize+i, &c.pages[n][i]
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
		if len(c.jobs) == 0 { // or a worker may have claimed them already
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

// withdraw cancels a job and takes its tasks back, unless a worker has started in it.
func (c *coordinator) withdraw(j *job) {
	if len(j.workers) == 0 && !j.hidden && (j.fenced || c.fence(j)) {
		c.release(j.parts...)
		j.cancelAt = time.Now()
	}
}

// cancelJobs calls scancel for the jobs whose time has come.
func (c *coordinator) cancelJobs() {
	if c.drain.Load() && len(c.jobs) == 0 {
		c.cancelWaiting("")
	}
	if !c.endedAt.IsZero() {
		if c.stopSend != nil && (c.sending == nil || time.Since(c.endedAt) > sendTime) {
			c.stopSend()
		}
		if len(c.arrays) > 0 && time.Since(c.endedAt) > c.limits.KillWait+giveUpTime {
			c.giveUp()
		}
	}
	if c.cancelling > 0 || !c.cancelRetry.due() {
		return
	}
	type request struct {
		ids, names []string
		jobs       []*job
	}
	requests := map[record.Site]request{}
	for _, s := range c.strays {
		r := requests[s.Site]
		r.names = append(r.names, s.Name)
		requests[s.Site] = r
	}
	c.strays = nil
	for _, a := range c.arrays {
		due := slices.DeleteFunc(slices.Clone(a.jobs), func(j *job) bool {
			return j.settled || j.cancelSent || j.cancelAt.IsZero() || time.Now().Before(j.cancelAt)
		})
		if len(due) == 0 {
			continue
		}
		r := requests[a.Site]
		switch {
		// An id may have passed to another job since an earlier coordinator got it; a name never does.
		case len(due) == a.live && (a.unsure || a.class.adopted || a.Allocation != ""):
			r.names = append(r.names, a.Name)
		case len(due) == a.Jobs:
			r.ids = append(r.ids, a.ID)
		default:
			for _, j := range due {
				if j.id() != "" && (!a.class.adopted || j.queued.Array != "") {
					r.ids = append(r.ids, j.id())
				}
			}
		}
		r.jobs = append(r.jobs, due...)
		requests[a.Site] = r
	}
	if len(requests) == 0 || c.lead.Check() != nil {
		return
	}
	for site, r := range requests {
		c.cancelling++
		for _, j := range r.jobs {
			j.cancelSent = true
		}
		c.call(func(ctx context.Context) func() {
			err := c.slurm.cancel(ctx, site, r.ids, r.names)
			return func() {
				c.cancelling--
				if c.noteOutage(err); err == nil {
					c.queueFails, c.poll = false, backOff{}
					return
				}
				c.cancelRetry.wait(time.Second, c.cfg.MaxPoll)
				for _, j := range r.jobs {
					j.cancelSent = false
				}
			}
		})
	}
}

func (c *coordinator) giveUp() {
	var names []string
	for _, a := range c.arrays {
		names = append(names, a.Name)
	}
	c.closeErr = fmt.Errorf("could not make sure that the jobs named %s have ended; try again with: jobfan cancel %s",
		strings.Join(names, ", "), c.lead.ID())
	c.abandon()
}

// abandon ends all tasks as cancelled, and leaves their jobs to another coordinator.
func (c *coordinator) abandon() {
	for n, page := range c.pages {
		for i := range page {
			if page[i].given() {
				c.finish(n*pageSize+i, nil)
			}
		}
	}
	c.arrays, c.strays, c.sending = nil, nil, nil
	clear(c.jobs)
}

// over reports whether nothing is left to wait for.
func (c *coordinator) over() bool {
	return c.open == 0 && len(c.arrays) == 0 && len(c.strays) == 0 && c.cancelling == 0
}
