// Package engine is the Executor that every strategy shares. It checks,
// numbers and records tasks, skips those that succeeded before, holds those that
// wait for others, enforces the limits on failures, and routes each result to
// its caller. A strategy supplies only a [Backend]. The coordinator calls [New].
package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/text/units"
)

// A Backend runs the tasks that it takes from [Host.Next].
type Backend interface {
	// Flush says that no more tasks are on their way for now.
	Flush()
	// Steer gives the controls that hold from now on, and says that Host.Stopped
	// may name more tasks. Those end as cancelled, and so do all that have not
	// started once Draining is set. It must not wait, and is never called twice at a time.
	Steer(runner.Controls) Applied
	// Close returns when Next has reported false and the last ticket has ended.
	// All are cancelled by then.
	Close() error
}

// Host is what a backend gets from its engine.
type Host struct {
	// Context carries the logger, and ends when all tasks are to be cancelled.
	Context context.Context
	// Controls are those to begin with.
	runner.Controls
	// Lead is nil in a run that keeps no record.
	Lead *record.Lead
	// Place is this process, for a backend that runs tasks in it.
	Place runner.Place
	// Next waits for a task, and reports false once the executor is closed. The
	// backend calls it whenever it has room, but never twice at a time, and ends
	// each ticket exactly once.
	Next func() (Ticket, record.Task, bool)
	// Stopped returns why a task is to be cancelled by itself, or nil.
	Stopped func(task int) error
	// Broke says that jobfan cannot go on. It ends Context, with record.ErrLeaving
	// if the run has jobs: those are left running for a successor.
	Broke func(error)
	// Abort is Broke for when no job could keep a result, and cancels the jobs too.
	Abort func(error)
}

// An Engine is an executor.Executor.
type Engine struct {
	Host
	// Limit may be set before the first task is given.
	Limit   Limit
	backend Backend
	commits *record.Committer
	unwatch func() bool // stops following the lead's context
	cancel  context.CancelCauseFunc
	close   func() error

	table table
	// order and files are for the tasks that wait for others. files is nil in a run that keeps no record.
	order order
	files *fileRecord
	// held counts those of them that the backend is not to have yet.
	held atomic.Int64
	// list is the Stream of a run that is one list.
	list    atomic.Pointer[call]
	lastID  atomic.Int64 // of a run that keeps no record
	drained atomic.Pointer[halt]
	broken  atomic.Pointer[error]
	closing atomic.Bool

	// admitting lets them in one at a time, so that their numbers follow their order.
	admitting sync.Mutex

	// starting keeps attempts in this process from beginning while a task is withdrawn.
	starting sync.RWMutex

	// The order of locks is admitting or failing, a call's mu, that of the order, and then any other.
	failing  sync.Mutex
	failures int

	steering sync.Mutex
	controls runner.Controls

	mu       sync.Mutex
	wake     sync.Cond
	turns    queue[*call] // calls that have tasks to start
	calls    map[*call]bool
	finished bool
	winding  sync.WaitGroup // counts calls until they have wound down
	stopping sync.WaitGroup // counts the goroutines of Stop
}

// A halt is the reason given to tasks that a limit on failures cancels. It is
// only text, so that nobody takes the failure of another task for their own.
type halt struct{ reason string }

func (h *halt) Error() string { return h.reason }

