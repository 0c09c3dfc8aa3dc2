package worker

import (
	"context"
	"errors"
	"io/fs"
	"sort"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// How often a worker asks the shared file system, which all workers do.
const (
	batchLookGap  = 2 * time.Second
	ordersLookGap = 250 * time.Millisecond
)

// runClaims takes part after part, and batch after batch, while there are any.
func (w *worker) runClaims() error {
	for next := 0; ; next++ {
		// Claiming only with a slot to spare leaves the work to workers that have one.
		if w.runner.AwaitRoom(w.ctx) != nil || !w.takesMore() {
			return nil
		}
		for next >= len(w.batch.Parts) {
			b, err := w.run.Batch(w.batch.ID.Next())
			if errors.Is(err, fs.ErrNotExist) {
				if !w.awaitNextLook() {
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
		if !won { // parts are claimed in order, so the first free one can be searched for
			next += sort.Search(len(w.batch.Parts)-next-1, func(i int) bool {
				_, taken := w.run.Claimed(record.Claim{Batch: w.batch.ID, Part: next + 1 + i})
				return !taken
			})
		} else if more, err := w.runPart(w.batch.Parts[next]); !more {
			return err
		}
	}
}

// awaitNextLook waits until it is worth looking for a new batch again. It
// reports false if the worker should leave instead: it never idles in its job.
func (w *worker) awaitNextLook() bool {
	w.mu.Lock()
	idle := len(w.running) == 0
	w.mu.Unlock()
	if idle {
		return false
	}
	select {
	case <-w.taskEnded:
	case <-time.After(batchLookGap):
	case <-w.ctx.Done():
	}
	return w.takesMore()
}

// runPart starts the part's tasks as slots come free. It reports whether the worker takes more.
func (w *worker) runPart(part []record.Span) (more bool, err error) {
	more = true
	for _, span := range part {
		err := w.run.EachTask(span, func(t record.Task) bool {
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
	slot, err := w.runner.Acquire(w.ctx)
	if err != nil {
		return false
	}
	more = w.takesMore()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !more || w.orders.Cancel.Has(t.ID) {
		w.runner.Release(slot)
		return more
	}
	ctx, cancel := context.WithCancel(w.ctx)
	w.running[t.ID] = cancel
	w.tasks.Go(func() {
		defer w.runner.Release(slot)
		defer cancel()
		end, err := w.runner.Run(ctx, slot, t)
		if err != nil {
			w.stop(err)
		}
		w.noteEnd(t.ID, end)
	})
	return true
}

func (w *worker) noteEnd(id int, end record.End) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.running, id)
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
	w.readOrders(w.batch.ID)
	w.mu.Lock()
	defer w.mu.Unlock()
	spec := &w.batch.Worker
	// The coordinator counts the failures of all jobs, but hears of them late.
	failedEnough := spec.MaxFailures > 0 && w.failures >= spec.MaxFailures
	// A task that can save its work may start at any time.
	tooLate := spec.CheckpointSignal == 0 && w.longest > 0 && !w.deadline.IsZero() && time.Until(w.deadline) < w.longest+time.Second
	return !failedEnough && !tooLate && !w.orders.Drain
}

// keepInformed follows the coordinator's orders, and learns when the job ends.
func (w *worker) keepInformed(id record.BatchID) {
	// A job that is over in seconds need not trouble the controller.
	ask := time.AfterFunc(10*time.Second, func() {
		if end, ok := slurmcmd.EndTime(w.ctx); ok {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.deadline = end
		}
	})
	defer ask.Stop()
	for range time.Tick(time.Second) {
		w.readOrders(id)
	}
}

// readOrders reads the orders, unless it has just done so, and stops the tasks that they cancel.
func (w *worker) readOrders(id record.BatchID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.ordersRead) < ordersLookGap {
		return
	}
	w.orders, w.ordersRead = w.run.Orders(id), time.Now()
	for task, cancel := range w.running {
		if w.orders.Cancel.Has(task) {
			cancel()
		}
	}
}
