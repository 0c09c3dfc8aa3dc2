package cli

import (
	"strings"

	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
)

// This file says what to type after a run that has not succeeded.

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
