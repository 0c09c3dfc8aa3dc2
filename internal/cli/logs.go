package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/units"
	"github.com/jobfan/jobfan/internal/usage"
)

type logsFlags struct {
	common
	task  int
	print printer.Options
}

func logsCommand(con *console.Console) *command {
	f := &logsFlags{common: common{con: con}}
	fs := f.flagSet()
	fs.Var(positive(&f.task), "task", "print only task `N`")
	fs.BoolVar(&f.print.Tag, "tag", false, tagHelp)
	return &command{
		name: "logs", summary: "print what the tasks of a run printed", synopsis: "[flags] [RUN]",
		about:    "Prints the tasks' stdout to stdout and their stderr to stderr, in order.\n" + aboutRun,
		examples: [2]string{"jobfan logs --task 7", "jobfan logs --tag 20260114-093012-5f3a9c 2>&1 | grep -i error"},
		common:   &f.common, flags: options.New(fs, options.Group{Title: "Output", Names: "task tag"}, commonGroup),
		action: f.show,
	}
}

func (f *logsFlags) show(_ context.Context, operands []string) error {
	run, err := f.findRun(operands)
	if err != nil {
		return err
	}
	history, err := run.History()
	if err != nil {
		return err
	}
	partial, err := partialOutput(run, history.Status)
	if err != nil {
		return err
	}
	out, reader, found := printer.New(f.con, run, f.print), history.Reader(), false
	for t := range history.Tasks() {
		if f.task != 0 && t.Task != f.task {
			continue
		}
		found = true
		r, err := history.Result(reader, t.Task)
		if err != nil {
			return err
		}
		if printed, ok := partial[t.Task]; ok {
			r.Stdout, r.Stderr = run.Outputs(printed)
		}
		if err := out.Print(r); errors.Is(err, record.ErrOutputGone) {
			return fmt.Errorf("%w\na local run that succeeds keeps only the first %s of what it printed", err, humanize.Bytes(keptOutput))
		} else if err != nil {
			return err
		}
		if f.task != 0 {
			f.explain(r, t.State)
		}
	}
	if f.task != 0 && !found {
		return usage.Errorf("the run %s has no task %d; %s lists its %s", run.ID(), f.task,
			f.commandFor(run, "status", "--tasks"), units.Count(history.Counts().Total(), "task"))
	}
	return out.Close()
}

// partialOutput returns what was printed by the attempts that have not ended.
func partialOutput(run *record.Run, status *record.Status) (map[int]record.Printed, error) {
	partial := map[int]record.Printed{}
	if status.Ended() {
		return partial, nil
	}
	err := run.Follow().Poll(func(e record.Entry) {
		if e.Output == nil {
			return
		}
		if t := status.Standing(e.Output.Task); t.Attempts == e.Output.Attempt && (t.State == record.Running || t.State == record.Pending) {
			partial[t.Task] = e.Output.Printed
		}
	})
	return partial, err
}

// explain says what a task's output does not: that there is more to come, or
// why there is none.
func (f *logsFlags) explain(r executor.Result, state record.State) {
	stderr, _ := r.Stderr.(record.Output)
	switch {
	case state == record.Pending || state == record.Running:
		f.con.Sayf("task %d is %s", r.Number, state)
	case r.Err != nil && stderr.Len() == 0:
		f.con.Sayf("task %d: %v", r.Number, r.Err)
	}
}
