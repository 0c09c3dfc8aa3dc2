package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/input/snapshot"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

func resumeCommand(con *console.Console) *command {
	typed := &runFlags{common: common{con: con}}
	fs := typed.flagSet()
	var stage string
	fs.Var(options.Func(func(text string) error {
		if stage = text; text == "" {
			return errors.New("want the name of a stage")
		}
		return nil
	}), "stage", "limit the other flags to a pipeline's stage `NAME`; all stages go on")
	flags := options.New(fs, append([]options.Group{{Title: "In a pipeline", Names: "stage"}}, runGroups...)...)
	return &command{
		name: "resume", summary: "run the tasks of a run that have not succeeded", synopsis: "[flags] [RUN]",
		about: "Runs what is left of a run, in its own directory, and takes over its Slurm jobs.\n" +
			"It keeps the flags that the run had; those given here change them.\n" + aboutRun,
		examples: [2]string{"jobfan resume", "jobfan resume --job-resources mem=8G align"},
		common:   &typed.common, flags: flags.Without("no-record"),
		foreign: func(flag string) string {
			return map[string]string{"--no-record": "resume works on a run's record; jobfan clean removes a run"}[flag]
		},
		action: func(ctx context.Context, operands []string) error {
			run, err := typed.findRun(operands)
			if err != nil {
				return err
			}
			if len(operands) == 0 {
				con.Sayf("resuming %s, the latest run from this directory", typed.refOf(run))
			}
			return typed.resume(ctx, run, stage, nil)
		},
	}
}

// resume goes on with a run: with all that is left of it, or else with the tasks of a retry.
// The typed flags are for one stage, unless that is "".
func (c *common) resume(ctx context.Context, run *record.Run, stage string, retry *record.Request) error {
	from, _ := record.WorkDir() // without it, a hint only says where to go
	_, resumeFlags := newRunFlags(c.con)
	typed := slices.DeleteFunc(slices.Clone(c.typed), func(s options.Setting) bool { return !resumeFlags.Has(s.Name) })
	l, command, err := c.leaderOf(run, stage, typed)
	if err != nil {
		return run.OrDeleted(err)
	}
	l.spec.Mode, l.spec.Command, l.spec.Retry, l.spec.GivenFor = coordinator.Resume, &command, retry, stage
	l.spec.Wishes.Adopt = false // files may have changed since the user vouched for them
	if l.spec.Given, err = typedSettings(typed, l.cfg); err != nil {
		return err
	}
	if l.moved {
		l.spec.Given.Jobs = &l.cfg.Jobs
	}
	changed := l.changedFile(from)
	if changed != "" {
		c.con.Sayf("%s", changed)
	}
	err = l.lead(ctx)
	if changed != "" && errors.Is(err, errTasksFailed) { // the summary has just suggested another resume
		c.con.Sayf("%s", changed)
	}
	return err
}

// leaderOf goes to a stored run's directory, and returns the leader that its
// saved flags make, changed by the typed ones in one stage or in all. The command has the changes too.
func (c *common) leaderOf(run *record.Run, stage string, typed []options.Setting) (*leader, record.Command, error) {
	f, command, err := c.flagsOf(run, typed)
	if err != nil {
		return nil, command, err
	}
	if f.noRecord {
		return nil, command, usage.Errorf("the run %s was started with --no-record, so it has not kept its output: run its command again", run.ID())
	}
	if err := f.checkOutput(); err != nil {
		return nil, command, err
	}
	if err := coordinator.Enter(run); err != nil {
		return nil, command, err
	}
	l := &leader{runFlags: f, spec: coordinator.Spec{Run: run, Wishes: command.Wishes}}
	if command.Snapshot != nil {
		if l.spec.Target.Snapshot, err = snapshot.Open(run, command.Snapshot); err != nil {
			return nil, command, err
		}
	}
	text, err := run.Pipeline()
	if err != nil {
		return nil, command, err
	}
	if text == nil && stage != "" {
		return nil, command, usage.Errorf("the run %s is no pipeline, so it has no stages: leave out --stage", c.refOf(run))
	} else if text == nil {
		command.Flags, command.Overrides = f.savedFlags(), nil
		if err := f.reopenParallel(run, command.Parallel); err != nil {
			return nil, command, err
		}
		l.addStage(coordinator.Stage{}, f)
		return l, command, f.check()
	}
	changes, err := c.flagsFrom(typed)
	if err != nil {
		return nil, command, err
	}
	for _, flag := range changes.savedFlags() {
		if slices.Contains(strings.Fields(coordinatorNames), string(flag[0])) { // they are no stage's
			command.Flags = append(command.Flags, flag)
		} else {
			command.Override(stage, flag)
		}
	}
	file, err := l.addPipeline(text, command)
	if err == nil && l.spec.Target.Snapshot != nil {
		err = file.Freeze(l.spec.Target.Snapshot)
	}
	if err == nil && stage != "" {
		err = file.CheckStage("--stage", stage)
	}
	return l, command, err
}
