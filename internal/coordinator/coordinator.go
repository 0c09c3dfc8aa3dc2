package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// ErrTasksFailed says that jobfan did its part, and not every task succeeded.
var ErrTasksFailed = errors.New("not every task succeeded")

// A Coordinator leads one run.
type Coordinator struct {
	spec Spec
	run  *record.Run
	lead *record.Lead
	// tempRoot was made for a run that is not kept.
	tempRoot string
	// before is how many tasks had succeeded when the lead was taken.
	before  int
	machine *runner.Machine
	// flow is set if the tasks declare files.
	flow *flow
	watchdogState

	// leadJobs are those to submit, or those that this process runs in.
	leadJobs record.LeadJobs
	// stopQueueing ends the tries to queue a successor in one of them.
	stopQueueing func()
	// program is the context of the tasks of a Go program, which keeps the lead after that has ended.
	program context.Context
	// stopServing answers the request that is under way, and no more.
	stopServing func()
	// requests lets one request at a time be applied. It is taken before mu.
	requests sync.Mutex

	mu sync.Mutex
	// changed says that a stage has ended, or is to start again.
	changed  sync.Cond
	stages   []*stage
	steering record.Steering
	// fault is the first reason for which jobfan could not do its part.
	fault               error
	succeeded, detached bool
}

// Open takes the lead of a run, and saves what a later coordinator needs. The
// error is a *record.LedError if another is at work.
func Open(ctx context.Context, spec Spec) (*Coordinator, error) {
	if err := spec.settle(); err != nil {
		return nil, err
	}
	c := newCoordinator(spec)
	c.beginWatchdog(ctx)
	if err := c.planLeadJobs(ctx); err != nil {
		_ = c.Close()
		return nil, err
	}
	if err := c.takeLead(ctx); err != nil {
		_ = c.Close()
		return nil, err
	}
	if err := c.begin(ctx); err != nil {
		_ = c.lead.Restore() // the first error says more
		_ = c.Close()
		return nil, err
	}
	c.opened.Store(true)
	return c, nil
}

func newCoordinator(spec Spec) *Coordinator {
	c := &Coordinator{spec: spec, run: spec.Run, stopQueueing: func() {}}
	c.changed.L = &c.mu
	for _, s := range spec.Stages {
		c.stages = append(c.stages, &stage{
			Stage: s, strategy: engine.StrategyOf(s.Config), keepFailures: spec.Mode == TakeOver || spec.Retry != nil,
			saved: record.Stage{Name: s.Name, Needs: s.Needs, State: record.Pending},
		})
	}
	return c
}

// ErrNotNeeded says that a successor has nothing to do: the run has ended, or is no longer led from its jobs.
var ErrNotNeeded = errors.New("the run needs no successor")

// begin checks that the spec suits the run, and records it.
func (c *Coordinator) begin(ctx context.Context) error {
	lead := c.lead
	lead.Discarded, lead.Casual = c.spec.Target.Discard, lead.Name == ""
	switch past := lead.Past; {
	case c.spec.Mode == TakeOver && (past.Ended() || (c.spec.JobName != "" && c.spec.JobName != past.LeadJobs().Name)):
		return ErrNotNeeded
	case c.isPipeline() && past.Counts().Total() > 0, !c.isPipeline() && len(lead.Stages()) > 0:
		return usage.Errorf("a run and a pipeline cannot share the name %q: choose another, or add --force", lead.Name)
	case !c.isPipeline() && c.stages[0].List == nil && c.stages[0].Plan == nil && !past.Complete():
		return Incomplete(c.run)
	}
	if err := c.checkStoredBlocks(ctx); err != nil {
		return err
	}
	if !c.isPipeline() {
		lead.Resize = c.spec.Given.Resources
	}
	if err := c.storeSnapshot(ctx); err != nil {
		return err
	}
	if err := c.beginGraph(ctx); err != nil {
		return err
	}
	if c.spec.Command != nil {
		if c.spec.Command.Wishes = c.spec.Wishes; c.spec.Mode == Anew {
			c.spec.Command.Wishes.Since = lead.Number
		}
		if p := c.spec.Command.Parallel; p != nil && len(p.Options) > 0 { // an older jobfan would go on without its log
			if err := lead.MarkFormat2(); err != nil {
				return err
			}
		}
		if err := lead.SaveCommand(*c.spec.Command); err != nil {
			return err
		}
	}
	if err := errors.Join(c.beginSteering(), c.beginLeadJobs(ctx)); err != nil {
		return err
	}
	var retried Reply
	if c.spec.Retry != nil {
		var err error
		if retried, err = changeResting(ctx, lead, *c.spec.Retry); err != nil {
			return err
		}
	}
	if c.isPipeline() {
		return c.beginPipeline(retried.Tasks)
	}
	if c.stages[0].lead = lead; c.flow == nil {
		c.before = lead.Past.Counts().Succeeded
	} else {
		c.flow.lanes[0].lead = lead
	}
	return c.stages[0].prepare(ctx)
}

func (c *Coordinator) storeSnapshot(ctx context.Context) error {
	code := c.spec.Target.Snapshot
	if code == nil {
		return nil
	}
	if err := code.Store(ctx, c.run.Path); err != nil {
		return err
	}
	saved := code.Saved()
	if c.spec.Command != nil {
		c.spec.Command.Snapshot = saved
	}
	for _, s := range c.stages {
		s.Definition += saved.Hash
	}
	return nil
}

