package cli

import (
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/text/options"
)

type statusFlags struct {
	common
	json, tasks, failed bool
	stage               string
	choice              taskChoice
	commands, running   bool
}

func statusCommand(con *console.Console) *command {
	f := &statusFlags{common: common{con: con}}
	fs := f.flagSet()
	fs.BoolVar(&f.tasks, "tasks", false, "also list every task")
	fs.BoolVar(&f.failed, "failed", false, "also list the tasks that failed")
	fs.BoolVar(&f.running, "running", false, "also list what runs, where and for how long, and why the rest waits")
	f.choice.register(fs, "also list the tasks in this `LIST`, such as 5,7-9,liver, with their commands")
	fs.BoolVar(&f.commands, "commands", false, "show the whole command of each task that is listed")
	fs.StringVar(&f.stage, "stage", "", "list only the tasks of a pipeline's stage `NAME`")
	fs.BoolVar(&f.json, "json", false, "print one JSON object")
	return &command{
		name: "status", summary: "show how far a run has come, and what failed", synopsis: "[flags] [RUN]",
		about:    "Shows how far a run has come.\n" + aboutRun,
		examples: [2]string{"jobfan status --failed", "jobfan status --json --tasks 20260114-093012-5f3a9c"},
		common:   &f.common, flags: options.New(fs, options.Group{Title: "Output", Names: "tasks failed running task commands stage json"}, commonGroup),
		action: f.show,
	}
}

func (f *statusFlags) show(ctx context.Context, operands []string) error {
	run, err := f.findRun(operands)
	if err != nil {
		return err
	}
	status, tasks, err := f.read(ctx, run)
	if err != nil {
		return err
	}
	run.Foresee(status)
	o := statusOverview{overview: overviewOf(run, status)}
	if o.Functions, err = run.Functions(status); err != nil {
		return err
	}
	if f.running {
		if o.atWork, err = readAtWork(run, f.stage); err != nil {
			return err
		}
	}
	return f.con.Text(func(out io.Writer) error {
		if f.json {
			return writeStatusJSON(out, o, tasks)
		}
		writeOverview(out, o, status, blockedIn(run))
		if f.running {
			o.writeAtWork(out)
		}
		if tasks != nil {
			return writeTasks(out, tasks, f.commands || len(f.choice) > 0)
		}
		for _, step := range f.stepsAfter(run, status, o.overview) {
			fmt.Fprintf(out, "\n%s\n", step)
		}
		return nil
	})
}

func writeStatusJSON(out io.Writer, o statusOverview, tasks iter.Seq2[taskStatus, error]) error {
	text, err := json.Append(nil, o, 0)
	if err != nil {
		return err
	}
	if tasks != nil {
		text = append(text[:len(text)-1], `,"tasks":[`...)
		separator := ""
		for t, err := range tasks {
			if err != nil {
				return err
			}
			if _, err := out.Write(printer.AppendRecord(append(text, separator...), t.stage, t.Result, t.state)); err != nil {
				return err
			}
			text, separator = text[:0], ","
		}
		text = append(text, "]}"...)
	}
	_, err = out.Write(append(text, '\n'))
	return err
}
