package coordinator

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/timing"
)

// A phase is how far a stage has come under this coordinator.
type phase int

const (
	waiting phase = iota // for the stages that it needs
	active
	ended
)

// A stage is a Stage and how far it has come. Coordinator.mu guards its fields.
type stage struct {
	Stage
	strategy engine.Strategy
	// needs are the stages of Needs, in the order of their names.
	needs []*stage
	// lane is set if it has a Plan, and index is then its place in the graph.
	lane  *lane
	index int
	phase phase
	// saved is its line in the pipeline's list of stages.
	saved record.Stage
	// lead is that of the run which holds its tasks. It stays, for its counts, when it is given up.
	lead *record.Lead
	// engine is set while it takes requests about tasks.
	engine *engine.Engine
	// watched is that engine too, and stays while it closes.
	watched *engine.Engine
	// version is text that changes whenever one of its tasks runs, or leaves its list.
	version string
	// execution is its latest, if it has no Plan and has ever run.
	execution *record.Execution
	// inputsGone says that it had finished, and that the stored list stands in for its own.
	inputsGone bool
	// keepFailures lets the failures in its run stand.
	keepFailures bool
	// steered says that a request has been about its tasks.
	steered bool
	// only is set if it had ended, and a request has started it again for these tasks alone.
	only *record.TaskSet
}

func (s *stage) unfinished() bool   { return s.phase != ended }
func (s *stage) unsuccessful() bool { return s.saved.State != record.Succeeded }

// left reports whether a stage that has ended here is left to the next coordinator.
func (s *stage) left() bool { return s.saved.State == record.Pending }

// isGuest reports whether the stage's tasks run under another's name.
func (s *stage) isGuest() bool { return s.lane != nil && s.lane.host() != s }

// withGuests yields the stage, and then the others of its lane.
func (s *stage) withGuests() iter.Seq[*stage] {
	return func(yield func(*stage) bool) {
		if s.lane == nil {
			yield(s)
			return
		}
		for _, m := range s.lane.members {
			if !yield(m.stage) {
				return
			}
		}
	}
}

// isDue reports whether the stages that it needs have ended, or the first of its tasks is ready.
func (s *stage) isDue() bool {
	if s.lane != nil {
		return s.lane.due && !s.isGuest()
	}
	return !slices.ContainsFunc(s.needs, (*stage).unfinished)
}

// runStages starts each stage once it is due, and returns when all have ended.
func (c *Coordinator) runStages(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for slices.ContainsFunc(c.stages, (*stage).unfinished) {
		i := slices.IndexFunc(c.stages, func(s *stage) bool { return s.phase == waiting && s.isDue() })
		if i < 0 || (c.flow != nil && c.flow.emptyLanes >= maxEmptyLanes && c.stages[i].lane.empty) {
			c.changed.Wait()
			continue
		}
		switch s := c.stages[i]; {
		case s.lane != nil:
			c.startLane(ctx, s)
		case c.isPipeline() && ctx.Err() != nil:
			c.endStage(ctx, s, record.Cancelled, nil)
		case slices.ContainsFunc(s.needs, (*stage).left):
			c.endStage(ctx, s, record.Pending, nil)
		case slices.ContainsFunc(s.needs, (*stage).unsuccessful):
			c.endStage(ctx, s, record.Blocked, nil)
		default:
			s.phase, s.watched = active, nil
			go func() {
				state, err := c.runStage(ctx, s)
				c.mu.Lock()
				defer c.mu.Unlock()
				c.endStage(ctx, s, state, err)
				c.changed.Signal()
			}()
		}
	}
}

// maxEmptyLanes bounds how many lanes with no task to run may write their records at once. Each holds a run open.
const maxEmptyLanes = 8

// startLane runs the lane of which s is the host, and then ends its stages. It needs c.mu.
func (c *Coordinator) startLane(ctx context.Context, s *stage) {
	l, f := s.lane, c.flow
	for m := range s.withGuests() {
		m.phase = active
	}
	if l.empty {
		f.emptyLanes++
	}
	go func() {
		var err error
		state := record.Cancelled
		if !l.idle() && (ctx.Err() == nil || !c.isPipeline()) {
			state, err = c.runStage(ctx, s)
		}
		l.close(state == record.Pending)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.halted = f.halted || ctx.Err() != nil
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, m := range l.members {
			state, err := l.stateOf(m, state, err)
			c.endStage(ctx, m.stage, state, err)
			m.watched = nil // there may be hundreds
		}
		if l.empty {
			f.emptyLanes--
		}
		c.changed.Signal()
	}()
}

