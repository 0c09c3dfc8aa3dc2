package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
)

// An overview is a run as list and status show it, and as their --json prints it.
type overview struct {
	Run       string          `json:"run"`
	Name      string          `json:"name,omitempty"`
	State     record.State    `json:"state"`
	Counts    record.Counts   `json:"counts"`
	Complete  bool            `json:"input_complete"`
	Command   []string        `json:"command"`
	Started   time.Time       `json:"started"`
	Directory string          `json:"directory"`
	Path      string          `json:"path"`
	Stages    []stageOverview `json:"stages,omitempty"`
	// Paused says that the run starts nothing new for now.
	Paused bool `json:"paused,omitempty"`
	// CoordinatorJob is the Slurm job in which the run's coordinator runs, or is to start.
	CoordinatorJob string `json:"coordinator_job,omitempty"`
	// Waiting holds Slurm's reasons for keeping jobs in its queue.
	Waiting []string `json:"waiting,omitempty"`
	// Error says why jobfan could not do its part.
	Error string `json:"error,omitempty"`
	// Size is known only to list, as it takes a walk of the run's files.
	Size int64 `json:"size_bytes,omitempty"`

	program string
}

// A statusOverview adds what would make list slow, as it takes a read of all tasks.
type statusOverview struct {
	overview
	atWork
	Functions []record.Function `json:"functions,omitempty"`
}

type stageOverview struct {
	Name   string        `json:"name"`
	State  record.State  `json:"state"`
	Counts record.Counts `json:"counts"`
	Error  string        `json:"error,omitempty"`
}

func overviewOf(run *record.Run, status *record.Status) overview {
	command, _ := run.Command() // a run is worth showing without it
	o := overview{
		Run: run.ID(), Name: string(run.Name), Counts: status.Counts(), Complete: status.Complete(),
		Command: []string{}, Started: command.At.Time().Truncate(time.Second), Directory: string(run.WorkDir), Path: run.Path,
		Error: status.Fatal(), Waiting: status.Waiting(), Paused: status.Paused(), CoordinatorJob: status.NextJob,
	}
	if status.Coordinator.MayLive() {
		o.CoordinatorJob = status.Coordinator.Job
	}
	if !command.Saved() && o.Counts.Total() > 0 {
		o.program = cmp.Or(run.ProgramName(), "(a Go program)")
	} else if len(command.Words) == 0 { // as after a resume of a program's run
		o.program = run.ProgramName()
	}
	for _, word := range command.Words {
		o.Command = append(o.Command, string(word))
	}
	for _, s := range status.Stages {
		o.Stages = append(o.Stages, stageOverview{s.Name, s.State, s.Counts, s.Error})
	}
	o.State = status.State(o.Counts)
	return o
}

// leftAfterDrop reports whether the run's failures have been dropped, and work that they held up is yet to do.
func (o overview) leftAfterDrop() bool {
	return o.State == record.Cancelled && o.Complete && o.Counts.Dropped > 0
}

// commandText returns COMMAND much as it was typed.
func (o overview) commandText() string {
	if o.program != "" {
		return o.program
	}
	words := make([]string, len(o.Command))
	for i, word := range o.Command {
		if words[i] = word; word == "" || strings.ContainsAny(word, " \t\n'\"") {
			words[i] = input.CommandLine([]string{word})
		}
	}
	return strings.Join(words, " ")
}

// countsText returns the counts that are not 0: "38 succeeded, 2 failed".
func countsText(c record.Counts) string {
	var parts []string
	for _, part := range []struct {
		count int
		state record.State
	}{
		{c.Succeeded, record.Succeeded}, {c.Failed, record.Failed}, {c.Cancelled - c.Dropped, record.Cancelled}, {c.Dropped, record.Dropped},
		{c.Running, record.Running}, {c.Pending, record.Pending},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", part.count, part.state))
		}
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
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

// blockedIn counts, by stage, the cancelled tasks that only lacked an earlier result.
func blockedIn(run *record.Run) map[string]int {
	if !run.HasFormat2() {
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
