package coordinator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
)

// This file decides which earlier successes count for a stage that declares no
// files: those of its latest run, whose tasks have stayed on the list, for as
// long as the stages that it needs have neither run a task nor lost one.

// A GoneError is an error of Stage.List for inputs that do not exist.
type GoneError struct{ Err error }

func (e GoneError) Error() string { return e.Err.Error() }
func (e GoneError) Unwrap() error { return e.Err }

// since returns the number of the coordinator that was given the pipeline's file.
func (c *Coordinator) since() int {
	if c.spec.Mode == Anew {
		return c.lead.Number
	}
	return c.spec.Wishes.Since
}

// mustRedo reports whether --redo has named the stage, and it has not begun since.
func (c *Coordinator) mustRedo(s *stage) bool {
	e := s.execution
	return e != nil && e.Since != c.since() && slices.Contains(c.spec.Wishes.Redo, record.Text(s.Name))
}

// beginExecutions brings the record of the stages' latest runs up to date. Call it
// while the pipeline's last file and list of stages are still on record.
func (c *Coordinator) beginExecutions() error {
	if c.lead.Number == 1 {
		return nil
	}
	all, err := c.run.Executions()
	if err != nil {
		return err
	}
	hasNew := false
	if c.flow == nil {
		dirs := map[string]string{}
		for _, s := range c.run.Stages() {
			dirs[s.Name] = s.Dir
		}
		for _, s := range c.stages {
			dir, known := dirs[s.Name]
			if s.execution = all[s.Name]; s.execution == nil {
				err = c.adoptExecution(s, dir)
			} else {
				err = c.reviewLeft(s)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if s.execution != nil {
				all[s.Name] = s.execution
			}
			hasNew = hasNew || (!known && s.execution == nil)
		}
	}
	for name, e := range all {
		// Other tasks may now overwrite its files: those of a graph, or of a stage that has taken its place.
		if c.flow != nil || (hasNew && c.spec.Wishes.Until == "" && c.stageNamed(name) == nil) {
			e.Basis = ""
		}
	}
	if len(all) == 0 {
		return nil
	}
	return c.lead.SaveExecutions(all)
}

// reviewLeft looks at the list of a stage whose coordinator did not see it end.
func (c *Coordinator) reviewLeft(s *stage) error {
	if s.execution.Lead == 0 {
		return nil
	}
	_, status, err := c.latestRun(s.execution)
	if err == nil {
		s.execution.Review(status, s.Globs)
	}
	return err
}

// adoptExecution takes a stage as it stands, if an older jobfan has run it. dir may be empty.
func (c *Coordinator) adoptExecution(s *stage, dir string) error {
	if dir == "" {
		runs := c.run.RunsOfStage(s.Name)
		if len(runs) == 0 {
			return nil
		}
		dir = slices.MaxFunc(runs, func(a, b *record.Run) int { return cmp.Compare(a.Created, b.Created) }).Dir()
	}
	e := &record.Execution{Dir: dir, Basis: dir}
	_, status, err := c.latestRun(e)
	if err != nil {
		return err
	}
	if status.Complete() {
		e.Retired, e.Fixed = status.Unlisted(), s.Globs
	}
	if text, err := c.run.Pipeline(); err == nil && bytes.Equal(text, c.spec.Pipeline) {
		e.Definition = s.Definition
	}
	s.execution = e
	return nil
}

func (c *Coordinator) latestRun(e *record.Execution) (*record.Run, *record.Status, error) {
	run, err := c.run.OpenStage(record.Stage{Dir: e.Dir})
	if err != nil {
		return nil, nil, err
	}
	status, err := run.Status()
	return run, status, err
}

// basis returns text that changes whenever the stage must start afresh. It needs c.mu.
func (s *stage) basis() string {
	var versions []string
	for _, need := range s.needs {
		versions = append(versions, need.version)
	}
	return strings.Join(versions, "\n")
}

// standing returns a copy of the stage's latest execution, and whether that still counts.
func (c *Coordinator) standing(s *stage) (e record.Execution, counts bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	basis := record.StageDir(s.Name, s.basis())
	if last := s.execution; last != nil && last.Basis == basis && !c.mustRedo(s) {
		return *last, true
	}
	return record.Execution{Basis: basis}, false
}

// nextExecution returns the stage's latest execution if that counts, and else one in a directory not used before.
func (c *Coordinator) nextExecution(s *stage) record.Execution {
	e, counts := c.standing(s)
	if counts {
		return e
	}
	e.Dir = e.Basis
	for c.run.HasStageDir(e.Dir) {
		e.Dir = record.StageDir(s.Name, e.Dir)
	}
	return e
}

// saveExecution records e as the stage's latest, before any of its tasks runs and before its command is replaced.
func (c *Coordinator) saveExecution(s *stage, e record.Execution, lead *record.Lead) error {
	if last, err := lead.Command(); err == nil && last.Saved() { // without it, no change is known
		e.Reworded = e.Reworded || !slices.Equal(last.Words, s.Command.Words)
		e.Setups = e.OtherSetups(lead.Past.Status, setupOf(last), setupOf(*s.Command))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Later stages may delete what a glob has matched. So only a new command's first list retires tasks, and not that of a resume.
	e.Fixed = s.inputsGone || (e.Fixed && e.Since == c.since())
	e.Definition, e.Since, e.Lead = s.Definition, c.since(), lead.Number
	s.execution = &e
	return c.lead.SaveExecution(s.Name, s.execution)
}

// endExecution gives a stage that has run its version. It needs c.mu.
func (c *Coordinator) endExecution(s *stage) {
	s.version = fmt.Sprint(s.saved.Dir, " ", s.lead.Attempts())
	e := s.execution
	if e == nil {
		return
	}
	if e.Review(s.lead.Status(), s.Globs); e.Losses > 0 {
		s.version += fmt.Sprint(" ", e.Losses)
	}
	if c.lead.Check() == nil {
		c.noteFault(c.lead.SaveExecution(s.Name, s.execution))
	}
}

// listStage is s.list, but gives the stored list for a finished stage whose inputs have been cleared away.
func (c *Coordinator) listStage(ctx context.Context, s *stage) (Tasks, error) {
	tasks, err := s.list(ctx)
	if _, gone := errors.AsType[GoneError](err); !gone || !c.hasFinished(s) {
		return tasks, err
	}
	s.warnf("the stage %s had finished, so it stands though its inputs are gone: %v", s.Name, err)
	c.mu.Lock()
	defer c.mu.Unlock()
	s.inputsGone, s.keepFailures = true, true
	return nil, nil
}

func (s *stage) warnf(format string, args ...any) {
	if s.Warn != nil {
		s.Warn(fmt.Sprintf(format, args...))
	}
}

// hasFinished reports whether the stage, as it is written now, has succeeded before, and that still counts.
func (c *Coordinator) hasFinished(s *stage) bool {
	e, counts := c.standing(s)
	if !counts || e.Definition != s.Definition {
		return false
	}
	run, status, err := c.latestRun(&e)
	if err != nil || !status.Complete() {
		return false
	}
	last, err := run.Command()
	tasks := status.Counts()
	return err == nil && slices.Equal(last.Words, s.Command.Words) &&
		tasks.Done()+tasks.Failed == tasks.Total() && (tasks.Failed == 0 || s.AllowFailures)
}
