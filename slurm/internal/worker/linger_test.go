package worker

import (
	"testing"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
)

// lingeringBatch writes a batch of one task, after which a worker waits for an hour.
func (r *rig) lingeringBatch(task int) record.BatchID {
	r.last = r.last.Next()
	r.check(r.lead.WriteBatch(record.Batch{
		ID: r.last, Linger: record.Micros(time.Hour.Microseconds()),
		Worker: record.Worker{Packed: true, Steerable: true, Slots: 1, Nodes: 1, WorkDir: record.Text(r.dir)},
		Parts:  [][]record.Span{{{First: task, Count: 1, Try: record.Try{Attempt: 1}}}},
	}))
	return r.last
}

func TestLingeringWorkerTakesTheLastBatchBeforeItIsDismissed(t *testing.T) {
	r := newRig(t, "true", "true")
	w := r.start(r.lingeringBatch(1), 0)
	r.awaitOutcome("1.1 succeeded")
	r.lingeringBatch(2)
	r.check(r.lead.WriteOrders(record.Orders{Dismissed: true}))
	r.wait(w)
	r.expect("1.1 succeeded", "2.1 succeeded")
}

func TestLingeringWorkerLeavesWithItsCoordinator(t *testing.T) {
	r := newRig(t, "true")
	w := r.start(r.lingeringBatch(1), 0)
	r.awaitOutcome("1.1 succeeded")
	r.check(r.lead.Leave())
	r.wait(w)
}

func TestLingeringNeedsTimeForATask(t *testing.T) {
	for _, c := range []struct {
		longest, timeout time.Duration
		want             bool
	}{
		{time.Minute, 0, true},
		{20 * time.Minute, 0, false},
		{time.Minute, 5 * time.Minute, true},
		{time.Minute, 20 * time.Minute, false},
		{time.Minute, 2 * time.Hour, true}, // a new job would not hold it either
	} {
		w := &worker{longest: c.longest, timeLeft: clock.AfterFunc(10*time.Minute, func() {}), timeInAll: time.Hour}
		w.batch.Worker.Timeout = record.Micros(c.timeout.Microseconds())
		if got := w.hasTimeForAny(new(record.Orders)); got != c.want {
			t.Errorf("with 10m of 1h left, a longest task of %v and a timeout of %v: got %v", c.longest, c.timeout, got)
		}
		w.timeLeft.Stop()
	}
}
