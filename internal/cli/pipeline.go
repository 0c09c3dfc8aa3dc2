package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/shape"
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
			command := f.saved(operands)
			stages, err := f.readStages(operands[0], text, settingsOf(command.Flags), nil)
			if err = cmp.Or(err, f.checkOutput(), naming.check(f)); err != nil {
				return err
			}
			if *dryRun {
				return f.dryRunStages(stages)
			}
			c := &conductor{runFlags: f, stages: stages}
			f.anySlurm = c.anySlurm()
			return f.withRun(ctx, naming, func(ctx context.Context, lead *record.Lead) (bool, error) {
				if lead.Past.Counts().Total() > 0 {
					return true, cmp.Or(otherKind(lead), lead.Restore())
				}
				if err := cmp.Or(lead.SavePipeline(text), lead.SaveCommand(*command)); err != nil {
					return false, cmp.Or(err, lead.Leave())
				}
				return true, c.lead(ctx, lead)
			})
		},
	}
}

// otherKind is the error for a name that a run and a pipeline both want.
func otherKind(lead *record.Lead) error {
	return usage.Errorf("a run and a pipeline cannot share the name %q: choose another, or add --force", lead.Name)
}

// conductorFor returns the conductor of a stored pipeline, or nil for another run.
func (f *runFlags) conductorFor(run *record.Run, command record.Command) (*conductor, error) {
	text, err := run.Pipeline()
	if text == nil || err != nil {
		return nil, err
	}
	file := "the pipeline"
	if len(command.Words) > 0 {
		file = string(command.Words[0])
	}
	stages, err := f.readStages(file, text, settingsOf(command.Flags), settingsOf(command.Overrides))
	return &conductor{runFlags: f, stages: stages}, err
}

func (c *conductor) anySlurm() bool {
	return slices.ContainsFunc(c.stages, func(s *stage) bool { return shape.OnSlurm(s.how.cfg) })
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