// New returns an engine that runs its tasks on a backend from open. The lead,
// which may be nil, stays the caller's to give up.
func New(ctx context.Context, controls runner.Controls, lead *record.Lead, sharing runner.Sharing, open func(Host) (Backend, error)) (*Engine, error) {
	e := &Engine{calls: map[*call]bool{}, controls: controls, unwatch: func() bool { return false }}
	e.table.pages, e.Stopped = map[int]*page{}, e.table.stopped
	e.wake.L = &e.mu
	e.Controls, e.Lead, e.Broke, e.Abort, e.close = controls, lead, e.broke, e.abort, sync.OnceValue(e.shutDown)
	e.Next = (&feed{e: e, tasks: e.reader()}).next
	e.Context, e.cancel = context.WithCancelCause(context.WithValue(ctx, insideKey{e}, true))
	e.Place = runner.Place{Sharing: sharing, Broke: e.broke, Stopped: e.Stopped, Record: e.record}
	if lead == nil {
		e.Place.Segment, e.Place.Checkpoints = record.TempSegment(), (*record.Run)(nil).Checkpoints(e.Config)
	} else {
		e.Place.Segment, e.Place.Checkpoints = lead.Segment(), lead.Checkpoints(e.Config)
		e.Place.RunID, e.Place.Timers, e.Place.ProgramTimers = lead.ID(), lead.TimersPath(), lead.ProgramTimersPath()
		e.unwatch = context.AfterFunc(lead.Context(), e.leadEnded)
	}
	e.startCommitter()
	if e.order.ctx = e.Context; lead != nil {
		e.files = newFileRecord(lead)
	}
	var err error
	if e.backend, err = open(e.Host); err != nil {
		e.cancel(err)
		e.unwatch()
		e.commits.Close()
		return nil, err
	}
	return e, nil
}

func (e *Engine) leadEnded() {
	if cause := context.Cause(e.Lead.Context()); errors.Is(cause, record.ErrCancelRequested) {
		e.cancel(cause)
	} else {
		e.broke(cause)
	}
}

func (e *Engine) broke(err error) {
	e.broken.CompareAndSwap(nil, &err)
	cause := err
	if e.Lead != nil {
		cause = e.Lead.Trouble(err)
	}
	e.cancel(cause)
}

func (e *Engine) abort(err error) {
	e.broken.CompareAndSwap(nil, &err)
	e.cancel(err)
}

// Broken returns why jobfan cannot go on, or nil.
func (e *Engine) Broken() error {
	if err := e.broken.Load(); err != nil {
		return *err
	}
	return nil
}

// fail delivers a failure, and then applies the limits on failures, so that it
// comes before the cancellations that it causes. The task's slot is still taken
// and new calls wait, so nothing starts in between.
func (e *Engine) fail(c *call, r executor.Result, end *record.End) {
	e.failing.Lock()
	defer e.failing.Unlock()
	halting := e.askLimit(end)
	c.deliverInTurn(r, end)
	switch e.failures++; {
	case halting.Reason != "":
	case e.Config.FailFast:
		halting = Halting{fmt.Sprintf("task %d failed, with --fail-fast", r.Number), true}
	case e.failures == e.Config.MaxFailures:
		halting.Reason = units.Count(e.failures, "task") + " failed, which is --max-failures"
	}
	e.halt(halting)
}

// A Limit is shown each task that succeeds or fails, before its result is delivered and while
// its slot is taken. Calls may come from several goroutines.
type Limit func(record.End) Halting

// A Halting starts no more tasks, unless it has no Reason. With Now it cancels those that run, too.
type Halting struct {
	Reason string
	Now    bool
}

func (e *Engine) askLimit(end *record.End) Halting {
	if e.Limit == nil || (end.State != record.Succeeded && end.State != record.Failed) {
		return Halting{}
	}
	return e.Limit(*end)
}

func (e *Engine) halt(h Halting) {
	switch {
	case h.Reason == "":
	case h.Now:
		e.cancel(&halt{h.Reason})
	default:
		e.drained.Store(&halt{h.Reason})
		e.steer(func(c *runner.Controls) { c.Draining = true })
		e.eachCall(func(c *call) { go c.windDown() })
	}
}

func (e *Engine) eachCall(fn func(*call)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.finished {
		return
	}
	for c := range e.calls {
		fn(c)
	}
}

func (e *Engine) reader() *record.TaskReader {
	if e.Lead == nil {
		return nil
	}
	return e.Lead.Past.Reader()
}

// Close implements executor.Executor.
func (e *Engine) Close() error { return e.close() }

func (e *Engine) shutDown() error {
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
	e.stopping.Wait()
	e.order.wait()
	err := e.backend.Close()
	e.commits.Close()
	e.files.save()
	if e.unwatch(); e.Lead == nil {
		err = errors.Join(err, e.Place.Segment.Close())
	} else if e.Lead.Context().Err() != nil {
		e.leadEnded() // its own goroutine may come too late
	}
	if broken := e.Broken(); broken != nil {
		return broken
	}
	return err
}
