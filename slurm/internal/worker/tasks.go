package worker

import (
	"errors"
	"io/fs"
	"sort"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
)

// runClaims takes part after part, and batch after batch, while there are any.
func (w *worker) runClaims() error {
	for next := 0; ; next++ {
		// Claiming only with a slot to spare leaves the work to workers that have one.
		if w.runner.AwaitRoom(w.ctx) != nil || !w.takesMore() {
			return nil
		}
		for next >= len(w.batch.Parts) {
			orders := w.orders.Load()
			b, err := w.run.Batch(w.batch.ID.Next())
			if errors.Is(err, fs.ErrNotExist) {
				if !w.awaitNextLook(orders) {
					return nil
				}
				continue // a batch may have come meanwhile
			} else if err != nil {
				return err
			}
			w.batch, next = b, 0
		}
		won, err := w.journal.Claim(record.Claim{Batch: w.batch.ID, Part: next})
		if err != nil {
			return err
		}
		if !won {
			next = w.lastTaken(next)
		} else if more, err := w.runPart(w.batch.Parts[next]); !more {
			return err
		}
	}
}

// lastTaken returns the last of the batch's parts that is taken, given one that is.
// Parts are claimed in order, and mostly the first free one is near.
func (w *worker) lastTaken(part int) int {
	free := func(i int) bool {
		return i >= len(w.batch.Parts) || !w.run.Taken(record.Claim{Batch: w.batch.ID, Part: i})
	}
	step := 1
	for ; !free(part + step); step *= 2 {
		part += step
	}
	return part + sort.Search(step-1, func(i int) bool { return free(part + 1 + i) })
}

// runPart starts the part's tasks as slots come free. It reports whether the worker takes more.
func (w *worker) runPart(part []record.Span) (more bool, err error) {
	more = true
	for _, span := range part {
		err := w.run.EachTask(span, func(t record.Task) bool {
			t.Briefing = w.batch.Briefings[t.ID]
			more = w.start(t)
			return more
		})
		if err != nil || !more {
			return false, err
		}
	}
	return true, nil
}

// start waits for a slot, and starts the task unless it is cancelled. It reports whether the worker takes more.
func (w *worker) start(t record.Task) (more bool) {
	w.mu.Lock()
	w.taken[t.ID] = w.batch.ID
	w.mu.Unlock()
	slot, err := w.runner.Acquire(w.ctx, t)
	if more = w.takesMore(); err == nil && more && w.stopped(t.ID) == nil {
		w.tasks.Go(func() { w.runner.Run(slot, t, w) })
		return true
	}
	if err == nil {
		w.runner.Release(slot)
	}
	w.End(t, record.End{})
	return more
}

// End implements runner.Ender.
func (w *worker) End(t record.Task, end record.End) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.taken, t.ID)
	w.lastBusy = time.Now()
	w.longest = max(w.longest, end.Elapsed.Duration())
	if end.State == record.Failed {
		w.failures++
	}
	clock.Wake(w.taskEnded)
}

// takesMore reports whether another task should start in this job.
func (w *worker) takesMore() bool {
	if w.ctx.Err() != nil {
		return false
	}
	w.readOrders()
	w.mu.Lock()
	defer w.mu.Unlock()
	spec := &w.batch.Worker
	// The coordinator counts the failures of all jobs, but hears of them late.
	failedEnough := spec.MaxFailures > 0 && w.failures >= spec.MaxFailures
	// A task that can save its work may start at any time.
	tooLate := spec.CheckpointSignal == 0 && w.longest > 0 && w.timeLeft != nil && w.timeLeft.Left() < w.longest+time.Second
	return !failedEnough && !tooLate && !w.noticed.Load() && !w.orders.Load().Drain && !w.orders.Load().Stop
}
