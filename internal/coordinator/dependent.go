package coordinator

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/outputs"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file runs a Go program's tasks that declare files, or wait for futures.
// The program gives them in an order that works, so each needs only to wait for
// those before it, and then to be judged by itself.

// dependents is the part of an Executor that runs them.
type dependents struct {
	waiting sync.WaitGroup

	mu sync.Mutex
	// past is read when the first such task comes, and unfinished with it.
	past       *graph.Past
	unfinished map[string]int
	// writers holds the last task to be given that writes each path.
	writers map[string]*executor.Future
	closed  bool

	// ended holds what the past has yet to learn. It has a lock of its own, as a task may end while mu is held for the engine.
	ends  sync.Mutex
	ended []func()
}

func isDependent(t executor.Task) bool { return len(t.Reads)+len(t.Writes)+len(t.After) > 0 }

// Submit implements executor.Executor.
func (x *Executor) Submit(ctx context.Context, tasks ...executor.Task) ([]*executor.Future, error) {
	if !slices.ContainsFunc(tasks, isDependent) {
		return x.Engine.Submit(ctx, tasks...)
	}
	checked := make([]record.Task, len(tasks))
	for i, t := range tasks {
		var err error
		if checked[i], err = x.check(i, t); err != nil {
			return nil, err
		}
	}
	futures := make([]*executor.Future, len(tasks))
	for i, t := range tasks {
		var err error
		if futures[i], err = x.submitOne(ctx, i, t, checked[i]); err != nil {
			return nil, err
		}
	}
	return futures, nil
}

func (x *Executor) check(index int, t executor.Task) (record.Task, error) {
	checked, err := engine.Check(x.Config, index, t)
	if err != nil || !isDependent(t) {
		return checked, err
	}
	if slices.Contains(t.After, nil) || slices.Contains(t.Reads, "") || slices.Contains(t.Writes, "") {
		return checked, usage.Errorf("task %d: its Reads, Writes or After hold an empty path or a nil future", index+1)
	}
	if len(t.Writes) > 0 && x.Lead == nil {
		return checked, usage.Errorf("task %d: only a run's record can tell whether its Writes are up to date, and whose they are: set Config.RunDir", index+1)
	}
	checked.Files = &record.Files{}
	for _, path := range t.Reads {
		checked.Files.Reads = append(checked.Files.Reads, record.Text(path))
	}
	for _, path := range t.Writes {
		checked.Files.Writes = append(checked.Files.Writes, record.Target{Path: record.Text(path)})
	}
	return checked, nil
}

// submitOne gives the future of any task, whose result has this index.
func (x *Executor) submitOne(ctx context.Context, index int, t executor.Task, checked record.Task) (*executor.Future, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	future, resolve := executor.NewCancellableFuture(func() { cancel(errors.New("its future was cancelled")) })
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.closed {
		cancel(nil)
		return nil, executor.ErrClosed
	}
	var run func() (*executor.Future, error)
	if isDependent(t) {
		first := x.order(t, future)
		run = func() (*executor.Future, error) { return x.runAfter(ctx, t, checked, first) }
	} else { // it keeps its place among the others
		futures, err := x.Engine.Submit(ctx, t)
		run = func() (*executor.Future, error) { return append(futures, nil)[0], err }
	}
	x.waiting.Go(func() {
		defer cancel(nil)
		result := executor.Result{Task: t}
		if own, err := run(); err != nil {
			result.Err = err
		} else {
			result, _ = own.Wait(context.WithoutCancel(ctx))
		}
		result.Index = index
		resolve(result)
	})
	return future, nil
}

// order returns the tasks that t must wait for, and notes what it writes. It needs x.mu.
func (x *Executor) order(t executor.Task, future *executor.Future) (first []*executor.Future) {
	first = slices.Clone(t.After)
	for _, path := range slices.Concat(t.Reads, t.Writes) {
		isDir := strings.HasSuffix(path, "/")
		path, _ = filepath.Abs(path)
		for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if writer := x.writers[dir]; writer != nil {
				first = append(first, writer)
			}
		}
		for written, writer := range x.writers {
			if !isDir {
				break
			} else if strings.HasPrefix(written, path+"/") {
				first = append(first, writer)
			}
		}
	}
	for _, path := range t.Writes {
		if path, _ = filepath.Abs(path); x.writers == nil {
			x.writers = map[string]*executor.Future{}
		}
		x.writers[path] = future
	}
	return first
}

