package cli

import (
	"errors"
	"flag"
	"slices"

	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/pipeline"
	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

// A stage is a stage of a pipeline file, with its keys applied as flags.
type stage struct {
	*pipeline.Stage
	how  *runFlags
	what taskFlags
	// globs holds the patterns of those sources that are globs, by their index.
	globs map[int][]string
	// columns says that a source is a table, whose columns only its file knows.
	columns bool
}

// notForStages are the flags of run that only make sense for a whole run.
var notForStages = []string{"detach", "no-record", "dir", "verbose", "log-format", "shell", "coordinator", "coordinator-resources", "on-term"}

func (s *stage) table() *options.Table {
	fs := s.how.flagSet()
	s.what.register(fs)
	fs.Bool("dry-run", false, "")
	return options.New(fs, slices.Concat(taskGroups, runGroups)...)
}

// readStages returns the checked stages of a pipeline file. Each applies
// defaults, then its own keys, then overrides.
func (c *common) readStages(file string, text []byte, defaults, overrides []options.Setting) ([]*stage, error) {
	var keys []string
	(&stage{how: &runFlags{}}).table().VisitAll(func(f *flag.Flag) {
		if len(f.Name) > 1 && f.Name != "dry-run" && !slices.Contains(notForStages, f.Name) {
			keys = append(keys, f.Name)
		}
	})
	parsed, err := pipeline.Parse(file, text, keys)
	if err != nil {
		return nil, err
	}
	stages := make([]*stage, len(parsed))
	for i, p := range parsed {
		s := &stage{Stage: p, how: &runFlags{}, globs: map[int][]string{}}
		if err := s.apply(file, defaults, overrides); err != nil {
			return nil, err
		}
		settings := s.how.settings
		s.how.common, s.how.settings, s.how.print.Stage = *c, settings, s.Name
		s.what.spec.Warn, s.what.spec.Shell = c.con.Warn, s.Shell
		if err := errors.Join(s.how.check(), s.checkTemplates()); err != nil {
			return nil, yamlfile.Errorf(file, s.Line, "in the stage %s: %v", s.Name, err)
		}
		stages[i] = s
	}
	return stages, nil
}

func (s *stage) apply(file string, defaults, overrides []options.Setting) error {
	table := s.table()
	set := func(settings []options.Setting) error {
		s.how.settings = append(s.how.settings, settings...)
		return table.Apply(settings)
	}
	if err := set(defaults); err != nil {
		return err
	}
	for _, key := range s.Keys {
		var err error
		if key.Key == pipeline.Inputs || key.Key == pipeline.Glob {
			err = s.addSources(file, key)
		} else if settings, nodeErr := table.FromNode(file, key); nodeErr != nil {
			err = nodeErr
		} else {
			s.columns, err = s.columns || key.Key == "table", set(settings)
		}
		if err != nil {
			return err
		}
	}
	return set(overrides)
}

// addSources adds the source that a glob or a list is. A list of lists is a source each.
func (s *stage) addSources(file string, key yamlfile.Pair) error {
	if items := key.Value.Items; key.Key == pipeline.Inputs && len(items) > 0 && items[0].Kind == yamlfile.List {
		for _, item := range items {
			if err := s.addSources(file, yamlfile.Pair{Key: key.Key, Line: item.Line, Value: item}); err != nil {
				return err
			}
		}
		return nil
	}
	values, err := pipeline.Texts(file, key)
	if key.Key == pipeline.Glob {
		s.globs[len(s.what.sources)] = values
		for _, pattern := range values {
			if err := checkGlob(pattern); err != nil {
				return yamlfile.Errorf(file, key.Line, "%v", err)
			}
		}
	}
	s.what.sources = append(s.what.sources, func() input.Source { return input.Words(values...) })
	return err
}

func (s *stage) spec() input.Spec {
	spec := s.what.specFor(s.Command, nil, s.how.cfg.Resources)
	spec.Stdin = nil
	return spec
}

// checkTemplates finds slips in the command now, though its files may not exist
// yet, and sizes that its lists and ranges already make too large.
func (s *stage) checkTemplates() error {
	spec := s.spec()
	for i, source := range spec.Sources {
		if _, glob := s.globs[i]; glob || source.IsFile() {
			spec.Sources[i] = input.Words("x")
		}
	}
	spec.Warn = nil // it warns when the stage starts
	if s.columns {
		spec = input.Spec{Command: []string{"{#}"}, Sources: spec.Sources, PerTask: spec.PerTask, Admit: spec.Admit}
	}
	_, err := spec.Open()
	return err
}

// tasks lists the stage's inputs as they are now.
func (s *stage) tasks() (coordinator.Tasks, error) {
	spec := s.spec()
	for i, patterns := range s.globs {
		paths, err := listGlobs(patterns)
		if err != nil {
			return nil, err
		}
		spec.Sources[i] = input.Words(paths...)
	}
	return spec.Open()
}
