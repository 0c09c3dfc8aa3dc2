package worker

import (
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// This file has what a packed worker does when its batches hold nothing more for it.

const (
	// batchLookGap is how often a busy worker looks for a new batch on the shared file system, which all workers ask.
	batchLookGap = 2 * time.Second
	// One that lingers looks more often, within these bounds.
	leastLookGap, mostLookGap = 10 * time.Millisecond, 250 * time.Millisecond
	// coordinatorLookGap is how often it checks that someone is left to write a batch.
	coordinatorLookGap = 2 * time.Second
)

// awaitNextLook waits until it is worth looking for a new batch again. It reports false
// if the worker should leave instead. The orders must be older than the last look,
// as those that dismiss it are written after the last batch.
func (w *worker) awaitNextLook(orders *record.Orders) bool {
	w.mu.Lock()
	idle, since := len(w.taken) == 0, w.lastBusy
	w.mu.Unlock()
	if idle && !w.lingers(since, orders) {
		return false
	}
	gap, awaited := batchLookGap, w.batch.Linger > 0 && !orders.Dismissed
	if awaited {
		gap = lookGap(time.Since(since), w.batch.Workers, idle)
	}
	select {
	case <-w.taskEnded:
	case <-time.After(gap):
	case <-w.ctx.Done():
	}
	if idle {
		w.readOrdersOlderThan(0) // the end of the run waits for this worker
		w.run.UncacheBatches()
	}
	return w.takesMore()
}

// lookGap grows with the time since a task ended, and keeps all workers together to a thousand looks a second, or four each.
func lookGap(waited time.Duration, workers int, idle bool) time.Duration {
	most := batchLookGap
	if idle {
		most = mostLookGap
	}
	return min(max(leastLookGap, waited/200, time.Duration(workers)*time.Millisecond), most)
}

// lingers reports whether a worker that has been idle since then goes on waiting.
func (w *worker) lingers(since time.Time, orders *record.Orders) bool {
	if time.Since(since) >= w.batch.Linger.Duration() || orders.Dismissed || orders.Paused || orders.Crowded {
		return false
	}
	return w.hasTimeForAny(orders) && w.isLed()
}

// hasTimeForAny reports whether the job has time left for a task that is not known yet.
// That may take as long as the longest so far, or its whole timeout if a new job would have so long.
func (w *worker) hasTimeForAny(orders *record.Orders) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timeLeft == nil || w.batch.Worker.CheckpointSignal != 0 {
		return true
	}
	need := w.longest
	if timeout := orders.Settings.Apply(configFor(w.batch.Worker)).Timeout; timeout < w.timeInAll {
		need = max(need, timeout)
	}
	return w.timeLeft.Left() >= need+time.Second
}

// isLed reports whether the batches' coordinator may still write one. Its successor would begin a new series.
func (w *worker) isLed() bool {
	if time.Since(w.coordinatorSeen) < coordinatorLookGap {
		return true
	}
	w.coordinatorSeen = time.Now()
	c, err := w.run.Coordinator()
	return err == nil && c.Number == w.batch.ID.Coordinator && (c.Alive || (c.Unchecked && (c.Seen == 0 || c.SeenLately())))
}
