package coordinator

import (
	"context"
	"errors"
	"slices"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/timing"
)

// A stage is a Stage and how far it has come. Coordinator.mu guards its fields.
type stage struct {
	Stage
	// saved is its line in the pipeline's list of stages.
	saved record.Stage
	// started is set from when it is given a goroutine, and ended once that is done.
	started, ended bool
	// lead is that of the run which holds its tasks. It stays, for its counts, when it is given up.
	lead *record.Lead
	// mark is text that changes whenever one of its tasks runs.
	mark string
}

// runStages starts each stage once those that it needs have ended, and returns when all have.
func (c *Coordinator) runStages(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for slices.ContainsFunc(c.stages, func(s *stage) bool { return !s.ended }) {
		for _, s := range c.stages {
			needs := c.needsOf(s)
			if s.started || slices.ContainsFunc(needs, func(need *stage) bool { return !need.ended }) {
				continue
			}
			s.started = true
			blocked := slices.ContainsFunc(needs, func(need *stage) bool { return need.saved.State != record.Succeeded })
			go func() {
				state, err := c.runStage(ctx, s, blocked)
				c.endStage(ctx, s, state, err)
			}()
		}
		c.changed.Wait()
	}
}

// runStage returns how the stage ended, and why if that was not its tasks' doing.
func (c *Coordinator) runStage(ctx context.Context, s *stage, blocked bool) (record.State, error) {
	if c.isPipeline() {
		if ctx.Err() != nil {
			return record.Cancelled, nil
		} else if blocked {
			return record.Blocked, nil
		}
		ctx = zerolog.Ctx(ctx).With().Str("stage", s.Name).Logger().WithContext(ctx)
		defer timing.Begin(ctx, s.Name).Stop()
	}
	tasks, err := s.list()
	if err == nil && c.isPipeline() {
		err = c.leadStage(ctx, s)
	}
	if err != nil {
		return record.Failed, err
	}

	tasksCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watcher := s.Watch(ctx, s.lead.View(), stop)
	cancelled, err := firstFault(c.runTasks(tasksCtx, s, tasks, watcher, stop)...)
	if record.Leaving(ctx) {
		return record.Pending, s.lead.Leave()
	}
	if closeErr := s.lead.Fail(err); err == nil {
		err = closeErr
	}
	counts, complete := s.lead.Counts()
	watcher.Ended(Outcome{Err: err, Cut: cancelled && !complete})

	unfinished := cancelled || counts.Succeeded+counts.Failed < counts.Total()
	switch {
	case err != nil, counts.Failed > 0 && (!s.AllowFailures || unfinished):
		return record.Failed, err
	case unfinished:
		return record.Cancelled, nil
	}
	return record.Succeeded, nil
}

// list returns nil for the stored list.
func (s *stage) list() (Tasks, error) {
	if s.List == nil {
		return nil, nil
	}
	return s.List()
}

// runTasks gives the tasks to an engine, and their results to the watcher. It
// returns the errors of each part, the one that says most first.
func (c *Coordinator) runTasks(ctx context.Context, s *stage, tasks Tasks, watcher Watcher, stop func(error)) []error {
	s.lead.OneList = true
	e, err := c.openEngine(ctx, s, engine.StrategyOf(s.Config), runner.Sharing{Machine: c.machine, Resident: s.Warm})
	if err != nil {
		return []error{err, watcher.Flush()}
	}
	results := e.Resume(ctx)
	if tasks != nil {
		results = e.Stream(ctx, tasks)
	}
	var watchErr, runErr error
	for result, err := range results {
		switch {
		case err != nil:
			runErr = err
		case record.Leaving(ctx): // the next coordinator has the true result
		case watchErr != nil:
			_ = watcher.Result(result)
		default:
			if watchErr = watcher.Result(result); watchErr != nil {
				stop(watchErr)
			}
		}
	}
	return []error{watchErr, runErr, watcher.Flush(), e.Close()}
}

func (c *Coordinator) openEngine(ctx context.Context, s *stage, strategy engine.Strategy, sharing runner.Sharing) (*engine.Engine, error) {
	cfg, err := strategy.Check(s.Config)
	if err != nil {
		return nil, err
	}
	return engine.New(ctx, cfg, s.lead, sharing, strategy.Open)
}

// firstFault returns the first error that is no cancellation, and whether one before it is.
func firstFault(errs ...error) (cancelled bool, fault error) {
	for _, err := range errs {
		if errors.Is(err, executor.ErrCancelled) {
			cancelled = true
		} else if err != nil {
			return cancelled, err
		}
	}
	return cancelled, nil
}

func (c *Coordinator) endStage(ctx context.Context, s *stage, state record.State, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.changed.Signal()
	s.ended, s.saved.State = true, state
	switch {
	case !c.isPipeline():
		c.fault = err
	case !record.Leaving(ctx):
		c.saveEnd(s, err)
	}
}
