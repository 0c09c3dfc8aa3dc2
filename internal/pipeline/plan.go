package pipeline

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/gang/supervisor"
	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file turns a stage of version 2 into one of a graph.

func (s *Stage) makePlan(file *File) error {
	if err := s.fillSetup(); err != nil {
		return err
	}
	wrap, err := s.fitGang()
	if err != nil {
		return err
	}
	spec := s.spec()
	spec.Reads, spec.Writes, spec.Gather = s.reads, s.writes, s.gather
	switch {
	case s.gather && len(spec.GroupBy) > 0:
		return usage.Errorf("gather makes one task of all inputs, and group-by one of each group: keep one")
	case s.gather && s.from == "" && len(spec.Sources) == 0:
		return usage.Errorf("there are no inputs to gather: add from, table, glob or inputs")
	case s.scatter && s.from == "":
		return usage.Errorf("scatter makes an input of each file that another stage writes: name that stage with from")
	case s.scatter && len(file.stage(s.from).writes) == 0:
		return usage.Errorf("scatter makes an input of each file that %s writes: give that stage writes", s.from)
	case s.temporary && len(s.writes) == 0:
		return usage.Errorf("temporary is about the files that a stage writes: add writes")
	case s.scatter && file.stage(s.from).temporary && slices.ContainsFunc(file.stage(s.from).writes, isDir):
		return usage.Errorf("once a temporary directory of %s is deleted, its files cannot be listed: have it write a pattern, such as parts/{sample}/*", s.from)
	}
	s.plan = PlanOf(spec, s.Config)
	s.plan.Name, s.plan.Where, s.plan.Needs, s.plan.From = s.Name, fmt.Sprintf("%s:%d", file.Name, s.Line), s.Needs, s.from
	s.plan.Scatter, s.plan.Temporary, s.plan.AllowFailures, s.plan.Globs, s.plan.Wrap = s.scatter, s.temporary, s.AllowFailures, s.globs, wrap
	return nil
}

func isDir(w input.Output) bool { return strings.HasSuffix(w.Path, "/") }

// PlanOf returns the plan of tasks that declare files, as a stage with no name.
func PlanOf(spec input.Spec, cfg executor.Config) *graph.Stage {
	spec.Admit = graph.CheckSize
	return &graph.Stage{Spec: spec, Admit: func(own map[string]string) error { return engine.CheckResources(cfg, own) }}
}

// fillSetup puts the parameters into the set-up lines, as data.
func (s *Stage) fillSetup() error {
	for i, line := range s.Config.Setup {
		spec := input.Spec{Command: []string{line}, Shell: true, Params: s.what.Spec.Params}
		if spec.Fill(line) == line {
			continue
		}
		form, err := spec.Form()
		if err != nil {
			return err
		}
		task, _, err := form.Task([]input.Row{{}})
		if err != nil {
			return err
		}
		s.Config.Setup[i] = input.CommandLine(task.Args)
	}
	return nil
}

// fitGang makes each task of a stage with roles a gang. It returns nil for any other stage.
func (s *Stage) fitGang() (wrap func([]string) []string, err error) {
	if len(s.gang.Roles) == 0 && !slices.ContainsFunc(strings.Fields(GangGroup.Names), s.Sets) {
		return nil, nil
	}
	gang, err := s.gang.Settle()
	switch {
	case err != nil:
		return nil, err
	case s.what.Spec.Warm || s.Sets("pack") || s.Sets("use-allocation"):
		return nil, usage.Errorf("a gang has a job and processes of its own: leave out warm, pack and use-allocation")
	case slices.ContainsFunc(slices.Collect(maps.Values(s.Config.Resources)), input.HasPlaceholder):
		return nil, usage.Errorf("the gangs of a stage are all of one size, so job-resources cannot depend on the input")
	}
	strategy := engine.StrategyOf(s.Config)
	if strategy.Cluster != nil { // its other names would pack the gang
		s.Config.Strategy, s.Config.Pack, s.Config.UseAllocation = strategy.Name, 0, false
	}
	s.Config.Resources, err = supervisor.Resources(gang, s.Config.Resources, strategy.Cluster != nil)
	return gang.Wrap, err
}

// DefaultName returns the name of the runs of a file of version 2: its path, in one spelling.
func DefaultName(path string) string {
	abs, absErr := filepath.Abs(path)
	workDir, err := record.WorkDir()
	if dir, linkErr := filepath.EvalSymlinks(filepath.Dir(abs)); absErr == nil && err == nil && linkErr == nil {
		if rel, err := filepath.Rel(workDir, filepath.Join(dir, filepath.Base(abs))); err == nil {
			return rel
		}
	}
	return filepath.Clean(path)
}
