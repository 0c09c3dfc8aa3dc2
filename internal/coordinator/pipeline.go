package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A pipeline is a run with no tasks of its own. Each stage has a run below it.

// beginPipeline records the stages as pending, each with the run that it last had.
func (c *Coordinator) beginPipeline() error {
	if c.spec.Run == nil {
		if err := c.lead.SavePipeline(c.spec.Pipeline); err != nil {
			return err
		}
	}
	if earlier, err := c.run.Status(); err == nil { // only the estimate of the time left depends on it
		c.before = earlier.Counts().Succeeded
	}
	for _, earlier := range c.run.Stages() {
		if s := c.stageNamed(earlier.Name); s != nil {
			s.saved.Dir = earlier.Dir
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

// stageNamed returns nil if there is no such stage.
func (c *Coordinator) stageNamed(name string) *stage {
	if i := slices.IndexFunc(c.stages, func(s *stage) bool { return s.Name == name }); i >= 0 {
		return c.stages[i]
	}
	return nil
}

// needsOf returns the stages that s needs, in the order of their names.
func (c *Coordinator) needsOf(s *stage) (needs []*stage) {
	for _, name := range slices.Sorted(slices.Values(s.Needs)) {
		needs = append(needs, c.stageNamed(name))
	}
	return needs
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

// leadStage takes the lead of the stage's run, which is a new one if a task of
// a stage that it needs has run since its last.
func (c *Coordinator) leadStage(ctx context.Context, s *stage) error {
	c.mu.Lock()
	var basis []string
	for _, need := range c.needsOf(s) {
		basis = append(basis, need.mark)
	}
	before := s.saved.Dir
	c.mu.Unlock()
	run, dir, err := c.lead.StageRun(s.Name, strings.Join(basis, "\n"))
	if err != nil {
		return err
	}
	if before != dir {
		if err := endStageRuns(ctx, c.run, func(old *record.Run) bool { return old.Name == run.Name && old.Path != run.Path }); err != nil {
			return err
		}
	}
	lead, err := leadOfStage(ctx, run)
	if err != nil {
		return err
	}
	c.mu.Lock()
	s.lead, s.saved.State, s.saved.Dir = lead, record.Running, dir
	c.saveStages()
	c.mu.Unlock()
	if err = lead.SaveCommand(*s.Command); err == nil {
		err = s.prepare(ctx)
	}
	if err != nil {
		_ = lead.Leave() // the first error says more
	}
	return err
}

// saveEnd records how a stage ended. It needs c.mu.
func (c *Coordinator) saveEnd(s *stage, err error) {
	if s.lead != nil {
		s.mark = fmt.Sprint(s.saved.Dir, " ", s.lead.Attempts())
	} else if s.saved.State != record.Cancelled {
		s.saved.Dir = "" // what it did before is no longer the pipeline's result
	}
	if err != nil {
		s.saved.Error = err.Error()
		if !errors.Is(err, usage.Err) { // which is a fault in its inputs, known only now
			c.noteFault(fmt.Errorf("stage %s: %w", s.Name, err))
		}
	}
	c.saveStages()
}

// endPipeline records the end of a pipeline, and gives up its lead.
func (c *Coordinator) endPipeline(ctx context.Context) {
	// Stages that were not reached may have jobs from before.
	if c.lead.Check() == nil {
		c.noteFault(endStageRuns(context.WithoutCancel(ctx), c.run, anyRun))
	}
	c.noteFault(c.end(ctx, c.lead, c.fault))
}
