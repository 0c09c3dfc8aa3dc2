package worker

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

var packed = record.Worker{Packed: true}

func TestUnpackedJobRunsThePartAtItsIndex(t *testing.T) {
	r := newRig(t, "true", "echo $JOBFAN_TASK; exit 3")
	r.wait(r.start(r.batch(record.Worker{}, []int{1}, []int{2}), 1))
	r.expect("2.1 failed exit")
	entries := r.entries()
	if enter := entries[0].Enter; enter == nil || enter.Job != "41_1" || r.closing() != (record.Close{Job: "41_1", Node: "n1"}) {
		t.Errorf("the journal runs from %+v to %+v", enter, r.closing())
	}
	end := entries[slices.IndexFunc(entries, func(e record.Entry) bool { return e.End != nil })].End
	var text strings.Builder
	stdout, _ := r.lead.Outputs(end.Printed)
	if _, err := stdout.WriteTo(&text); err != nil || text.String() != "2\n" || end.ExitCode != 3 {
		t.Errorf("got the output %q (%v) and the exit code %d", &text, err, end.ExitCode)
	}
}

func TestPackedWorkersShareTheParts(t *testing.T) {
	r := newRig(t, gated, gated, "true", "true", "true", "true")
	first := r.batch(packed, []int{1}, []int{2}, []int{3, 4})
	one, other := r.start(first, 0), r.start(first, 1)
	r.awaitFiles("began.1", "began.2") // with one slot each, both have claimed
	r.batch(packed, []int{5}, []int{6})
	r.open(1, 2)
	r.wait(one, other)
	r.expect("1.1 succeeded", "2.1 succeeded", "3.1 succeeded", "4.1 succeeded", "5.1 succeeded", "6.1 succeeded")
}

func TestPartThatTheCoordinatorTookBackIsPassedOver(t *testing.T) {
	r := newRig(t, "true", "true", "true")
	batch := r.batch(packed, []int{1}, []int{2}, []int{3})
	_, err := r.lead.Claim(record.Claim{Batch: batch})
	r.check(err)
	r.wait(r.start(batch, 0))
	r.expect("2.1 succeeded", "3.1 succeeded")
}

func TestFencedJobDoesNothing(t *testing.T) {
	r := newRig(t, "true")
	batch := r.batch(record.Worker{}, []int{1})
	fence, err := r.lead.NewJournal(JournalName(JobName("array", 0), 0))
	r.check(err)
	r.check(fence.Close())
	if r.wait(r.start(batch, 0)); len(r.entries()) > 0 {
		t.Errorf("the worker wrote %+v", r.entries())
	}
}

func TestOnlyOneOfTwinsWorks(t *testing.T) {
	r := newRig(t, "true")
	batch := r.batch(record.Worker{}, []int{1})
	r.wait(r.start(batch, 0), r.start(batch, 0))
	r.expect("1.1 succeeded")
}

func TestRetryDelayHoldsNoSlot(t *testing.T) {
	r := newRig(t, "false", "true")
	spec := record.Worker{Packed: true, Retries: 1, RetryDelay: record.Micros(time.Hour.Microseconds())}
	worker := r.start(r.batch(spec, []int{1, 2}), 0)
	r.awaitOutcome("2.1 succeeded")
	r.order(record.Orders{Stop: true})
	r.wait(worker)
	r.expect("1.1 failed exit", "2.1 succeeded")
}

func TestTermLeavesTheVerdictToSlurm(t *testing.T) {
	r := newRig(t, "true", gated, "true")
	worker := r.start(r.batch(record.Worker{Packed: true, Hold: true}, []int{1, 2, 3}), 0)
	r.awaitOutcome("1.1 succeeded")
	r.awaitFiles("began.2")
	r.check(worker.Process.Signal(syscall.SIGTERM))
	r.wait(worker)
	if r.expect("1.1 succeeded", "2.1 undecided"); !r.closing().Signalled {
		t.Error("the journal does not tell of the signal")
	}
}

// A task that traps Slurm's TERM exits 0, and the worker has the signal a moment later.
func TestTermUndoesASuccessThatIsStillHeld(t *testing.T) {
	r := newRig(t, "true", "kill $PPID; "+gated)
	r.wait(r.start(r.batch(record.Worker{Packed: true, Hold: true}, []int{1, 2}), 0))
	var starts []record.Micros
	for _, e := range r.entries() {
		if e.Start != nil {
			starts = append(starts, e.Start.At)
		}
	}
	if entries := r.entries(); len(starts) == 2 {
		last := entries[len(entries)-2].End
		if took := (starts[1] + last.Elapsed - starts[0]).Duration(); took > 200*time.Millisecond {
			t.Skipf("the signal took %v, which may be longer than a result is held", took)
		}
	}
	r.expect("1.1 undecided", "2.1 undecided")
}

func TestFailedSetUpIsRecorded(t *testing.T) {
	r := newRig(t, "true")
	err := r.exit(r.start(r.batch(record.Worker{Packed: true, Setup: []record.Text{"echo no such module; false"}}, []int{1}), 0))
	if r.expect(); err == nil || !strings.Contains(r.closing().Error, "no such module") {
		t.Errorf("the worker ended with %v, and recorded %q", err, r.closing().Error)
	}
	if _, taken := r.lead.Claimed(record.Claim{Batch: r.last}); taken {
		t.Error("it claimed a part")
	}
}

func TestWorkerStopsAtMaxFailures(t *testing.T) {
	r := newRig(t, "false", "true", "false", "true")
	r.wait(r.start(r.batch(record.Worker{Packed: true, MaxFailures: 2}, []int{1, 2}, []int{3, 4}), 0))
	r.expect("1.1 failed exit", "2.1 succeeded", "3.1 failed exit")
}
