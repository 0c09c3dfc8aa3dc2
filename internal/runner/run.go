package runner

import (
	"context"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/retry"
	"github.com/jobfan/jobfan/internal/sys/clock"
)

// maxDelayed bounds the tasks that wait out a retry's delay, each on a goroutine.
// With so many failing, new tasks wait too.
const maxDelayed = 10_000

// An Ender takes the last attempt at a task.
type Ender interface {
	End(record.Task, record.End)
}

// Run makes all the attempts at t that belong in this place, gives the last to
// done, and only then releases the slot: so a failure that ends the run is seen
// before another task starts.
//
// A task that must wait for its next attempt holds no slot meanwhile. Run then
// returns, and the rest happens on another goroutine.
func (r *Runner) Run(s *Slot, t record.Task, done Ender) {
	r.run(s, t, record.End{Attempt: record.Attempt{Task: t.ID, Try: record.Try{Attempt: t.Try.Attempt - 1}}}, done)
}

// run is Run after the attempt last, which has no State if it was not made here.
func (r *Runner) run(s *Slot, t record.Task, last record.End, done Ender) {
	late := s.used && r.place.Packed
	s.used = true
	for {
		// The attempt, and its timeout, begin once the worker has loaded.
		here, err := r.prepare(s, t)
		if err != nil {
			r.finish(s, t, cancelledAfter(last), err, done)
			return
		}
		if !here || r.refresh() != s.controls || s.ctx.Err() != nil { // it may have been stopped, or lost its turn or its size
			r.runLater(s, t, last, 0, done)
			return
		}
		end, delay, err := r.attemptAndRecord(s, t, late)
		if err != nil {
			end = cancelledAfter(end)
		}
		if end.Next == nil {
			r.finish(s, t, end, err, done)
			return
		}
		if t.Try, last = *end.Next, end; delay > 0 || s.ctx.Err() != nil || r.cfg.Delay > 0 || r.restrained() {
			r.runLater(s, t, last, delay, done)
			return
		}
	}
}

// cancelledAfter returns the end of a task that gets no attempt after last.
func cancelledAfter(last record.End) record.End {
	return record.End{Attempt: last.Attempt, State: record.Cancelled, Printed: last.Printed}
}

func (r *Runner) finish(s *Slot, t record.Task, end record.End, err error, done Ender) {
	defer r.Release(s)
	if err != nil {
		r.place.Broke(err)
	}
	done.End(t, end)
}

// refresh returns the latest controls.
func (r *Runner) refresh() *Controls {
	if r.place.Refresh != nil {
		r.place.Refresh()
	}
	return r.controls.Load()
}

// attemptAndRecord makes one attempt, and records its end with what follows it.
func (r *Runner) attemptAndRecord(s *Slot, t record.Task, late bool) (end record.End, delay time.Duration, err error) {
	if r.place.Job == "" { // in a job, it came with the batch
		t.Try.Resized = s.controls.Resized
	}
	end, err = r.attempt(s, t, record.Attempt{
		Task: t.ID, Try: t.Try, At: record.Now(), Host: r.place.Host, Job: r.place.Job, Slot: s.number,
		Shared: r.place.Packed && r.place.Slots > 1, Late: late,
	})
	if r.cfg.MemFree > 0 && end.State == record.Succeeded {
		r.learnPeak(end.PeakMemory)
	}
	if r.place.Hold > 0 {
		_ = clock.Sleep(s.parent, r.place.Hold)
	}
	switch {
	case err != nil:
		return end, 0, err
	case (end.State == record.Cancelled || r.place.Hold > 0) && record.Leaving(s.parent):
		return cancelledAfter(end), 0, nil // with no end in the record, the next coordinator runs it again
	case end.State != record.Failed:
	case r.place.Job != "" && retry.NeedsNewJob(end.Cause):
		end.State = record.Undecided
	default:
		end.Next, delay = retry.Next(r.refresh().Config, end, nil)
	}
	if err := r.foldTimersFile(s, t, &end); err != nil {
		return end, 0, err
	}
	return end, delay, r.place.Record(record.Entry{End: &end})
}

// runLater releases the slot, and goes on with the task in another after a delay.
func (r *Runner) runLater(s *Slot, t record.Task, last record.End, delay time.Duration, done Ender) {
	w := waiter{ctx: s.parent, task: t.ID, resources: t.Resources, begun: last.State != "", fed: t.Stdin != nil}
	sleep, wake := context.WithCancelCause(w.ctx)
	r.machine.mu.Lock()
	r.delayed[t.ID] = wake
	crowded := len(r.delayed) > maxDelayed
	r.machine.mu.Unlock()
	if s.ctx.Err() != nil {
		wake(nil)
	}
	r.Release(s)

	goOn := func() {
		_ = clock.Sleep(sleep, delay) // if it was cut short, there will be no slot
		wake(nil)
		r.machine.mu.Lock()
		delete(r.delayed, t.ID)
		r.machine.mu.Unlock()
		if s, err := r.acquirePaced(w); err == nil {
			r.run(s, t, last, done)
		} else {
			done.End(t, cancelledAfter(last))
		}
	}
	if crowded {
		goOn()
	} else {
		r.background.Go(goOn)
	}
}
