package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// steerFlags are those of a command that makes a request to a run.
type steerFlags struct {
	common
	request record.Request
	choice  taskChoice
}

func newSteerFlags(con *console.Console, verb record.Verb) (*steerFlags, *flag.FlagSet) {
	f := &steerFlags{common: common{con: con}, request: record.Request{Verb: verb}}
	return f, f.flagSet()
}

// registerTasks defines the flags that choose tasks, of which help says what happens to them.
func (f *steerFlags) registerTasks(fs *flag.FlagSet, help string) {
	f.choice.register(fs, help)
	fs.StringVar(&f.request.Stage, "stage", "", "the `NAME` of the pipeline's stage that the tasks are in")
}

const settingsNames = "jobs job-resources retries timeout"

func setCommand(con *console.Console) *command {
	f, fs := newSteerFlags(con, record.Set)
	var cfg executor.Config
	registerSome(fs, &cfg, settingsNames)
	fs.Lookup("jobs").Usage = "run at most `N` tasks at once; 0 is as many as can be"
	fs.Lookup("timeout").Usage += "; 0 is never"
	fs.StringVar(&f.request.Stage, "stage", "", "change only a pipeline's stage `NAME`")
	return &command{
		name: "set", summary: "change the settings of a live run", synopsis: "[flags] [RUN]",
		about: "Changes the settings of the tasks that have not started, also in Slurm's queue.\n" +
			"It stops no task that runs, and the change lasts through resume.\n" + aboutRun,
		examples: [2]string{"jobfan set -j 2", "jobfan set --job-resources mem=500M --retries 1 align"},
		common:   &f.common, flags: options.New(fs, options.Group{Title: "Settings", Names: settingsNames + " stage"}, commonGroup),
		action: func(ctx context.Context, operands []string) (err error) {
			if f.request.Settings, err = typedSettings(f.typed, cfg); err != nil {
				return err
			}
			if f.request.Settings.Empty() {
				return usage.Errorf("say what to change, with -j, --job-resources, --retries or --timeout")
			}
			return f.send(ctx, operands)
		},
	}
}

// typedSettings returns the fields of cfg that were typed, of those that a request can change.
func typedSettings(typed []options.Setting, cfg executor.Config) (settings record.Settings, err error) {
	for _, s := range typed {
		switch s.Name {
		case "jobs":
			settings.Jobs = &cfg.Jobs
		case "retries":
			settings.Retries = &cfg.Retries
		case "timeout":
			settings.Timeout = new(record.Micros(cfg.Timeout.Microseconds()))
		case "job-resources":
			set, err := resource.Parse(s.Text)
			if err != nil {
				return settings, err
			}
			settings.Resources = resource.Layer(settings.Resources, set)
		}
	}
	for key, value := range settings.Resources {
		if input.HasPlaceholder(value) {
			return settings, usage.Errorf("only a new run can fill in %s=%s: run the command again, with --name", key, value)
		}
	}
	return settings, nil
}

// typedSettingsFlags returns those as words of a command line.
func (c *common) typedSettingsFlags() (words []string) {
	for _, s := range c.typed {
		if slices.Contains(strings.Fields(settingsNames), s.Name) && !input.HasPlaceholder(s.Text) {
			words = append(words, "--"+s.Name, s.Text)
		}
	}
	return words
}

// stageFlag returns the words that limit a command to a stage, or none for "".
func stageFlag(stage string) []string {
	if stage == "" {
		return nil
	}
	return []string{"--stage", stage}
}

func pauseCommand(con *console.Console) *command {
	f, fs := newSteerFlags(con, record.Pause)
	return &command{
		name: "pause", summary: "start nothing new in a live run", synopsis: "[flags] [RUN]",
		about:    "Starts no new task until unpause, and holds the Slurm jobs that wait.\nTasks that run go on.\n" + aboutRun,
		examples: [2]string{"jobfan pause", "jobfan pause align"},
		common:   &f.common, flags: options.New(fs, commonGroup), action: f.send,
	}
}

