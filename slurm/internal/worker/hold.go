package worker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
)

// syncGap lets the entries of short tasks share one sync.
const syncGap = 100 * time.Millisecond

// A holdingWriter writes a worker's entries, and holds back those about output
// and results while the slot goes on. It has two reasons. Another host must not
// see an entry before the output that it points to. And where Slurm's TERM can
// reach a task first, a task that traps it and exits 0 looks like a success
// until the worker has had the signal too.
type holdingWriter struct {
	ctx     context.Context
	journal *record.Journal
	hold    time.Duration
	commits record.Committer
	closing atomic.Bool
}

func newHoldingWriter(ctx context.Context, journal *record.Journal, hold bool, fail context.CancelCauseFunc) *holdingWriter {
	h := &holdingWriter{ctx: ctx, journal: journal}
	if hold {
		h.hold = runner.SignalLag
	}
	h.commits = record.Committer{
		Segment: journal.Segment, Write: h.write, Fail: fail, Gather: syncGap,
		Due: func(added time.Time) bool { return time.Since(added) >= h.hold || h.interrupted() },
	}
	h.commits.Start()
	return h
}

func (h *holdingWriter) interrupted() bool {
	return errors.Is(context.Cause(h.ctx), runner.ErrInterrupted)
}

func (h *holdingWriter) record(e record.Entry) error {
	if e.Start == nil {
		h.commits.Add(e)
		return nil
	}
	// No task may start before this is written. The next group syncs it.
	defer h.commits.Then(nil)
	return h.journal.Append(e)
}

func (h *holdingWriter) write(entries []record.Entry) error {
	doubtful := h.hold > 0 && h.interrupted()
	for _, e := range entries {
		if doubtful && e.End != nil && e.End.Cause != executor.CauseOutOfMemory {
			// The signal may be why it ended, however it ended.
			e.End.State, e.End.Cause, e.End.Next = record.Undecided, "", nil
		}
	}
	if len(entries) > 0 {
		if err := h.journal.Append(entries...); err != nil {
			return err
		}
	}
	if h.closing.Load() {
		return nil
	}
	return h.journal.Sync()
}

// close writes all that is held, in its time. It leaves the last sync to the
// worker's Close entry, so a job of one short task costs only one.
func (h *holdingWriter) close() {
	h.closing.Store(true)
	h.commits.Close()
}
