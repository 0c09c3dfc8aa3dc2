package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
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

// blockedIn counts, by stage, the cancelled tasks that only lacked an earlier result.
func blockedIn(run *record.Run) map[string]int {
	if !run.UsesFiles() {
		return nil
	}
	counts, outlooks := map[string]int{}, run.Outlooks()
	parts, _ := run.Parts() // the status was read from them a moment ago
	for _, p := range parts {
		if _, planned := outlooks[p.Stage.Name]; planned || p.Run == nil || p.Stage.State == record.Succeeded {
			continue
		}
		if status, err := p.Run.Status(); err == nil {
			counts[p.Stage.Name] = p.Run.Blocked(status).Count()
		}
	}
	return counts
}

// countsWithBlocked is countsText, with so many of the cancelled tasks called blocked.
func countsWithBlocked(c record.Counts, blocked int) string {
	if blocked = min(blocked, c.Cancelled-c.Dropped); blocked == 0 {
		return countsText(c)
	}
	text := fmt.Sprintf("%d %s", blocked, record.Blocked)
	if c.Cancelled -= blocked; c.Total() == 0 {
		return text
	}
	return countsText(c) + ", " + text
}

// stepsAfter returns what the user may want to type next.
func (f *statusFlags) stepsAfter(run *record.Run, status *record.Status, o overview) (steps []string) {
	switch {
	case o.State == record.Abandoned:
		return []string{f.cureAtRest(run, status, "go on with it: ", "wait")}
	case o.Paused:
		return []string{"go on with it: " + f.commandFor(run, "unpause")}
	case o.Counts.Failed > 0:
		steps = append(steps, "list the failures: "+f.commandFor(run, "status", "--failed"))
	}
	if err := coordinator.NeedsProgram(run, status); err != nil {
		steps = append(steps, escapeLines(err.Error()))
	} else if o.Counts.Failed == 0 && o.leftAfterDrop() {
		steps = append(steps, "run what is left: "+f.commandFor(run, "resume"))
	}
	return steps
}

// cureAtRest returns the label and the command that goes on with a run, or else why none can and what to do.
func (c *common) cureAtRest(run *record.Run, status *record.Status, label string, words ...string) string {
	if err := coordinator.CheckStored(run, status); err != nil {
		return escapeLines(err.Error())
	}
	return label + c.commandFor(run, words...)
}

// programCure returns what to do about a run that only its Go program can go on with, or "".
func programCure(run *record.Run) string {
	if !run.LedByProgram() {
		return ""
	}
	if status, err := run.Status(); err == nil {
		if err := coordinator.NeedsProgram(run, status); err != nil {
			return escapeLines(err.Error())
		}
	}
	return ""
}

func escapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = escape.Terminal(line)
	}
	return strings.Join(lines, "\n")
}

// A taskStatus is a task as far as it has come.
type taskStatus struct {
	executor.Result
	stage string
	state record.State
	// blocked says that it is cancelled only for lack of an earlier result.
	blocked bool
}

func (f *statusFlags) listsTasks() bool {
	return f.tasks || f.failed || f.commands || len(f.choice) > 0 || (f.stage != "" && !f.running)
}

// read returns the tasks to list only if any were asked for, as that takes the whole record.
func (f *statusFlags) read(ctx context.Context, run *record.Run) (*record.Status, iter.Seq2[taskStatus, error], error) {
	status, err := coordinator.StatusOf(ctx, run)
	if err != nil || !f.listsTasks() {
		return status, nil, err
	}
	stage, chosen, err := f.choose(run, f.stage, f.choice)
	if err != nil {
		return nil, nil, err
	}
	parts, err := partsOf(run, stage)
	if err == nil && len(chosen) > 0 {
		err = f.checkChosen(run, parts, chosen)
	}
	outlooks := run.Outlooks()
	return status, func(yield func(taskStatus, error) bool) {
		for _, p := range parts {
			history, err := p.Run.History()
			if err != nil {
				yield(taskStatus{}, err)
				return
			}
			reader, blocked := history.Reader(), p.Run.Blocked(history.Status)
			outlook, planned := outlooks[p.Stage.Name]
			labels := p.Run.Labels(history.Status)
			for t := range history.Tasks() {
				// The tasks that a stage is yet to run get their numbers when it starts.
				if (f.failed && t.State != record.Failed) || (planned && !outlook.Kept.Has(t.Task)) || (len(chosen) > 0 && !chosen.Has(t.Task)) {
					continue
				}
				r, err := history.Result(reader, t.Task)
				if r.Task.Label = labels.OfResult(r); !yield(taskStatus{r, p.Stage.Name, t.State, blocked.Has(t.Task)}, err) {
					return
				}
			}
		}
	}, err
}

