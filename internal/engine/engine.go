// Package engine is the Executor that every strategy shares. It checks,
// numbers and records tasks, skips those that succeeded before, enforces the
// limits on failures, and routes each result to its caller. A strategy supplies
// only a [Backend], and calls [New].
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/units"
)

// A Backend runs the tasks that it takes from [Host.Next].
type Backend interface {
	// Flush says that no more tasks are on their way for now.
	Flush()
	// Drain ends what has not started as cancelled, now and from now on. It
	// must not wait.
	Drain()
	// Close returns when Next has reported false and the last ticket has ended.
	// All are cancelled by then.
	Close() error
}

// Host is what a backend gets from its engine.
type Host struct {
	// Context carries the logger, and ends when all tasks are to be cancelled.
	Context context.Context
	Config  executor.Config
	// Lead is nil in a run that keeps no record.
	Lead    *record.Lead
	Segment *record.Segment
	// Next waits for a task, and reports false once the executor is closed. The
	// backend calls it whenever it has room, but never twice at a time, and ends
	// each ticket exactly once.
	Next func() (Ticket, record.Task, bool)
	// Broke says that jobfan cannot go on, and cancels all tasks.
	Broke func(error)
}

type engine struct {
	Host
	backend  Backend
	ownsLead bool
	unwatch  func() bool // stops following the lead's context
	cancel   context.CancelCauseFunc
	close    func() error

	lastID  atomic.Int64 // of a run that keeps no record
	drained atomic.Pointer[halt]
	broken  atomic.Pointer[error]
	closing atomic.Bool

	// The order of locks is failing, a call's mu, mu.
	failing  sync.Mutex
	failures int

	mu       sync.Mutex
	wake     sync.Cond
	turns    queue[*call] // calls that have tasks to start
	calls    map[*call]bool
	finished bool
	winding  sync.WaitGroup // counts calls until they have wound down
}

// A halt is the reason given to tasks that a limit on failures cancels. It is
// only text, so that nobody takes the failure of another task for their own.
type halt struct{ reason string }

func (h *halt) Error() string { return h.reason }

// New returns an executor that runs its tasks on the backend that open returns.
func New(ctx context.Context, cfg executor.Config, open func(Host) (Backend, error)) (executor.Executor, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	e := &engine{calls: map[*call]bool{}}
	e.wake.L = &e.mu
	e.Config, e.Broke, e.close = cfg, e.broke, sync.OnceValue(e.shutDown)
	if err := e.openRecord(ctx); err != nil {
		return nil, err
	}
	e.Next = (&feed{e: e, tasks: e.reader()}).next
	e.Context, e.cancel = context.WithCancelCause(context.WithValue(ctx, insideKey{e}, true))
	if e.Lead != nil {
		e.unwatch = context.AfterFunc(e.Lead.Context(), e.leadEnded)
	}
	var err error
	if e.backend, err = open(e.Host); err != nil {
		e.cancel(err)
		_ = e.closeRecord((*record.Lead).Leave) // the first error says more
		return nil, err
	}
	return e, nil
}

func (e *engine) openRecord(ctx context.Context) error {
	if e.Config.RunDir == "" {
		e.Segment = record.TempSegment()
		return nil
	}
	if e.Lead = record.LeadFrom(ctx, e.Config.RunDir); e.Lead == nil {
		run, err := record.Create(e.Config.RunDir, "")
		if err != nil {
			return err
		}
		if e.Lead, err = run.Lead(ctx); err != nil {
			return err
		}
		e.ownsLead = true
	}
	e.Segment = e.Lead.Segment()
	return nil
}

func (e *engine) closeRecord(release func(*record.Lead) error) error {
	if e.Lead == nil {
		return e.Segment.Close()
	}
	if e.unwatch(); e.ownsLead {
		return release(e.Lead)
	}
	return e.Lead.Flush()
}

func (e *engine) leadEnded() {
	if cause := context.Cause(e.Lead.Context()); errors.Is(cause, record.ErrCancelRequested) {
		e.cancel(cause)
	} else {
		e.broke(cause)
	}
}

func (e *engine) broke(err error) {
	e.broken.CompareAndSwap(nil, &err)
	e.cancel(err)
}

func (e *engine) brokenBy() error {
	if err := e.broken.Load(); err != nil {
		return *err
	}
	return nil
}

// fail delivers a failure, and then applies the limits on failures, so that it
// comes before the cancellations that it causes. The task's slot is still taken
// and new calls wait, so nothing starts in between.
func (e *engine) fail(c *call, r executor.Result) {
	e.failing.Lock()
	defer e.failing.Unlock()
	c.deliver(r)
	switch e.failures++; {
	case e.Config.FailFast:
		e.cancel(&halt{fmt.Sprintf("task %d failed, with --fail-fast", r.Number)})
	case e.failures == e.Config.MaxFailures:
		e.drained.Store(&halt{units.Count(e.failures, "task") + " failed, which is --max-failures"})
		e.backend.Drain()
		e.eachCall(func(c *call) { go c.windDown() })
	}
}

func (e *engine) eachCall(fn func(*call)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for c := range e.calls {
		fn(c)
	}
}

func (e *engine) reader() *record.TaskReader {
	if e.Lead == nil {
		return nil
	}
	return e.Lead.Past.Reader()
}

// Close implements executor.Executor.
func (e *engine) Close() error { return e.close() }

func (e *engine) shutDown() error {
	e.mu.Lock()
	e.closing.Store(true)
	e.mu.Unlock()
	e.cancel(executor.ErrClosed)
	e.eachCall(func(c *call) { go c.broadcast() })
	e.winding.Wait()

	e.mu.Lock()
	e.finished = true
	e.wake.Signal()
	e.mu.Unlock()
	err := e.backend.Close()
	return cmp.Or(e.brokenBy(), err, e.closeRecord((*record.Lead).Close))
}