// runStage returns how the stage ended, and why if that was not its tasks' doing.
func (c *Coordinator) runStage(ctx context.Context, s *stage) (record.State, error) {
	if c.isPipeline() {
		ctx = zerolog.Ctx(ctx).With().Str("stage", s.Name).Logger().WithContext(ctx)
		defer timing.Begin(ctx, s.Name).Stop()
	}
	tasks, err := c.listStage(ctx, s)
	if errors.Is(err, executor.ErrCancelled) {
		return record.Cancelled, nil
	}
	if err == nil && c.isPipeline() {
		err = c.leadStage(ctx, s)
	}
	if err != nil {
		return record.Failed, err
	}

	tasksCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := func(err error) { cancel(causeFor(s.lead, err)) }
	var watcher Watcher
	if s.lane != nil {
		watcher = s.lane.watch(ctx, stop)
	} else {
		watcher = s.Watch(ctx, s.lead.View(), stop)
	}
	leftJobs, errs := c.runTasks(tasksCtx, s, tasks, watcher, stop)
	cancelled, err := firstFault(errs...)
	if s.lane != nil {
		s.lane.awaitFiles(tasksCtx)
	}
	if !c.isPipeline() { // its lead, which the answers need, is about to be given up
		if c.stopServing(); c.flow != nil && !record.Leaving(ctx) {
			c.flow.savePast()
		}
	}
	switch {
	case record.Leaving(ctx), s.lead.Replaced():
		return record.Pending, s.lead.Leave()
	case leftJobs && err != nil:
		if _ = s.lead.Leave(); c.isPipeline() { // the first error says more
			zerolog.Ctx(ctx).Warn().Msgf("the stage %s cannot be led any further, and its jobs go on: %v", s.Name, err)
		}
		return record.Pending, record.LeaveFor(err)
	}
	if closeErr := c.end(ctx, s.lead, err); err == nil {
		err = closeErr
	}
	counts, complete := s.lead.Counts()
	outcome := Outcome{Run: s.lead.Run, Err: err, Cut: cancelled && !complete}
	c.mu.Lock()
	if outcome.Steered = s.steered; c.steering.Of(s.Name).Timeout == nil {
		outcome.Timeout = s.Config.Timeout
	}
	c.mu.Unlock()
	watcher.Ended(outcome)

	unfinished := cancelled || counts.Done()+counts.Failed < counts.Total()
	switch {
	case err != nil, counts.Failed > 0 && (!s.AllowFailures || unfinished):
		return record.Failed, err
	case unfinished:
		return record.Cancelled, nil
	}
	return record.Succeeded, nil
}

// list returns nil for the stored list. A pipeline's stage may take long to
// list, or block on a named pipe, so that is left behind when ctx ends.
func (s *stage) list(ctx context.Context) (Tasks, error) {
	switch {
	case s.List == nil || s.only != nil:
		return nil, nil
	case s.Name == "": // a plain run, whose input is open already
		return s.List()
	}
	var tasks Tasks
	listed := make(chan error, 1)
	go func() {
		var err error
		tasks, err = s.List()
		listed <- err
	}()
	select {
	case err := <-listed:
		return tasks, err
	case <-ctx.Done():
		return nil, record.Cancellation(context.Cause(ctx))
	}
}

// nameInputs follows list, and comes before the lead gets the first task.
func (s *stage) nameInputs(lead *record.Lead) {
	if s.Names != nil {
		lead.InputNames = s.Names()
	}
}

