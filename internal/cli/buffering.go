package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/record"
)

// This file has the hint for a task that was killed before its output had left it.

// killed reports whether a task that ended so had no chance to flush.
func (o outcome) killed() bool {
	if o.Cause == executor.CauseExit { // a shell passes on the death of its child
		return o.ExitCode == exitSignal+int(syscall.SIGKILL) || o.ExitCode == exitSignal+int(syscall.SIGTERM)
	}
	return o.Cause != executor.CauseNotStarted && o.Cause != executor.CauseMissingOutput
}

// ranSilently reports whether a command was started, and left nothing on stdout.
func ranSilently(r executor.Result) bool {
	stdout, _ := r.Stdout.(record.Output)
	return r.Attempts > 0 && stdout.Len() == 0 && r.Task.Input == nil && len(r.Task.Args) > 0 && filepath.Base(r.Task.Args[0]) != "sleep"
}

// bufferingHint returns what to do if a task of the group may have lost its output, or "".
// The variable is for the user's own shell: unlike --env, that leaves the tasks the same, and so works for resume too.
func (c *reporter) bufferingHint(g *group) (hint string) {
	if g.silent == nil || !g.killed() {
		return ""
	}
	words := strings.Join(slices.Concat(roster.Command(g.silent.Args), g.silent.Env, c.cfg.Setup), " ")
	python := strings.Contains(words, "python") || strings.Contains(words, ".py")
	unbuffered := os.Getenv("PYTHONUNBUFFERED") != "" || strings.Contains(words, "PYTHONUNBUFFERED")
	if !python && strings.Contains(words, "stdbuf") {
		return ""
	}
	if !unbuffered {
		hint += "\n  for Python, first type: export PYTHONUNBUFFERED=1"
	}
	if !python {
		hint += "\n  for a program in C, put before it: stdbuf -oL"
	}
	if hint == "" {
		return ""
	}
	return "\nwhat a killed task has printed may be lost in its own buffer. To get each line at once," + hint
}
