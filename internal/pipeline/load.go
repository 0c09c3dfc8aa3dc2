package pipeline

import (
	"errors"
	"flag"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/input/snapshot"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

// This file applies a stage's keys as the flags that they are.

// Options are what a caller lays under and over a file.
type Options struct {
	// Defaults apply before a stage's own keys, and Overrides after them. Those that are no key of a stage are passed over.
	Defaults, Overrides []options.Setting
	// StageOverrides apply last, each in the stage of that name.
	StageOverrides map[string][]options.Setting
	Wishes         record.Wishes
	// Warn, unless it is nil, is told of guesses.
	Warn func(string)
	// Notice, likewise, is told what is left out of a job script, for each stage that has it.
	Notice options.Notices
}

// printSwitches are the flags of run that say how a stage's output is printed. That is the caller's business.
const printSwitches = "keep-order tag stream quiet json"

func (s *Stage) table(notice options.Notices) *options.Table {
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fs.SetOutput(notice)
	s.Config.RegisterFlags(fs)
	others := MainNames(fs)
	for name := range strings.FieldsSeq(printSwitches) {
		others = append(others, name)
		fs.Bool(name, false, "")
	}
	s.what.Register(fs)
	RegisterGang(fs, &s.gang)
	return options.New(fs, append(slices.Clone(TaskGroups), GangGroup, options.Group{Names: strings.Join(others, " ")})...)
}

// MainNames returns one spelling of each flag that Config.RegisterFlags has defined.
func MainNames(fs *flag.FlagSet) []string {
	names := []string{"distribution-strategy", "jobs", "job-resources"} // these have several
	fs.VisitAll(func(f *flag.Flag) {
		if !slices.ContainsFunc(names, func(name string) bool { return fs.Lookup(name).Value == f.Value }) {
			names = append(names, f.Name)
		}
	})
	return names
}

// Load returns the checked stages of a pipeline file.
func Load(name string, text []byte, opts Options) (*File, error) {
	var keys []string
	new(Stage).table(nil).VisitAll(func(f *flag.Flag) {
		if len(f.Name) > 1 && f.Name != "shell" {
			keys = append(keys, f.Name)
		}
	})
	file, err := parse(name, text, keys, opts.Wishes.Set)
	if trimmed, changed := yamlfile.TrimSpaces(text); err == nil && changed && file.Version == 1 {
		file, err = parse(name, trimmed, keys, opts.Wishes.Set) // or its commands would not be those that stored runs know
	}
	if err != nil {
		return nil, err
	}
	for _, s := range file.Stages {
		s.globs = map[int][]string{}
		if err := s.apply(file, opts); err != nil {
			return nil, err
		}
		if err := s.check(file); err != nil {
			return nil, yamlfile.Errorf(name, s.Line, "in the stage %s: %v", s.Name, err)
		}
	}
	if file.Version == 1 {
		return file, file.grantWishes(opts.Wishes)
	}
	return file, nil
}

// Writes returns patterns for all that the stages declare to write, as [input.Spec.Shapes] does.
func (f *File) Writes() (shapes []string) {
	for _, s := range f.Stages {
		if s.plan != nil {
			shapes = append(shapes, s.plan.Spec.Shapes()...)
		}
		if dir := s.Config.CheckpointDir; dir != "" {
			shapes = append(shapes, dir)
		}
	}
	return shapes
}

// Freeze points the commands of all stages to the copy of a snapshot.
func (f *File) Freeze(code *snapshot.Snapshot) error {
	if f.Version == 1 && code.HoldsWorkDir() {
		return usage.Errorf("a stage would read the snapshot's copy of what an earlier stage writes, as %s does not say which files those are: "+
			"name only the code, as in --snapshot src, or add version: 2, and writes to its stages", f.Name)
	}
	for _, s := range f.Stages {
		if s.what.Spec.Snapshot = code; s.plan != nil {
			s.plan.Spec.Snapshot = code
		}
	}
	return nil
}

// UsesSnapshot reports whether the tasks of any stage use the copy, after Freeze.
func (f *File) UsesSnapshot() bool {
	return slices.ContainsFunc(f.Stages, func(s *Stage) bool { return s.spec().UsesSnapshot() })
}

// CheckStage returns a usage error unless the value of a flag names a stage.
func (f *File) CheckStage(flag, name string) error {
	if f.stage(name) != nil {
		return nil
	}
	var names []string
	for _, s := range f.Stages {
		names = append(names, s.Name)
	}
	return graph.UnknownStage(flag, name, names)
}

func (f *File) setParams(pairs []record.Text) error {
	for _, pair := range pairs {
		name, value, ok := strings.Cut(string(pair), "=")
		_, known := f.params[name]
		names := slices.Sorted(maps.Keys(f.params))
		switch near := usage.Nearest(name, names); {
		case !ok:
			return usage.Errorf("--set %s: write NAME=VALUE", pair)
		case known:
			f.params[name] = value
		case near != "":
			return usage.Errorf("--set: %s has no parameter %q; did you mean %s?", f.Name, name, near)
		case len(names) > 0:
			return usage.Errorf("--set: %s has no parameter %q; its params are %s", f.Name, name, strings.Join(names, ", "))
		default:
			return usage.Errorf("--set: %s has no parameter %q; give it version: 2, and a default under params", f.Name, name)
		}
	}
	return nil
}

func (s *Stage) apply(file *File, opts Options) error {
	table := s.table(opts.Notice)
	own := func(settings []options.Setting) []options.Setting {
		return slices.DeleteFunc(slices.Clone(settings), func(setting options.Setting) bool { return !table.Has(setting.Name) })
	}
	spec := &s.what.Spec
	spec.Warn, spec.Shell, spec.Params, spec.Container, spec.Dialect = opts.Warn, s.Shell, file.params, string(opts.Wishes.Container), input.Basic
	spec.Reading.InStage = true
	if file.Version > 1 {
		spec.Dialect = input.Strict
	}
	if err := table.Apply(own(opts.Defaults)); err != nil {
		return err
	}
	for _, key := range s.keys {
		if !slices.Contains(templateKeys, strings.ReplaceAll(key.Key, "_", "-")) {
			key.Value = filled(key.Value, spec.Fill)
		}
		if key.Key == inputsKey || key.Key == globKey {
			if err := s.addSources(file.Name, key); err != nil {
				return err
			}
			continue
		}
		if key.Key == "comment" && key.Value.Kind == yamlfile.Null && key.Value.Text == "" {
			return yamlfile.Errorf(file.Name, key.Line, `comment has no value, as # starts a comment in YAML too; write comment: "#"`)
		}
		settings, err := table.FromNode(file.Name, key)
		if err == nil {
			err = table.Apply(settings)
		}
		if err != nil {
			return err
		}
		s.Settings = append(s.Settings, settings...)
	}
	return table.Apply(own(slices.Concat(opts.Overrides, opts.StageOverrides[s.Name])))
}

// templateKeys take parameters as they take inputs: where they can be quoted, and named as the reason for a change.
var templateKeys = []string{"env", "chdir", "container", "setup", "label"}

// filled returns a copy of a value, with fill applied to all text in it.
func filled(n *yamlfile.Node, fill func(string) string) *yamlfile.Node {
	copied := &yamlfile.Node{Kind: n.Kind, Line: n.Line, Text: fill(n.Text)}
	for _, item := range n.Items {
		copied.Items = append(copied.Items, filled(item, fill))
	}
	for _, p := range n.Pairs {
		copied.Pairs = append(copied.Pairs, yamlfile.Pair{Key: p.Key, Line: p.Line, Value: filled(p.Value, fill)})
	}
	return copied
}

// Sets reports whether one of the stage's own keys sets a flag.
func (s *Stage) Sets(name string) bool {
	return slices.ContainsFunc(s.Settings, func(setting options.Setting) bool { return setting.Name == name })
}

// addSources adds the source that a glob or a list is. A list of lists is a source each.
func (s *Stage) addSources(file string, key yamlfile.Pair) error {
	if items := key.Value.Items; key.Key == inputsKey && len(items) > 0 && items[0].Kind == yamlfile.List {
		for _, item := range items {
			if err := s.addSources(file, yamlfile.Pair{Key: key.Key, Line: item.Line, Value: item}); err != nil {
				return err
			}
		}
		return nil
	}
	values, err := texts(file, key)
	if key.Key == globKey {
		s.globs[len(s.what.sources)] = values
		for _, pattern := range values {
			if err := input.CheckGlob(pattern); err != nil {
				return yamlfile.Errorf(file, key.Line, "%v", err)
			}
		}
	}
	s.what.sources = append(s.what.sources, func() input.Source { return input.Words(values...) })
	return err
}

func (s *Stage) check(file *File) error {
	_, err := engine.StrategyOf(s.Config).Check(s.Config)
	if file.Version == 1 {
		return errors.Join(err, s.checkTemplates())
	}
	if err != nil {
		return err
	}
	return s.makePlan(file)
}

// ForCoordinator returns the stage but for its Command, and for what concerns its Watcher.
func (s *Stage) ForCoordinator() coordinator.Stage {
	stage := coordinator.Stage{Name: s.Name, Config: s.Config, Warm: s.what.Spec.Warm, Plan: s.plan, Pooled: !s.Sets("jobs")}
	if s.plan == nil {
		stage.Needs, stage.AllowFailures, stage.List = s.Needs, s.AllowFailures, s.tasks
		stage.Names = func() []string { return s.names }
		stage.Definition, stage.Globs, stage.Warn = s.definition(), len(s.globs) > 0, s.what.Spec.Warn
	}
	return stage
}

func (s *Stage) spec() input.Spec {
	spec := s.what.SpecFor(s.Command, nil, s.Config.Resources)
	spec.Stdin, spec.Relayed = nil, len(s.gang.Roles) > 0
	return spec
}

// checkTemplates finds slips in the command now, though its files may not exist
// yet, and sizes that its lists and ranges already make too large.
func (s *Stage) checkTemplates() error {
	spec := s.spec()
	if err := spec.Reading.Check(spec.Sources); err != nil {
		return err
	}
	spec.Reading = input.Reading{}
	for i, source := range spec.Sources {
		if _, glob := s.globs[i]; glob || source.IsFile() {
			spec.Sources[i] = input.Words("x")
		}
	}
	spec.Warn = nil      // it warns when the stage starts
	if s.Sets("table") { // only its file knows its columns
		spec = input.Spec{Command: []string{"{#}"}, Sources: spec.Sources, PerTask: spec.PerTask, Admit: spec.Admit}
	}
	_, err := spec.Open()
	return err
}

// tasks lists the inputs of a stage that has no plan, as they are now.
func (s *Stage) tasks() (coordinator.Tasks, error) {
	spec := s.spec()
	for i, patterns := range s.globs {
		paths, err := input.Glob(patterns)
		if err != nil {
			return nil, err
		}
		if err := input.CheckMatched(patterns, paths); err != nil {
			return nil, coordinator.GoneError{Err: err}
		}
		spec.Sources[i] = input.Words(paths...)
	}
	spec.Named = func(names []string) { s.names = names }
	tasks, err := spec.Open()
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, coordinator.GoneError{Err: err}
	case err != nil || spec.Warn == nil:
		return tasks, err
	}
	return s.warnOfTwins(tasks, spec.Warn), nil
}
