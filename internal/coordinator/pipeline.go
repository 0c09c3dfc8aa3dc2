package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A pipeline is a run with no tasks of its own. Each stage has a run below it.

// beginPipeline records the stages as pending, each with the run that it last had.
// retried holds the stages in which a retry at rest has queued tasks.
func (c *Coordinator) beginPipeline(retried map[string]record.TaskSet) error {
	if err := c.beginExecutions(); err != nil {
		return err
	}
	if c.spec.Run == nil {
		if err := c.lead.SavePipeline(c.spec.Pipeline); err != nil {
			return err
		}
	}
	if c.flow == nil {
		if c.orderStages(); c.spec.Mode != TakeOver {
			c.warnOfSetups()
		}
	}
	asked := map[*stage]bool{}
	for name := range retried {
		if s := c.stageNamed(name); s != nil {
			c.addDownstream(asked, s)
		}
	}
	for _, earlier := range c.run.Stages() {
		s := c.stageNamed(earlier.Name)
		if s == nil {
			continue
		}
		if s.saved.Dir, s.saved.Shared, s.saved.Tasks = earlier.Dir, earlier.Shared, earlier.Tasks; c.flow != nil {
			continue
		}
		if (c.spec.Retry != nil && !asked[s] && earlier.State != record.Succeeded) || (c.spec.Mode == TakeOver && earlier.Unasked) {
			if s.phase, s.saved, s.saved.Unasked = ended, earlier, true; earlier.State == record.Pending || earlier.State == record.Running {
				s.saved.State = record.Cancelled
			}
		}
	}
	c.machine = runner.NewMachine()
	c.lead.Complete()
	if err := c.lead.Flush(); err != nil {
		return err
	}
	c.saveStages()
	return c.fault
}

// orderStages is for stages that wait for each other whole.
func (c *Coordinator) orderStages() {
	if earlier, err := c.run.Status(); err == nil { // only the estimate of the time left depends on it
		c.before = earlier.Counts().Succeeded
	}
	for _, s := range c.stages {
		for _, name := range slices.Sorted(slices.Values(s.Needs)) {
			s.needs = append(s.needs, c.stageNamed(name))
		}
	}
}

// addDownstream adds a stage to a set, with all that follow from it.
func (c *Coordinator) addDownstream(set map[*stage]bool, s *stage) {
	set[s] = true
	for _, later := range c.stages {
		if !set[later] && slices.Contains(later.needs, s) {
			c.addDownstream(set, later)
		}
	}
}

// stageNamed returns nil if there is no such stage.
func (c *Coordinator) stageNamed(name string) *stage {
	if i := slices.IndexFunc(c.stages, func(s *stage) bool { return s.Name == name }); i >= 0 {
		return c.stages[i]
	}
	return nil
}

// saveStages needs c.mu.
func (c *Coordinator) saveStages() {
	if err := c.lead.Check(); err != nil { // the list is its successor's now
		c.noteFault(err)
		return
	}
	saved := make([]record.Stage, len(c.stages))
	for i, s := range c.stages {
		saved[i] = s.saved
	}
	c.noteFault(c.lead.SaveStages(saved))
}

func (c *Coordinator) noteFault(err error) {
	if c.fault == nil {
		c.fault = err
	}
}

// leadStage takes the lead of the stage's run, which is a new one if its latest no longer counts.
func (c *Coordinator) leadStage(ctx context.Context, s *stage) error {
	c.mu.Lock()
	before := s.saved.Dir
	c.mu.Unlock()
	var execution record.Execution
	var name, dir string
	if s.lane != nil {
		name, dir = s.lane.name, s.lane.dir
	} else {
		execution = c.nextExecution(s)
		name, dir = s.Name, execution.Dir
	}
	run, err := c.lead.StageRun(name, dir)
	if err != nil {
		return err
	}
	if before != dir && s.lane == nil {
		if err := endStageRuns(ctx, c.run, func(old *record.Run) bool { return old.Name == run.Name && old.Path != run.Path }); err != nil {
			return err
		}
	}
	lead, err := leadOfStage(ctx, run)
	if err != nil {
		return err
	}
	lead.Under(c.lead)
	lead.Discarded, lead.Casual = c.lead.Discarded, c.lead.Casual
	if s.lane != nil {
		c.flow.mu.Lock()
		s.lane.lead = lead
		c.flow.mu.Unlock()
	}
	c.mu.Lock()
	for m := range s.withGuests() {
		shared := s.lane != nil && len(s.lane.members) > 1
		if m.saved.Dir != dir || !m.saved.Shared || !shared { // or they stand until its tasks are listed anew
			m.saved.Tasks = nil
		}
		m.lead, m.saved.State, m.saved.Dir, m.saved.Shared = lead, record.Running, dir, shared
	}
	c.saveStages()
	c.mu.Unlock()
	if err = c.prepareStage(ctx, s, execution); err != nil {
		_ = lead.Leave() // the first error says more
	}
	return err
}

// prepareStage readies the run of a stage whose lead has been taken.
func (c *Coordinator) prepareStage(ctx context.Context, s *stage, execution record.Execution) error {
	if s.lane == nil {
		if err := errors.Join(c.saveExecution(s, execution, s.lead), c.inheritDrops(s.lead)); err != nil {
			return err
		}
	}
	if err := s.lead.SaveCommand(*s.Command); err != nil {
		return err
	}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	s.lead.Forget(execution.Retired)
	return nil
}

// inheritDrops keeps tasks dropped when their stage starts afresh in a new run.
func (c *Coordinator) inheritDrops(lead *record.Lead) error {
	if lead.Past.Complete() {
		return nil
	}
	earlier := c.run.RunsOfStage(string(lead.Name))
	slices.SortFunc(earlier, func(a, b *record.Run) int { return cmp.Compare(b.Created, a.Created) })
	for _, run := range earlier {
		switch status, err := run.Status(); {
		case err != nil:
			return err
		case run.Path == lead.Path:
		case len(status.Marks().Dropped) > 0:
			return lead.InheritDrops(run)
		case status.Complete():
			return nil
		}
	}
	return nil
}

// saveEnd records how a stage ended. It needs c.mu.
func (c *Coordinator) saveEnd(s *stage, err error) {
	if s.lead != nil && s.lane == nil {
		c.endExecution(s)
	} else if s.saved.State != record.Cancelled && !s.left() && s.lane == nil {
		s.saved.Dir = "" // what it did before is no longer the pipeline's result
	}
	if errors.Is(err, record.ErrLeaving) { // which is not how the stage ends
		c.noteFault(fmt.Errorf("stage %s: %w", s.Name, err))
	} else if err != nil {
		s.saved.Error = err.Error()
		if !errors.Is(err, usage.Err) { // which is a fault in its inputs, known only now
			c.noteFault(fmt.Errorf("stage %s: %w", s.Name, err))
		}
	}
	if s.lane == nil || s.lead != nil { // hundreds of stages may have nothing to do, and are saved at the end
		c.saveStages()
	}
}

// endPipeline records the end of a pipeline, and gives up its lead.
func (c *Coordinator) endPipeline(ctx context.Context) {
	// Stages that were not reached may have jobs from before.
	if c.lead.Check() == nil {
		c.noteFault(endStageRuns(context.WithoutCancel(ctx), c.run, anyRun))
	}
	if c.flow != nil {
		c.flow.savePast()
		c.mu.Lock()
		c.saveStages()
		c.mu.Unlock()
	}
	c.noteFault(c.end(ctx, c.lead, c.fault))
}