// checkChosen returns a usage error unless the one part has the tasks.
func (f *statusFlags) checkChosen(run *record.Run, parts []record.Part, chosen record.TaskSet) error {
	if len(parts) == 0 {
		return usage.Errorf("the stage has not started, so it has no tasks yet")
	}
	status, err := parts[0].Run.Status()
	if err != nil {
		return err
	}
	return f.checkListed(run, parts[0], status.Listed(), chosen)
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

func writeOverview(out io.Writer, o statusOverview, status *record.Status, blocked map[string]int) {
	allBlocked := 0
	for _, n := range blocked {
		allBlocked += n
	}
	state, counts, leader := string(o.State), countsWithBlocked(o.Counts, allBlocked), status.Coordinator
	if o.Paused {
		state += " but paused"
	}
	switch {
	case o.State == record.Abandoned:
		state += ": it has no coordinator"
	case o.State == record.Running && status.NextJob != "":
		state += ", once its coordinator's job " + status.NextJob + " starts"
	case o.State == record.Running && leader.Job != "":
		state += ", led by Slurm " + leader.String()
	case o.State == record.Running && leader.Unchecked:
		state += fmt.Sprintf(", if its coordinator on %s still is (not checked from this host)", leader.Process.Host)
	case o.State == record.Running:
		state += fmt.Sprintf(", led by process %d", leader.Process.PID)
	}
	if !o.Complete {
		counts += " (the end of the input is not recorded)"
	}
	for _, row := range [][2]string{
		{"run", o.Run}, {"name", o.Name}, {"command", o.commandText()}, {"directory", o.Directory},
		{"started", fmt.Sprintf("%s (%s)", o.Started.Format(time.DateTime), humanize.Time(o.Started))},
		{"state", state}, {"set", settingsText(status.Steering())}, {"tasks", counts}, {"waiting", strings.Join(o.Waiting, ", ")}, {"error", strings.ReplaceAll(o.Error, "\n", " ")},
	} {
		if row[1] != "" {
			fmt.Fprintf(out, "%-10s %s\n", row[0], escape.Terminal(row[1]))
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(o.Stages) > 0 {
		fmt.Fprintln(table, "\nSTAGE\tSTATE\tTASKS")
		for _, s := range o.Stages {
			fmt.Fprintf(table, "%s\t%s\t%s\n", escape.Terminal(s.Name), s.State, escape.Brief(cmp.Or(s.Error, countsWithBlocked(s.Counts, blocked[s.Name])), briefLength))
		}
	}
	if len(o.Functions) > 0 {
		fmt.Fprintln(table, "\nFUNCTION\tTASKS")
		for _, f := range o.Functions {
			fmt.Fprintf(table, "%s\t%s\n", escape.Terminal(f.Name), countsText(f.Counts))
		}
	}
	_ = table.Flush() // out keeps the error
}

// settingsText returns what jobfan set has changed, as its flags.
func settingsText(s record.Steering) string {
	all := []string{s.Settings.String()}
	for _, stage := range slices.Sorted(maps.Keys(s.Stages)) {
		if flags := s.Stages[stage].String(); flags != "" {
			all = append(all, "--stage "+stage+" "+flags)
		}
	}
	return strings.TrimPrefix(strings.Join(all, "; "), "; ")
}

// writeTasks uses fixed widths, since fitted ones would hold every row in memory.
func writeTasks(out io.Writer, tasks iter.Seq2[taskStatus, error], commands bool) error {
	const row = "%7s  %-9s  %-13s  %8s  %7s  %-11s  %s\n"
	var stage *string
	for t, err := range tasks {
		if err != nil {
			return err
		}
		if stage == nil || *stage != t.stage {
			if stage = &t.stage; t.stage != "" {
				fmt.Fprintf(out, "\nstage %s", escape.Terminal(t.stage))
			}
			fmt.Fprintf(out, "\n"+row, "TASK", "STATE", "CAUSE", "ATTEMPTS", "TIME", "WHERE", "LABEL")
		}
		if errors.Is(t.Err, executor.ErrDropped) {
			t.state = record.Dropped
		} else if t.blocked {
			t.state = record.Blocked
		}
		elapsed := "-"
		if t.Elapsed > 0 {
			elapsed = roughly(t.Elapsed)
		}
		_, err = fmt.Fprintf(out, row, strconv.Itoa(t.Number), t.state, causeText(t.Err), strconv.Itoa(t.Attempts),
			elapsed, escape.Terminal(cmp.Or(t.SlurmJob, t.Host, "-")), escape.Terminal(t.Task.Label))
		if commands && err == nil {
			_, err = fmt.Fprintf(out, "%7s  %s\n", "", escape.Terminal(input.TaskLine(t.Task)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func causeText(err error) string {
	if err == nil {
		return "-"
	}
	return cmp.Or(outcomeOf(err).Title(), "-")
}