// runTasks gives the tasks to an engine, and their results to the watcher. It
// returns whether jobs were left running, and the errors of each part, the one
// that says most first.
func (c *Coordinator) runTasks(ctx context.Context, s *stage, tasks Tasks, watcher Watcher, stop func(error)) (leftJobs bool, errs []error) {
	s.lead.OneList = true
	s.nameInputs(s.lead)
	sharing := runner.Sharing{Machine: c.machine, Reserve: s.Warm}
	if s.lane != nil {
		// With no task to run, not even the set-up lines are.
		if runs, err := s.lane.begin(); err != nil {
			return hasSubmitted(s.lead), []error{err, watcher.Flush()}
		} else if !runs {
			return false, []error{watcher.Flush(), cancelJobs(ctx, s.lead)}
		}
		// Room that it reserved could be lacking to the stages that it waits for.
		sharing = runner.Sharing{Machine: c.machine, Rank: s.index + 1, Pooled: s.Pooled}
	}
	if c.lead.Job != "" && c.leadJobs.Hold {
		sharing.Hold = runner.SignalLag
	}
	e, err := c.openEngine(ctx, s, sharing)
	if err != nil {
		return errors.Is(s.lead.Trouble(err), record.ErrLeaving) && ctx.Err() == nil, []error{err, watcher.Flush()}
	}
	var w *window
	if s.ReadsStream() {
		var done func()
		w, done = c.openWindow(ctx, s, watcher)
		watcher = w
		defer done()
	}
	results := e.Resume(ctx)
	if tasks != nil {
		results = e.Stream(ctx, s.withBlocks(ctx, tasks, w))
	} else if s.lane != nil {
		results = e.Feed(ctx, s.lane.feed(s.lane.window(e.Config), stop), s.lane.ended)
	}
	var watchErr, runErr error
	jobsGoOn := sync.OnceValue(func() bool { return s.lead.Replaced() || hasSubmitted(s.lead) })
	for result, err := range results {
		switch {
		case err != nil:
			runErr = err
		case record.Leaving(ctx) && watchErr == nil, errors.Is(result.Err, record.ErrLeaving) && jobsGoOn():
			// The next coordinator has the true result.
		case s.only != nil && !s.only.Has(result.Number) && !s.lead.Retried(result.Number): // the watcher has had it
		default:
			if err := watcher.Result(result); err != nil && watchErr == nil {
				watchErr = err
				stop(err)
			}
		}
	}
	c.mu.Lock()
	for m := range s.withGuests() {
		m.engine = nil
	}
	c.mu.Unlock()
	errs = []error{watchErr, runErr, watcher.Flush(), e.Close(), s.finishBlocks(ctx)}
	return record.Leaving(e.Context) && len(s.lead.Submissions()) > 0, errs
}

// openEngine may take long, as it runs the set-up lines, so requests do not wait for it.
func (c *Coordinator) openEngine(ctx context.Context, s *stage, sharing runner.Sharing) (*engine.Engine, error) {
	c.mu.Lock()
	first, err := s.controls(c.steering)
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	e, err := engine.New(ctx, first, s.lead, sharing, s.strategy.Open)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s.watched, e.Limit = e, s.Limit
	for m := range s.withGuests() {
		m.engine = e
	}
	if now, err := s.controls(c.steering); err == nil && !reflect.DeepEqual(now, first) { // a request has checked them
		e.Adjust(now)
	}
	return e, nil
}

// controls returns how the stage's tasks are run under a steering, or a usage error if that cannot work.
func (s *stage) controls(steering record.Steering) (runner.Controls, error) {
	settings := steering.Of(s.Name)
	cfg, err := s.strategy.Check(settings.Apply(s.Config))
	return runner.Controls{Config: cfg, Resized: settings.Resources, MindMemory: s.Config.Jobs == 0, Paused: steering.Paused}, err
}

// prepare readies the run that holds the stage's tasks, once its lead is taken.
func (s *stage) prepare(ctx context.Context) error {
	if s.lead.KeepFailures = s.keepFailures; !s.keepFailures {
		if err := forgetCancels(s.lead); err != nil {
			return err
		}
	}
	if s.strategy.Cluster != nil {
		return nil
	}
	return cancelJobs(ctx, s.lead) // which its strategy cannot adopt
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

// endStage needs c.mu.
func (c *Coordinator) endStage(ctx context.Context, s *stage, state record.State, err error) {
	s.phase, s.saved.State = ended, state
	switch {
	case !c.isPipeline():
		c.fault = err
	case !record.Leaving(ctx):
		c.saveEnd(s, err)
	}
}
