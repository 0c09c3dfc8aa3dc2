package slurmcmd

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// LogFile returns the file that gets the stdout and stderr of a job, such as "41_2".
func LogFile(logDir, jobID string) string { return filepath.Join(logDir, jobID+".log") }

// logLines is in order of precedence. A kill by polling also logs a plain
// cancel. A cgroup's kill may have hit one process long before the job's end.
// A plain cancel of a step says nothing: srun does it when a process fails.
var logLines = []struct {
	state State
	text  func() *regexp.Regexp
}{
	{OutOfMemory, lazyregexp.New(`(?m)Exceeded job memory limit\s*$|exceeded (virtual )?memory limit \(\d+ > \d+\)`)},
	{Timeout, lazyregexp.New(`\*\*\* JOB .* CANCELLED AT .* DUE (?i:TO) TIME LIMIT`)},
	{Preempted, lazyregexp.New(`\*\*\* (JOB|STEP) .* CANCELLED AT .* DUE (?i:TO) PREEMPTION`)},
	{NodeFail, lazyregexp.New(`\*\*\* (JOB|STEP) .* CANCELLED AT .* DUE (?i:TO) NODE FAILURE`)},
	{Requeued, lazyregexp.New(`\*\*\* (JOB|STEP) .* CANCELLED AT .* DUE (?i:TO) JOB REQUEUE`)},
	{Cancelled, lazyregexp.New(`\*\*\* JOB .* CANCELLED AT \S+ (DUE (?i:TO) SIGNAL .*)?\*\*\*`)},
	{OutOfMemory, lazyregexp.New(`Detected \d+ oom[-_]kill event`)},
	{Timeout, lazyregexp.New(`\*\*\* STEP .* CANCELLED AT .* DUE (?i:TO) TIME LIMIT`)},
}

// StateInLog returns the cause of a job's end that Slurm wrote in its log, or "".
func StateInLog(text string) State {
	for _, line := range logLines {
		if line.text().MatchString(text) {
			return line.state
		}
	}
	return ""
}

// PrologFailed reports whether a job's log says that the node's Prolog failed.
func PrologFailed(text string) bool { return strings.Contains(text, "Error running slurm prolog") }
