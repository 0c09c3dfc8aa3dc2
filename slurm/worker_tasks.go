package slurm

import (
	"context"
	"errors"
	"io/fs"
	"sort"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/slurmcmd"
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
				if !w.awaitTask() {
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

// awaitTask waits a while, or until no task runs. It reports whether one does.
func (w *worker) awaitTask() bool {
	for range 200 {
		w.mu.Lock()
		idle := len(w.running) == 0
		w.mu.Unlock()
		if idle || !w.takesMore() {
			return false
		}
		time.Sleep(10 * time.Millisecond)
	}
	return true
}

// runPart starts the part's tasks as slots come free. It reports whether the worker takes more.
func (w *worker) runPart(part []record.Span) (more bool, err error) {
	more = true
	for _, span := range part {
		if err := w.run.EachTask(span, func(t record.Task) bool { more = w.start(t); return more }); err != nil || !more {
			return false, err
		}
	}
	return true, nil
}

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
		if end.State == record.Failed {
			w.failures.Add(1)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.longest.Store(max(w.longest.Load(), int64(end.Elapsed.Duration())))
		delete(w.running, t.ID)
	})
	return true
}

func (w *worker) ranAny() bool { return w.longest.Load() > 0 }

// takesMore reports whether another task should start in this job.
func (w *worker) takesMore() bool {
	// The coordinator counts the failures of all jobs, but hears of them late.
	if most := w.batch.Worker.MaxFailures; w.ctx.Err() != nil || (most > 0 && int(w.failures.Load()) >= most) {
		return false
	}
	// A task that can save its work may start at any time.
	if end, longest := w.deadline.Load(), time.Duration(w.longest.Load()); end != nil && longest > 0 &&
		w.batch.Worker.CheckpointSignal == 0 && time.Until(*end) < longest+time.Second {
		return false
	}
	w.readOrders(w.batch.ID)
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.orders.Drain
}

// keepInformed follows the coordinator's orders, and learns when the job ends.
func (w *worker) keepInformed(id record.BatchID) {
	// A job that is over in seconds need not trouble the controller.
	ask := time.AfterFunc(10*time.Second, func() {
		if end, ok := slurmcmd.EndTime(w.ctx); ok {
			w.deadline.Store(&end)
		}
	})
	defer ask.Stop()
	for range time.Tick(time.Second) {
		w.readOrders(id)
	}
}

// readOrders reads the orders, unless it has just done so.
func (w *worker) readOrders(id record.BatchID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.ordersRead) < 250*time.Millisecond {
		return
	}
	w.orders, w.ordersRead = w.run.Orders(id), time.Now()
	for id, cancel := range w.running {
		if w.orders.Cancel.Has(id) {
			cancel()
		}
	}
}
