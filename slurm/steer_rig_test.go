package slurm

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/steer"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// A steered is a simulated run whose jobs heed holds, throttles and orders.
type steered struct {
	*sim
	*steer.Run
	ex      executor.Executor
	futures []*executor.Future
	leave   context.CancelCauseFunc
	// length is how long an attempt takes, and grace how long it takes to stop.
	length func(record.Attempt) time.Duration
	grace  time.Duration

	books   sync.Mutex
	running []int
	begun   []begun
}

// A begun is the start of an attempt, and the tasks that were running then.
type begun struct {
	task   int
	at     time.Time
	beside []int
}

// simulateSteering is simulate for tasks of ten minutes each.
func simulateSteering(t *testing.T, test func(*testing.T, *steered)) {
	simulate(t, func(t *testing.T, s *sim) {
		r := &steered{sim: s, length: func(record.Attempt) time.Duration { return 10 * time.Minute }}
		s.script = r.obey
		defer func() { _ = r.ex.Close() }()
		test(t, r)
	})
}

// start leads the run, submits n tasks, and lets a minute pass.
func (r *steered) start(cfg executor.Config, n int) {
	r.t.Helper()
	ctx, leave := context.WithCancelCause(r.t.Context())
	r.ex, r.leave = r.open(ctx, cfg), leave
	var tasks []executor.Task
	for i := range n {
		tasks = append(tasks, executor.Command("work", strconv.Itoa(i)))
	}
	var err error
	if r.Run, err = steer.Of(r.ex); err == nil {
		r.futures, err = r.ex.Submit(ctx, tasks...)
	}
	if err != nil {
		r.t.Fatal(err)
	}
	time.Sleep(time.Minute)
}

// die ends the coordinator, and leaves its jobs as they are.
func (r *steered) die() {
	r.leave(record.ErrLeaving)
	_ = r.ex.Close()
}

func (r *steered) must(change steer.Change, err error) steer.Change {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
	return change
}

// setJobs returns when the limit was in force.
func (r *steered) setJobs(n int) time.Time {
	r.t.Helper()
	r.must(r.Set(r.t.Context(), steer.Settings{Jobs: &n}))
	return time.Now()
}

// finish waits for the tasks, of which all but the exceptions must succeed at their one start.
func (r *steered) finish(except ...int) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 5*time.Hour)
	defer cancel()
	for i, f := range r.futures {
		if _, err := f.Wait(ctx); !slices.Contains(except, i+1) && (err != nil || len(r.startsOf(i+1)) != 1) {
			r.t.Fatalf("task %d started %d times, and gave %v", i+1, len(r.startsOf(i+1)), err)
		}
	}
}

func (r *steered) startsWhere(keep func(begun) bool) []begun {
	r.books.Lock()
	defer r.books.Unlock()
	return slices.DeleteFunc(slices.Clone(r.begun), func(b begun) bool { return !keep(b) })
}

func (r *steered) startsOf(task int) []begun {
	return r.startsWhere(func(b begun) bool { return b.task == task })
}

// widest returns the most tasks that ran once one had started, from a time on. It is 0 if none started.
func (r *steered) widest(since time.Time) (most int) {
	for _, b := range r.startsWhere(func(b begun) bool { return !b.at.Before(since) }) {
		most = max(most, len(b.beside)+1)
	}
	return most
}

// obey is the script of a job with one slot.
func (r *steered) obey(j *simJob) slurmcmd.State {
	if !j.awaitTurn() || !j.enter() {
		return slurmcmd.Completed
	}
	for id := j.order.Batch; r.obeyBatch(j, id); id = id.Next() {
	}
	j.check(j.journal.Append(record.Entry{Close: &record.Close{Job: j.ID(), Signalled: j.ctx.Err() != nil}}))
	return slurmcmd.Completed
}

// obeyBatch reports whether the job goes on to the next batch.
func (r *steered) obeyBatch(j *simJob, id record.BatchID) bool {
	b := r.batch(j.order.run, id)
	if b == nil {
		return false
	}
	for i := range j.parts(b) {
		for task, try := range spans(b.Parts[i]).all() {
			orders := j.order.run.Orders(id)
			if orders.Paused || orders.Drain || j.ctx.Err() != nil {
				return false
			}
			if !orders.Skips(id, task) {
				r.attempt(j, b, record.Attempt{Task: task, Try: try, At: record.Now(), Job: j.ID(), Slot: 1})
			}
		}
	}
	return b.Worker.Packed
}

func (r *steered) attempt(j *simJob, b *simBatch, a record.Attempt) {
	r.books.Lock()
	r.begun = append(r.begun, begun{a.Task, time.Now(), slices.Clone(r.running)})
	r.running = append(r.running, a.Task)
	r.books.Unlock()
	j.check(j.journal.Append(record.Entry{Start: &a}))

	end := record.End{Attempt: a, State: record.Succeeded}
	for until := time.Now().Add(r.length(a)); time.Now().Before(until) && end.State == record.Succeeded; {
		if !j.sleep(10 * time.Second) {
			end.State = record.Undecided
		} else if b.Worker.Packed {
			if orders := j.order.run.Orders(b.ID); orders.Skips(b.ID, a.Task) {
				end.State = record.Cancelled
			}
		}
	}
	if end.State != record.Succeeded {
		time.Sleep(r.grace)
	}
	r.books.Lock()
	r.running = slices.DeleteFunc(r.running, func(task int) bool { return task == a.Task })
	r.books.Unlock()
	j.check(j.journal.Append(record.Entry{End: &end}))
}
