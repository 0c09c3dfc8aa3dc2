package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

func pipelineCommand(con *console.Console) *command {
	f := &runFlags{common: common{con: con}}
	fs := f.flagSet()
	var naming naming
	naming.register(fs)
	dryRun := fs.Bool("dry-run", false, "print each stage's commands; run nothing")
	return &command{
		name: "pipeline", summary: "run the stages of a pipeline file", synopsis: "[flags] FILE",
		about: "Runs the stages in a YAML file, each once those that it needs have succeeded.\n" +
			"A stage takes the flags of run as keys; those given here are its defaults.",
		examples: [2]string{"jobfan pipeline --name nightly steps.yaml", "jobfan pipeline -s slurm --job-resources mem=2G --detach steps.yaml"},
		common:   &f.common,
		flags:    options.New(fs, slices.Concat([]options.Group{{Title: "Stages", Names: "dry-run"}}, namingGroups, runGroups)...),
		action: func(ctx context.Context, operands []string) error {
			if len(operands) != 1 {
				return usage.Errorf("name one pipeline file, as in: jobfan pipeline steps.yaml")
			}
			text, err := yamlfile.ReadText(operands[0])
			if err != nil {
				return err
			}
			l := &leader{runFlags: f, spec: coordinator.Spec{Target: naming.target(f), Command: f.saved(operands)}}
			stages, err := l.addPipeline(text, *l.spec.Command)
			if err != nil {
				return err
			}
			if err := errors.Join(f.checkOutput(), naming.check(f)); err != nil {
				return err
			}
			if *dryRun {
				return f.dryRunStages(stages)
			}
			return l.lead(ctx)
		},
	}
}

// addPipeline adds the stages in a pipeline file's text, as the command that names the file sets them.
func (l *leader) addPipeline(text []byte, command record.Command) ([]*stage, error) {
	file := "the pipeline"
	if len(command.Words) > 0 {
		file = string(command.Words[0])
	}
	stages, err := l.readStages(file, text, settingsOf(command.Flags), settingsOf(command.Overrides))
	l.spec.Pipeline = text
	for _, s := range stages {
		l.addStage(coordinator.Stage{
			Name: s.Name, Needs: s.Needs, AllowFailures: s.AllowFailures, Warm: s.what.spec.Warm,
			Command: s.how.saved(s.Command), List: s.tasks,
		}, s.how)
	}
	return stages, err
}

func (c *common) dryRunStages(stages []*stage) error {
	for _, s := range stages {
		heading := "# stage " + s.Name
		if len(s.Needs) > 0 {
			heading += ", after " + strings.Join(s.Needs, ", ")
		}
		tasks, listErr := s.tasks()
		if listErr != nil {
			heading += ": its inputs are listed when it starts; as things are, " + listErr.Error()
		}
		err := c.con.Text(func(out io.Writer) error {
			_, err := fmt.Fprintln(out, escape.Terminal(heading))
			return err
		})
		if err == nil && listErr == nil {
			err = s.how.dryRun(tasks)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
