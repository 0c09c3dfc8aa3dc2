package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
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