// runAfter waits for the first tasks, and returns the future of t. An error is t's result.
func (x *Executor) runAfter(ctx context.Context, t executor.Task, checked record.Task, first []*executor.Future) (*executor.Future, error) {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(x.Context, func() { stop(context.Cause(x.Context)) })()
	var basis uint64
	for r, err := range executor.AsCompleted(waiting, first) {
		switch {
		case err != nil:
			return nil, record.Cancellation(err)
		case r.Err != nil: // only as text, so that nobody takes that failure for this task's
			return nil, record.Cancellation(errors.New("a task that it waits for did not succeed: " + r.Err.Error()))
		case r.Index < len(t.After):
			basis += xxhash.Sum64String(fmt.Sprint(r.Number, r.Task.Args, r.Task.Func, r.Task.Input, r.Host, r.Elapsed))
		}
	}
	if x.Lead == nil {
		t.Reads, t.After = nil, nil
		futures, err := x.Engine.Submit(ctx, t)
		return append(futures, nil)[0], asResult(t, err)
	}
	future, err := x.runIfStale(ctx, checked, basis)
	return future, asResult(t, err)
}

// asResult returns the error of a task that could not be given to the engine, or nil.
func asResult(t executor.Task, err error) error {
	if errors.Is(err, usage.Err) {
		return &executor.TaskError{Task: record.Task{Args: t.Args, Func: t.Func}.Title(), Cause: executor.CauseNotStarted, Detail: err.Error()}
	} else if err != nil {
		return record.Cancellation(err)
	}
	return nil
}

func (x *Executor) runIfStale(ctx context.Context, checked record.Task, basis uint64) (*executor.Future, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	lead := x.Lead
	if err := x.readPast(); err != nil {
		return nil, err
	}
	g, t, err := graph.Single(ctx, x.past, checked, x.Config.Setup, basis, graph.Options{Turn: lead.Number})
	if err != nil {
		return nil, err
	}
	id := x.unfinished[t.Identity()]
	delete(x.unfinished, t.Identity())
	if t.State() == graph.UpToDate {
		_, id, _ = t.Record()
	}
	switch marks := lead.Marks(); {
	case t.State() == graph.UpToDate && !lead.Past.Holds(id): // it has run a moment ago, and a repeat is a task of its own
		id = 0
	case t.State() != graph.UpToDate && id != 0 && !marks.Dropped.Has(id) && !g.Continues(t, ".", id):
		id = 0
	}
	id, stands, err := lead.AddAs(id, g.Task(t))
	if lead.Complete(); err != nil {
		return nil, err
	}
	if stands {
		r, err := lead.Result(lead.Past.Reader(), id)
		future, resolve := executor.NewFuture()
		r.Skipped = r.Err == nil
		resolve(r)
		return future, err
	}
	briefing := g.Brief(t)
	if briefing.Expect = x.past.Written(checked.Files.Reads); briefing.Why == "" {
		briefing.Why = "it was given again"
	}
	lead.Brief(id, briefing)
	return x.SubmitListed(ctx, id, func(end *record.End, _ executor.Result) {
		lead.Brief(id, nil)
		if end.State != record.Succeeded && !end.Surveyed && end.Found != nil {
			end.Wrote, _ = outputs.Left(checked.Files, end.Found) // it goes before the next attempt
		}
		x.ends.Lock()
		defer x.ends.Unlock()
		x.ended = append(x.ended, func() { g.Finish(t, ".", end) })
	})
}

// readPast brings the past up to date. It needs x.mu.
func (x *Executor) readPast() (err error) {
	if x.past == nil {
		if x.unfinished, err = readUnfinished(x.Lead.Past.Status, x.Lead.Past); err != nil {
			return err
		}
		x.past, err = graph.ReadPast(x.Lead.Run)
	}
	x.ends.Lock()
	ended := x.ended
	x.ended = nil
	x.ends.Unlock()
	for _, finish := range ended {
		finish()
	}
	return err
}

// closeDependents waits for the tasks that were still waiting. The engine must have been closed.
func (x *Executor) closeDependents() {
	x.mu.Lock()
	x.closed = true
	x.mu.Unlock()
	x.waiting.Wait()
}

// Stream implements executor.Executor. Tasks that wait for others are run beside the engine's stream.
func (x *Executor) Stream(ctx context.Context, tasks iter.Seq2[executor.Task, error]) iter.Seq2[executor.Result, error] {
	return x.Engine.StreamWith(ctx, tasks, func(ctx context.Context, index int, t executor.Task) (*executor.Future, error) {
		if !isDependent(t) {
			return nil, nil
		}
		checked, err := x.check(index, t)
		if err != nil {
			return nil, err
		}
		return x.submitOne(ctx, index, t, checked)
	})
}
