package graph

import (
	"fmt"
	"strings"
)

// A reason says why a task has to run.
type reason uint8

const (
	upToDate reason = iota
	neverRan
	notOurs
	unfinished
	redone
	overwritten
	paramChanged
	commandChanged
	envChanged
	dirChanged
	setupChanged
	containerChanged
	readAdded
	readRemoved
	readChanged
	readMayChange
	basisChanged
	outputMissing
	remade
	inputsUnknown
)

// phrases holds, for each reason, what is said of one task and of several. The subject goes where %s is.
var phrases = [...]struct{ one, several string }{
	neverRan:         {"it has never run", "never ran"},
	notOurs:          {"it has never run, though %s exists; --adopt would take that as up to date", "never ran, though their files exist"},
	unfinished:       {"its last attempt did not succeed", "did not succeed last time"},
	redone:           {"%s asks for it", "asked for by %s"},
	overwritten:      {"%s", "overwritten by other tasks"},
	paramChanged:     {"the parameter %s", "the parameter %s"},
	commandChanged:   {"its command has changed", "the command changed"},
	envChanged:       {"its env has changed", "env changed"},
	dirChanged:       {"its chdir has changed", "chdir changed"},
	setupChanged:     {"its setup has changed", "setup changed"},
	containerChanged: {"its container has changed", "the container changed"},
	readAdded:        {"it now reads %s", "now reading %s"},
	readRemoved:      {"it no longer reads %s", "no longer reading %s"},
	readChanged:      {"%s has changed", "%s changed"},
	readMayChange:    {"%s will be written again, and may change", "%s may change"},
	basisChanged:     {"the results of %s have changed", "the results of %s changed"},
	outputMissing:    {"%s is missing", "%s missing"},
	remade:           {"its temporary files are needed by %s", "temporary files needed by %s"},
	inputsUnknown:    {"its inputs are known only once %s has run", "known only once %s has run"},
}

// Why says why the task has to run.
func (t *Task) Why() string { return strings.Replace(phrases[t.why].one, "%s", t.subject, 1) }

// paramChange describes the first parameter that differs between two lists, or returns "".
func paramChange(before, now string) string {
	for pair := range strings.SplitSeq(now, paramSeparator) {
		name, value, _ := strings.Cut(pair, "=")
		for old := range strings.SplitSeq(before, paramSeparator) {
			if was, same := strings.CutPrefix(old, name+"="); same && was != value {
				return fmt.Sprintf("%s has changed from %s to %s", name, was, value)
			}
		}
	}
	return ""
}
