package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/sys/clock"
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
	fail    func(error)

	mu      sync.Mutex
	held    []heldEntry
	wake    chan struct{}
	closing chan struct{}
	done    sync.WaitGroup
}

type heldEntry struct {
	record.Entry
	until time.Time
}

func newHoldingWriter(ctx context.Context, journal *record.Journal, hold bool, fail context.CancelCauseFunc) *holdingWriter {
	h := &holdingWriter{ctx: ctx, journal: journal, fail: fail, wake: make(chan struct{}, 1), closing: make(chan struct{})}
	if hold {
		h.hold = runner.SignalLag
	}
	h.done.Go(h.loop)
	return h
}

func (h *holdingWriter) record(e record.Entry) error {
	defer clock.Wake(h.wake)
	if e.Start != nil { // no task may start before this is written
		return h.journal.Append(e)
	}
	if e.End != nil {
		end := *e.End // the runner keeps its own
		e.End = &end
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.held = append(h.held, heldEntry{e, time.Now().Add(h.hold)})
	return nil
}

func (h *holdingWriter) loop() {
	for left := false; ; {
		if !left {
			select {
			case <-h.wake:
			case <-h.closing:
			}
		}
		select {
		case <-time.After(syncGap):
			left = h.write()
			if err := h.journal.Sync(); err != nil {
				h.fail(err)
			}
		case <-h.closing:
			for h.write() {
				time.Sleep(10 * time.Millisecond)
			}
			return
		}
	}
}

// write writes the entries whose time has come, and reports whether others are left.
func (h *holdingWriter) write() (left bool) {
	interrupted := errors.Is(context.Cause(h.ctx), runner.ErrInterrupted)
	var due []record.Entry
	h.mu.Lock()
	for len(h.held) > 0 && (interrupted || !time.Now().Before(h.held[0].until)) {
		e := h.held[0].Entry
		if interrupted && h.hold > 0 && e.End != nil && e.End.Cause != executor.CauseOutOfMemory {
			// The signal may be why it ended, however it ended.
			e.End.State, e.End.Cause, e.End.Next = record.Undecided, "", nil
		}
		due = append(due, e)
		h.held = h.held[1:]
	}
	left = len(h.held) > 0
	h.mu.Unlock()

	err := h.journal.Segment.Sync()
	if err == nil && len(due) > 0 {
		err = h.journal.Append(due...)
	}
	if err != nil {
		h.fail(err)
	}
	return left
}

// close writes all that is held, in its time. It leaves the last sync to the
// worker's Close entry, so a job of one short task costs only one.
func (h *holdingWriter) close() {
	close(h.closing)
	h.done.Wait()
}
