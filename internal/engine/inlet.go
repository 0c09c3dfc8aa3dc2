package engine

import (
	"context"
	"iter"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// An Inlet gives tasks to a Stream of a recorded run, and can address each by
// its index. It keeps four bytes for a task, where Submit keeps a future. But
// for Idle, its methods are for one goroutine.
type Inlet struct {
	c    *call
	ids  []int32
	jobs record.JobFinder
}

// StreamFrom is Stream for the tasks that feed adds. Its input ends when feed returns.
func (e *Engine) StreamFrom(ctx context.Context, feed func(*Inlet) error) iter.Seq2[executor.Result, error] {
	return e.stream(ctx, nil, func(c *call) error { return feed(&Inlet{c: c}) })
}

// Add takes in a task that Check has passed, under the next index. It never waits
// for earlier ones to end, as the request that would end them may lie behind this.
func (in *Inlet) Add(t record.Task) error {
	in.c.mu.Lock()
	defer in.c.mu.Unlock()
	id, err := in.c.admitNow(len(in.ids), t)
	in.ids = append(in.ids, int32(id))
	return err
}

// Len returns how many tasks were added.
func (in *Inlet) Len() int { return len(in.ids) }

// Idle reports whether no result waits for the loop over the Stream.
func (in *Inlet) Idle() bool {
	in.c.mu.Lock()
	defer in.c.mu.Unlock()
	return in.c.results.empty() && in.c.standing.empty()
}

// Standing returns where a task stands.
func (in *Inlet) Standing(index int) record.Standing {
	return in.c.e.Lead.Standing(int(in.ids[index]))
}

// Job returns the Slurm job in which a task runs, or which waits in the queue for it alone, or "".
func (in *Inlet) Job(index int) string { return in.jobs.Find(in.c.e.Lead, int(in.ids[index])) }

// Cancel stops the tasks with these indices, and returns how many that were.
// Unless kill is set, it passes over those that are running.
func (in *Inlet) Cancel(indices iter.Seq[int], kill bool) (count int) {
	c, e := in.c, in.c.e
	var stopped backlog
	var given []int // to the backend
	c.mu.Lock()
	for index := range indices {
		id := int(in.ids[index])
		if id == 0 || e.table.get(id) != open {
			continue
		}
		taken := c.waiting.extractIndex(index)
		if next, waits := taken.take(); waits {
			e.table.set(id, futureCancelled)
			stopped.add(next)
			count++
		} else {
			given = append(given, id)
		}
	}
	c.room.Signal()
	c.mu.Unlock()
	go c.cancelAll(stopped) // which waits for the loop over the results
	if len(given) > 0 {
		count += e.withdraw(given, kill)
	}
	return count
}

// withdraw is Cancel for tasks that the backend has.
func (e *Engine) withdraw(ids []int, kill bool) (count int) {
	if !kill {
		if applied := e.steer(nil); applied != nil { // a cluster's backend reads its workers' records first
			select {
			case <-applied:
			case <-e.Context.Done():
			}
		}
	}
	e.starting.Lock()
	defer e.starting.Unlock()
	for _, id := range ids {
		state := e.Lead.Standing(id).State
		if (state == record.Pending || (kill && state == record.Running)) && e.table.set(id, futureCancelled) == open {
			count++
		}
	}
	e.steer(nil)
	return count
}