func unpauseCommand(con *console.Console) *command {
	f, fs := newSteerFlags(con, record.Unpause)
	return &command{
		name: "unpause", summary: "end a pause", synopsis: "[flags] [RUN]",
		about:    "Lets a paused run go on, and releases its Slurm jobs.\n" + aboutRun,
		examples: [2]string{"jobfan unpause", "jobfan unpause align"},
		common:   &f.common, flags: options.New(fs, commonGroup), action: f.send,
	}
}

func retryCommand(con *console.Console) *command {
	f, fs := newSteerFlags(con, record.Retry)
	f.registerTasks(fs, "retry the tasks in this `LIST`, such as 5,7-9,liver, also cancelled and dropped ones")
	return &command{
		name: "retry", summary: "run failed tasks again", synopsis: "[flags] [RUN]",
		about: "Runs tasks again under their numbers: by default, all that have failed.\n" +
			"In a live run it returns at once. On a run at rest it is resume for those tasks.\n" + aboutRun,
		examples: [2]string{"jobfan retry", "jobfan retry --task 5,7-9 align"},
		common:   &f.common, flags: options.New(fs, options.Group{Title: "Which", Names: "task stage"}, commonGroup), action: f.send,
	}
}

// send makes the request, and says what has come of it.
func (f *steerFlags) send(ctx context.Context, operands []string) error {
	run, err := f.findRun(operands)
	if err != nil {
		return err
	}
	if f.request.Stage, f.request.Tasks, err = f.choose(run, f.request.Stage, f.choice); err != nil {
		return err
	}
	sending, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	reply, err := coordinator.Send(sending, run, f.request, true)
	interrupted := sending.Err() != nil
	stop()
	idle, isIdle := errors.AsType[*coordinator.IdleError](err)
	switch {
	case isIdle && idle.Retry != nil:
		f.con.Sayf("%s", idle.Text)
		err := f.resume(ctx, run, "", idle.Retry)
		if _, overtaken := errors.AsType[*record.LedError](err); overtaken { // so there is a coordinator to ask
			return f.send(ctx, operands)
		}
		return err
	case isIdle:
		return fmt.Errorf("%w%s", err, f.cureForIdle(run, idle))
	case err != nil && interrupted:
		return interruption{signal: syscall.SIGINT}
	case err != nil:
		return err
	}
	if f.request.Verb == record.Pause {
		reply.Text += "\ngo on with it: " + f.commandFor(run, "unpause")
	} else if status, err := run.Status(); err == nil && status.Ended() && overviewOf(run, status).State != record.Succeeded {
		reply.Text += "\n" + f.cureAtRest(run, status, "run what is left: ", "resume")
	}
	f.con.Sayf("%s", reply.Text)
	return nil
}

// cureForIdle says what to type in place of a request that no coordinator is there to apply.
func (f *steerFlags) cureForIdle(run *record.Run, idle *coordinator.IdleError) string {
	status, verb := idle.Status, f.request.Verb
	if err := coordinator.CheckStored(run, status); err != nil {
		return "\n" + err.Error()
	}
	switch {
	case status.Ended() && overviewOf(run, status).State == record.Succeeded:
		return ", and nothing is left to run\nsee its tasks: " + f.commandFor(run, "status", "--tasks")
	case verb == record.Set:
		return "\ngo on with these settings: " + f.commandFor(run, slices.Concat([]string{"resume"}, stageFlag(f.request.Stage), f.typedSettingsFlags())...)
	case verb == record.Cancel && !status.HasJobs():
		words := append([]string{"cancel", "--drop", "--task", f.request.Tasks.String()}, stageFlag(f.request.Stage)...)
		return ", so no task runs\nkeep resume from running them: " + f.commandFor(run, words...)
	case status.Ended(), verb == record.Unpause:
		return "\nrun what is left: " + f.commandFor(run, "resume")
	}
	return "\ngive it one, then try again from another terminal: " + f.commandFor(run, "wait")
}
