package worker

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

func TestSkipEndsOnlyItsTasks(t *testing.T) {
	r := newRig(t, gated, gated, "true", "true")
	spec := record.Worker{Packed: true, Slots: 2}
	batch := r.batch(spec, []int{1, 2, 3, 4})
	worker := r.start(batch, 0)
	r.awaitFiles("began.1", "began.2")
	r.order(record.Orders{Skip: map[string]record.TaskSet{batch.String(): {{2, 3}}}})
	r.awaitOutcome("4.1 succeeded")
	r.expect("1.1", "2.1 cancelled", "4.1 succeeded")

	r.batch(spec, []int{3}) // a retry lies in a later batch
	r.awaitOutcome("3.1 succeeded")
	r.open(1)
	r.wait(worker)
	r.expect("1.1 succeeded", "2.1 cancelled", "3.1 succeeded", "4.1 succeeded")
}

func TestOrdersThatEndAPackedJob(t *testing.T) {
	for name, c := range map[string]struct {
		orders record.Orders
		want   string
	}{
		"stop":    {record.Orders{Stop: true}, "1.1 cancelled"},
		"drain":   {record.Orders{Drain: true}, "1.1 succeeded"},
		"retired": {record.Orders{Retired: []record.BatchID{{Coordinator: 1, Series: 1}}}, "1.1 succeeded"},
		"pause":   {record.Orders{Paused: true}, "1.1 succeeded"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, gated, "true", "true")
			worker := r.start(r.batch(packed, []int{1, 2}, []int{3}), 0)
			r.awaitFiles("began.1")
			if r.order(c.orders); !c.orders.Stop {
				r.open(1)
			}
			r.wait(worker)
			if r.expect(c.want); r.closing() != (record.Close{Job: "41_0", Node: "n1"}) {
				t.Errorf("the journal ends with %+v", r.closing())
			}
		})
	}
}

func TestOrdersThatKeepAnUnpackedJobFromStarting(t *testing.T) {
	for name, orders := range map[string]record.Orders{
		"skip":    {Skip: map[string]record.TaskSet{"1-1-1": {{1, 1}}}},
		"retired": {Retired: []record.BatchID{{Coordinator: 1, Series: 1}}},
		"pause":   {Paused: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "true")
			setUp := []record.Text{"touch setting-up; until [ -e open.1 ]; do sleep 0.02; done"}
			worker := r.start(r.batch(record.Worker{Setup: setUp}, []int{1}), 0)
			r.awaitFiles("setting-up")
			r.order(orders)
			r.open(1)
			r.wait(worker)
			r.expect()
		})
	}
}

func TestOrdersForAnotherSeriesChangeNothing(t *testing.T) {
	r := newRig(t, "true")
	r.order(record.Orders{Retired: []record.BatchID{{Coordinator: 1, Series: 2}}, Skip: map[string]record.TaskSet{"1-2-1": {{1, 1}}}})
	r.wait(r.start(r.batch(packed, []int{1}), 0))
	r.expect("1.1 succeeded")
}

func TestPauseHoldsBackARetryUntilItEnds(t *testing.T) {
	r := newRig(t, gated, gated+"; [ $JOBFAN_ATTEMPT = 2 ]", "true")
	worker := r.start(r.batch(record.Worker{Packed: true, Slots: 2, Retries: 1}, []int{1, 2, 3}), 0)
	r.awaitFiles("began.1", "began.2")
	r.order(record.Orders{Paused: true})
	r.open(2)
	r.awaitOutcome("2.1 failed exit")

	// Orders that cannot be read do not end it. The worker looks once a second.
	r.check(os.Remove(filepath.Join(r.lead.Path, "orders.json")))
	time.Sleep(1200 * time.Millisecond)
	r.expect("1.1", "2.1 failed exit")

	r.order(record.Orders{})
	r.open(1)
	r.wait(worker)
	r.expect("1.1 succeeded", "2.1 failed exit", "2.2 succeeded", "3.1 succeeded")
}

func TestPauseEndsAJobOfSeveralNodesForGood(t *testing.T) {
	r := newRig(t, gated, "true")
	r.order(record.Orders{Pauses: 1}) // this one was before its time
	worker := r.start(r.batch(record.Worker{Packed: true, Nodes: 2}, []int{1, 2}), 0)
	r.awaitFiles("began.1")
	r.order(record.Orders{Pauses: 2}) // and this one was too short for it to see
	r.open(1)
	r.wait(worker)
	r.expect("1.1 succeeded")
}

func TestSettingsReachOnlyLaterAttempts(t *testing.T) {
	r := newRig(t, gated+"; sleep 0.2", gated)
	worker := r.start(r.batch(packed, []int{1, 2}), 0)
	r.awaitFiles("began.1")
	r.order(record.Orders{Settings: record.Settings{Retries: new(1), Timeout: new(record.Micros(100_000))}})
	r.open(1)
	r.wait(worker)
	r.expect("1.1 succeeded", "2.1 failed timeout", "2.2 failed timeout")
}