// beginGraph plans a run whose tasks declare files, as given or as stored.
func (c *Coordinator) beginGraph(ctx context.Context) (err error) {
	if s := c.stages[0]; !c.isPipeline() && s.List == nil && s.Plan == nil && c.lead.HasFormat2() && !c.run.LedByProgram() {
		if s.Plan, err = storedPlan(c.lead); err != nil {
			return err
		}
		c.spec.Stages = []Stage{s.Stage}
	}
	if !c.spec.hasGraph() {
		return nil
	}
	return c.beginFlow(ctx)
}

// Incomplete is the error for going on from a stored list whose end is missing.
func Incomplete(run *record.Run) error {
	cure := "run its command again; with --name, that skips what has succeeded"
	if run.Name != "" {
		cure = "run its command again, with --name " + input.CommandLine([]string{string(run.Name)})
	}
	return usage.Errorf("the end of the input of the run %s was never recorded, so some of its tasks are not known: %s", run.ID(), cure)
}

func (c *Coordinator) isPipeline() bool { return c.spec.Pipeline != nil }

// Record returns the run that c leads.
func (c *Coordinator) Record() *record.Run { return c.run }

// SucceededBefore returns how many tasks had succeeded when c took the lead.
func (c *Coordinator) SucceededBefore() int { return c.before }

// Paused reports whether the run starts nothing new. Any goroutine may call it.
func (c *Coordinator) Paused() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.steering.Paused
}

// Counts counts the tasks that are known so far, and says whether that is all of
// them. Any goroutine may call it.
func (c *Coordinator) Counts() (all record.Counts, complete bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	complete = true
	for _, s := range c.stages {
		switch {
		case s.isGuest():
			continue
		case s.lead == nil && s.lane != nil:
			all, complete = all.Plus(s.lane.expected), complete && (s.lane.expected.Total() > 0 || s.phase == ended)
			continue
		case s.lead == nil:
			complete = false
			continue
		}
		counts, whole := s.lead.Counts()
		all, complete = all.Plus(counts), complete && whole
	}
	return all, complete
}

// Working returns the stages that have begun and not ended, with how many of their tasks hold
// a slot. A run that is no pipeline is one stage with no name. Any goroutine may call it.
func (c *Coordinator) Working() (stages []record.StageStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.stages {
		if s.lead == nil || (c.isPipeline() && s.saved.State != record.Running) {
			continue
		}
		working := s.lead.Working()
		if s.saved.Shared {
			working = working.Within(s.saved.Tasks)
		}
		stages = append(stages, record.StageStatus{Stage: record.Stage{Name: s.Name, State: record.Running}, Working: working.Count()})
	}
	return stages
}

// Run runs the stages and gives up the lead. It returns nil if all succeeded,
// and ErrTasksFailed if that was their tasks' doing. The end of ctx cancels the
// run, unless its cause is record.ErrLeaving. After a *LeftError, jobs go on.
func (c *Coordinator) Run(outer context.Context) error {
	ctx, cancel := context.WithCancelCause(outer)
	defer cancel(nil)
	defer context.AfterFunc(c.lead.Context(), func() { cancel(c.causeOfLeadsEnd()) })()
	c.stopServing = c.serve(ctx)
	if c.flow != nil {
		defer c.flow.start(ctx)()
	}
	c.runStages(ctx)
	c.stopServing()
	if c.flow != nil && !record.Leaving(ctx) {
		c.flow.conclude()
	}
	defer c.stopQueueing()
	switch {
	case record.Leaving(ctx):
		return c.leave(record.Leaving(outer), context.Cause(ctx))
	case !c.isPipeline() && errors.Is(c.fault, record.ErrLeaving), c.isPipeline() && c.fault != nil && ctx.Err() == nil && c.mayHaveJobs():
		return c.leave(false, c.fault)
	case c.isPipeline() && c.lead.Replaced():
		return c.leave(false, record.ErrReplaced)
	case c.isPipeline():
		c.endPipeline(ctx)
	}
	if c.fault != nil {
		return c.fault
	}
	if slices.ContainsFunc(c.stages, (*stage).unsuccessful) {
		return ErrTasksFailed
	}
	c.succeeded = true
	return nil
}

// Close frees the disk space that is of no more use. Call it last, once the
// run's output has been read. It returns what went wrong, which does no harm.
func (c *Coordinator) Close() error {
	defer c.stopWatchdog()
	if c.tempRoot != "" {
		defer func() { _ = record.RemoveTree(c.tempRoot) }()
	}
	if c.lead == nil || c.lead.Replaced() {
		return nil
	}
	counts, _ := c.Counts()
	useless := counts.Total() == 0 && !c.detached && len(c.run.Stages()) == 0
	switch {
	case c.lead.Number == 1 && (c.spec.Target.Discard || useless) && len(c.lead.Submissions()) == 0:
		if err := c.run.Remove(); err != nil {
			return fmt.Errorf("cannot remove the run's record: %w", err)
		}
	case c.succeeded && c.spec.KeepOutput > 0 && !c.spec.OnCluster():
		if err := c.run.TrimOutput(c.spec.KeepOutput); err != nil {
			return fmt.Errorf("cannot trim the run's output: %w", err)
		}
	}
	return nil
}
