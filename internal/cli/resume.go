package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
)

func resumeCommand(con *console.Console) *command {
	typed, flags := newRunFlags(con)
	return &command{
		name: "resume", summary: "run the tasks of a run that have not succeeded", synopsis: "[flags] [RUN]",
		about: "Runs what is left of a run, in its own directory, and takes over its Slurm jobs.\n" +
			"It keeps the flags that the run had; those given here change them.\n" + aboutRun,
		examples: [2]string{"jobfan resume", "jobfan resume --job-resources mem=8G align"},
		common:   &typed.common, flags: flags.Without("no-record"),
		foreign: map[string]string{"--no-record": "resume works on a run's record; jobfan clean removes a run"},
		action: func(ctx context.Context, operands []string) error {
			run, err := typed.findRun(operands)
			if err != nil {
				return err
			}
			if len(operands) == 0 {
				con.Sayf("resuming %s, the latest run from this directory", typed.refOf(run))
			}
			return typed.resume(ctx, run)
		},
	}
}

func (c *common) resume(ctx context.Context, run *record.Run) error {
	f, stored, err := c.flagsOf(run, c.typed)
	if err != nil {
		return err
	}
	changed, err := typedResources(c.typed)
	if err != nil {
		return err
	}
	if f.noRecord {
		return usage.Errorf("the run %s was started with --no-record, so it has not kept its output: run its command again", run.ID())
	}
	if err := cmp.Or(f.checkOutput(), enter(run)); err != nil {
		return err
	}
	stored.Overrides, err = c.overrides(stored)
	if err != nil {
		return err
	}
	stages, err := f.conductorFor(run, stored)
	if err == nil && stages == nil {
		err = f.check()
	}
	if err != nil {
		return err
	}
	ctx = handleSignals(ctx, c.con)
	lead, err := c.takeLead(ctx, run)
	if err != nil {
		return err
	}
	if stages != nil {
		if err := lead.SaveCommand(stored); err != nil {
			return cmp.Or(err, lead.Leave())
		}
		return stages.lead(ctx, lead)
	}
	if !lead.Past.Complete() {
		return cmp.Or(incomplete(run), lead.Restore())
	}
	stored.Flags, stored.Overrides, lead.Resize = f.savedFlags(), nil, changed
	return (&coordinator{runFlags: f, command: &stored}).lead(ctx, lead, nil)
}

func incomplete(run *record.Run) error {
	cure := "run its command again; with --name, that skips what has succeeded"
	if run.Name != "" {
		cure = "run its command again, with --name " + input.CommandLine([]string{string(run.Name)})
	}
	return usage.Errorf("the end of the input of the run %s was never recorded, so some of its tasks are not known: %s", run.ID(), cure)
}

// enter goes to the directory that the run's tasks mean their paths in.
func enter(run *record.Run) error {
	if err := os.Chdir(string(run.WorkDir)); err != nil {
		return fmt.Errorf("cannot go to the directory that the run was started from: %w", err)
	}
	return os.Setenv("PWD", string(run.WorkDir))
}

// typedResources returns the resources among the settings.
func typedResources(settings []options.Setting) (all resource.Set, err error) {
	for _, s := range settings {
		if s.Name != "job-resources" {
			continue
		}
		set, err := resource.Parse(s.Text)
		if err != nil {
			return nil, err
		}
		all = resource.Merge(all, set)
	}
	for key, value := range all {
		if input.HasPlaceholder(value) {
			return nil, usage.Errorf("resume cannot fill in %s=%s: run the command again, with --name", key, value)
		}
	}
	return all, nil
}
