package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/pipeline"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

func pipelineCommand(con *console.Console) *command {
	f := &runFlags{common: common{con: con}}
	fs := f.flagSet()
	var naming naming
	var files fileFlags
	naming.register(fs)
	files.register(fs)
	files.registerForStages(fs)
	dryRun := fs.Bool("dry-run", false, "print each stage's commands; run nothing")
	groups := []options.Group{{Title: "Stages", Names: "set until redo container dry-run"}, {Title: "Files", Names: fileFlagNames}}
	return &command{
		name: "pipeline", summary: "run the stages of a pipeline file", synopsis: "[flags] FILE",
		about: "Runs the stages in a YAML file. With version: 2, it runs only the tasks whose files are out of date.\n" +
			"A stage takes the flags of run as keys; those given here are its defaults.",
		examples: [2]string{"jobfan pipeline --name nightly steps.yaml", "jobfan pipeline -s slurm --job-resources mem=2G --detach steps.yaml"},
		common:   &f.common,
		flags:    options.New(fs, slices.Concat(groups, namingGroups, runGroups)...),
		action: func(ctx context.Context, operands []string) error {
			if len(operands) != 1 {
				return usage.Errorf("name one pipeline file, as in: jobfan pipeline steps.yaml")
			}
			text, err := yamlfile.ReadText(operands[0])
			if err != nil {
				return err
			}
			l := &leader{runFlags: f, spec: coordinator.Spec{Target: naming.target(f), Command: f.saved(operands), Wishes: files.wishes}}
			file, err := l.addPipeline(text, *l.spec.Command)
			if err != nil {
				return err
			}
			if err := errors.Join(f.checkOutput(), naming.check(f)); err != nil {
				return err
			}
			if err = naming.scan(ctx, f, file.Writes()); err == nil && naming.code != nil {
				l.spec.Target.Snapshot, err = naming.code, file.Freeze(naming.code)
			}
			if err != nil {
				return err
			}
			naming.warnUnlessUsed(con, file.UsesSnapshot)
			if l.warnOfLostFlags(file); file.Version > 1 {
				l.spec.DefaultName = pipeline.DefaultName(operands[0])
			} else if *dryRun && !files.explain {
				return l.dryRunStages(ctx)
			}
			err = l.leadOrExplain(ctx, files.explain, *dryRun)
			if errors.Is(err, usage.Err) && errors.Is(err, os.ErrNotExist) && filepath.Dir(operands[0]) != "." {
				return hintedError{err, "paths are relative to the directory that you run jobfan in, and not to the pipeline file"}
			}
			return err
		},
	}
}

// addPipeline adds the stages in a pipeline file's text, as the command that names the file sets them.
func (l *leader) addPipeline(text []byte, command record.Command) (*pipeline.File, error) {
	name := "the pipeline"
	if len(command.Words) > 0 {
		name = string(command.Words[0])
	}
	opts := pipeline.Options{Defaults: settingsOf(command.Flags), Overrides: settingsOf(command.Overrides), Wishes: l.spec.Wishes, Warn: l.con.Warn, Notice: l.con.Notice}
	opts.StageOverrides = map[string][]options.Setting{}
	for stage, flags := range command.StageOverrides {
		opts.StageOverrides[stage] = settingsOf(flags)
	}
	file, err := pipeline.Load(name, text, opts)
	if err != nil {
		return nil, err
	}
	l.spec.Pipeline = text
	_, table := newRunFlags(l.con)
	for _, s := range file.Stages {
		own := slices.DeleteFunc(slices.Clone(s.Settings), func(setting options.Setting) bool { return !table.Has(setting.Name) })
		how, err := l.flagsFrom(slices.Concat(opts.Defaults, own, opts.Overrides, opts.StageOverrides[s.Name]))
		if how.cfg, how.print.Stage = s.Config, s.Name; err == nil {
			err = how.checkOutput()
		}
		if err != nil {
			return nil, yamlfile.Errorf(name, s.Line, "in the stage %s: %v", s.Name, err)
		}
		stage := s.ForCoordinator()
		stage.Command = how.saved(s.Command)
		stage.Pooled = stage.Pooled && !slices.ContainsFunc(opts.StageOverrides[s.Name], func(given options.Setting) bool { return given.Name == "jobs" })
		l.addStage(stage, how)
	}
	return file, nil
}

func (l *leader) dryRunStages(ctx context.Context) error {
	if err := l.foreseeCopy(ctx, l.spec.Target.Snapshot); err != nil {
		return err
	}
	for i, s := range l.spec.Stages {
		heading := "# stage " + s.Name
		if len(s.Needs) > 0 {
			heading += ", after " + strings.Join(s.Needs, ", ")
		}
		tasks, listErr := s.List()
		if listErr != nil {
			heading += ": its inputs are listed when it starts; as things are, " + listErr.Error()
		}
		err := l.printLine(heading)
		if err == nil && listErr == nil {
			err = l.reporters[i].dryRun(tasks)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *common) printLine(text string) error {
	return c.con.Text(func(out io.Writer) error {
		_, err := fmt.Fprintln(out, escape.Terminal(text))
		return err
	})
}
