package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/segmentio/encoding/json"
	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
)

const aboutRun = "RUN is a name or an id; the default is the latest run from this directory."

type statusFlags struct {
	common
	json, tasks, failed bool
}

func statusCommand(con *console.Console) *command {
	f := &statusFlags{common: common{con: con}}
	fs := f.flagSet()
	fs.BoolVar(&f.tasks, "tasks", false, "also list every task")
	fs.BoolVar(&f.failed, "failed", false, "also list the tasks that failed")
	fs.BoolVar(&f.json, "json", false, "print one JSON object")
	return &command{
		name: "status", summary: "show how far a run has come, and what failed", synopsis: "[flags] [RUN]",
		about:    "Shows how far a run has come.\n" + aboutRun,
		examples: [2]string{"jobfan status --failed", "jobfan status --json --tasks 20260114-093012-5f3a9c"},
		common:   &f.common, flags: options.New(fs, options.Group{Title: "Output", Names: "tasks failed json"}, commonGroup),
		action: f.show,
	}
}

func (f *statusFlags) show(_ context.Context, operands []string) error {
	run, err := f.findRun(operands)
	if err != nil {
		return err
	}
	status, tasks, err := f.read(run)
	if err != nil {
		return err
	}
	o := overviewOf(run, status)
	return f.con.Text(func(out io.Writer) error {
		if f.json {
			return writeStatusJSON(out, o, tasks)
		}
		writeOverview(out, o, status.Coordinator)
		if tasks != nil {
			return writeTasks(out, tasks)
		}
		if o.State == abandoned && o.Complete {
			fmt.Fprintf(out, "\ngo on with it: %s\n", f.commandFor(run, "wait"))
		} else if o.Counts.Failed > 0 {
			fmt.Fprintf(out, "\nlist the failures: %s\n", f.commandFor(run, "status", "--failed"))
		}
		return nil
	})
}

// A taskStatus is a task as far as it has come.
type taskStatus struct {
	executor.Result
	state record.State
}

// read returns the tasks to list only if any were asked for, as that takes the whole record.
func (f *statusFlags) read(run *record.Run) (*record.Status, iter.Seq2[taskStatus, error], error) {
	if !f.tasks && !f.failed {
		status, err := run.Status()
		return status, nil, err
	}
	history, err := run.History()
	if err != nil {
		return nil, nil, err
	}
	return history.Status, func(yield func(taskStatus, error) bool) {
		reader := history.Reader()
		for t := range history.Tasks() {
			if f.failed && t.State != record.Failed {
				continue
			}
			if r, err := history.Result(reader, t.Task); !yield(taskStatus{r, t.State}, err) {
				return
			}
		}
	}, nil
}

func writeStatusJSON(out io.Writer, o overview, tasks iter.Seq2[taskStatus, error]) error {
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
			if _, err := out.Write(printer.AppendRecord(append(text, separator...), t.Result, t.state)); err != nil {
				return err
			}
			text, separator = text[:0], ","
		}
		text = append(text, "]}"...)
	}
	_, err = out.Write(append(text, '\n'))
	return err
}

func writeOverview(out io.Writer, o overview, coordinator record.Coordinator) {
	state, counts := string(o.State), o.countsText()
	switch {
	case o.State == abandoned:
		state += ": it has no coordinator"
	case o.State == record.Running && coordinator.Unchecked:
		state += fmt.Sprintf(", if its coordinator on %s still is (not checked from this host)", coordinator.Process.Host)
	case o.State == record.Running:
		state += fmt.Sprintf(", led by process %d", coordinator.Process.PID)
	}
	if !o.Complete {
		counts += " (the end of the input is not recorded)"
	}
	for _, row := range [][2]string{
		{"run", o.Run}, {"name", o.Name}, {"command", o.commandText()}, {"directory", o.Directory},
		{"started", fmt.Sprintf("%s (%s)", o.Started.Format(time.DateTime), humanize.Time(o.Started))},
		{"state", state}, {"tasks", counts}, {"error", strings.ReplaceAll(o.Error, "\n", " ")},
	} {
		if row[1] != "" {
			fmt.Fprintf(out, "%-10s %s\n", row[0], console.Escape(row[1]))
		}
	}
}

// writeTasks uses fixed widths, since fitted ones would hold every row in memory.
func writeTasks(out io.Writer, tasks iter.Seq2[taskStatus, error]) error {
	const row = "%7s  %-9s  %-13s  %8s  %7s  %-11s  %s\n"
	header := "\n" + fmt.Sprintf(row, "TASK", "STATE", "CAUSE", "ATTEMPTS", "TIME", "WHERE", "COMMAND")
	for t, err := range tasks {
		if err != nil {
			return err
		}
		elapsed := "-"
		if t.Elapsed > 0 {
			elapsed = roughly(t.Elapsed)
		}
		_, err = fmt.Fprintf(out, header+row, strconv.Itoa(t.Number), t.state, causeText(t.Err), strconv.Itoa(t.Attempts),
			elapsed, console.Escape(cmp.Or(t.SlurmJob, t.Host, "-")), console.Escape(input.CommandLine(t.Task.Args)))
		if err != nil {
			return err
		}
		header = ""
	}
	return nil
}

func causeText(err error) string {
	if err == nil {
		return "-"
	}
	switch o := outcomeOf(err); o.cause {
	case executor.CauseExit:
		return fmt.Sprintf("exit %d", o.exitCode)
	case executor.CauseSignal:
		return cmp.Or(unix.SignalName(o.signal), string(o.cause))
	default:
		return cmp.Or(string(o.cause), "-")
	}
}
