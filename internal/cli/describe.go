package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner/retry"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/units"
)

// describe returns a headline for the group, its first task, and any advice.
func (c *reporter) describe(g *group, labels *record.Labels, fatal error) string {
	first := g.examples[0]
	text := fmt.Sprintf("%d of %s %s (%s)", g.count, units.Count(c.tally.total(), "task"), c.predicate(g), g.members())
	failure, ok := errors.AsType[*executor.TaskError](first.Err)
	if g.Cause == "" || !ok {
		if g.reason != "" && (fatal == nil || !strings.Contains(g.reason, fatal.Error())) {
			text += ": " + g.reason
		}
		return text
	}
	text += fmt.Sprintf("\ntask %d: %s", first.Number, escape.Terminal(labels.OfResult(first)))
	if first.Attempts > 1 {
		text += fmt.Sprintf(" (%d attempts)", first.Attempts)
	}
	if command := escape.Brief(input.TaskLine(first.Task), briefLength); c.noRecord && !strings.HasSuffix(text, command) { // nothing can show it later
		text += "\n$ " + command
	}
	detail, limit := retry.CutLimit(failure.Detail)
	if !c.justPrinted(first, strings.TrimSuffix(detail, "\n")) {
		lines := strings.FieldsFunc(detail, func(r rune) bool { return r == '\n' || r == '\r' })
		for _, line := range lines[max(0, len(lines)-detailLines):] {
			text += "\n| " + escape.Brief(strings.ReplaceAll(line, "\t", "    "), briefLength)
		}
	}
	if limit != "" {
		text += "\n" + escape.Brief(limit, 2*briefLength)
	}
	if others := g.otherLabels(labels); others != "" {
		text += "\nlikewise: " + others
	}
	if advice := g.advice(); advice != "" {
		if c.print.Stage != "" { // the flag alone would change all stages
			advice = strings.ReplaceAll(advice, "--job-resources", input.CommandLine([]string{"jobfan", "resume", "--stage", c.print.Stage, "--job-resources"}))
		}
		text += "\n" + advice
	}
	return text
}

// justPrinted reports whether a failure's detail is still before the user's
// eyes: it is the end of a stderr that was printed, in a run of few tasks.
func (c *reporter) justPrinted(r executor.Result, detail string) bool {
	const few = 20
	if c.print.Quiet || c.print.JSON || c.tally.succeeded+c.tally.failed > few {
		return false
	}
	stderr, _ := r.Stderr.(record.Output)
	return stderr.Len() >= int64(len(detail))
}

// predicate says what happened to the group's tasks.
func (c *reporter) predicate(g *group) string {
	were := "were "
	if g.count == 1 {
		were = "was "
	}
	asked := resource.Merge(c.cfg.Resources, g.examples[0].Task.Resources)
	switch g.Cause {
	case executor.CauseExit:
		return fmt.Sprintf("exited with status %d", g.ExitCode)
	case executor.CauseSignal:
		return were + "killed by " + unix.SignalName(g.Signal)
	case executor.CauseNotStarted:
		return "could not be started"
	case executor.CauseTimeout:
		if c.timeout == 0 {
			return "hit the timeout"
		}
		return "hit the timeout of " + c.timeout.String()
	case executor.CauseOutOfMemory:
		// With retries, or sizes by task, no one size is true of them all.
		if memory := asked.Share().Memory; memory > 0 && (g.count == 1 || g.examples[0].Task.Resources == nil) {
			return "ran out of memory at " + resource.FormatMemory(memory)
		}
		return "ran out of memory"
	case executor.CauseTimeLimit:
		return "hit Slurm's time limit"
	case executor.CausePreempted:
		return were + "preempted"
	case executor.CauseNodeFailure:
		return were + "cut off by a node failure"
	case executor.CauseLost:
		return were + "lost"
	case executor.CauseMissingOutput:
		return "did not write a declared file"
	}
	return were + "cancelled"
}

// members names the examples and their jobs: "tasks 7 and 31, job 5120".
func (g *group) members() string {
	var tasks, jobs []string
	for _, r := range g.examples {
		tasks = append(tasks, strconv.Itoa(r.Number))
		if r.SlurmJob != "" && !slices.Contains(jobs, r.SlurmJob) {
			jobs = append(jobs, r.SlurmJob)
		}
	}
	if more := g.count - len(tasks); more > 0 {
		tasks = append(tasks, fmt.Sprintf("%d more", more))
	}
	if len(jobs) == 0 {
		return enumerate("task", tasks)
	}
	return enumerate("task", tasks) + "; " + enumerate("job", jobs)
}

// otherLabels names the examples after the first: "liver, lung and 3 more".
func (g *group) otherLabels(labels *record.Labels) string {
	const longest = 40
	var others []string
	for _, r := range g.examples[1:] {
		others = append(others, escape.Brief(labels.OfResult(r), longest))
	}
	if more := g.count - len(g.examples); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(others, ", "), more)
	}
	return strings.Join(others, ", ")
}

func enumerate(noun string, items []string) string {
	last := len(items) - 1
	if last == 0 {
		return noun + " " + items[0]
	}
	return noun + "s " + strings.Join(items[:last], ", ") + " and " + items[last]
}

// advice explains an outcome that does not explain itself.
func (o outcome) advice() string {
	const killed = "KILL mostly comes from the system, when memory runs out: run fewer tasks at once with -j, or say what one needs with --job-resources mem=SIZE"
	switch {
	case o.atLimit:
		return "another partition, QOS or account may allow more: choose it with --job-resources"
	case o.ExitCode == 126:
		return "126 is a shell's status for a program that it may not run: see that the file is executable (chmod +x)"
	case o.ExitCode == 127:
		return "127 is a shell's status for a command that it cannot find: check its name and PATH, or load it with --setup"
	case o.ExitCode == exitSignal+int(syscall.SIGKILL):
		return "137 is a shell's status for a program that got KILL\n" + killed
	case o.Signal == syscall.SIGKILL:
		return killed
	case o.ExitCode == exitSignal+int(syscall.SIGPIPE):
		return "141 is SIGPIPE: a program wrote to a pipe whose reader, such as head, had left\n" +
			"--shell sets pipefail, which makes that a failure; to allow it, start the command with: set +o pipefail;"
	case o.Cause == executor.CauseOutOfMemory:
		return "ask for more with --job-resources mem=SIZE, or add --retries, which doubles it each time"
	case o.Cause == executor.CauseTimeLimit:
		return "ask for more with --job-resources time=H:MM:SS, or add --retries, which doubles it each time"
	case o.Cause == executor.CausePreempted, o.Cause == executor.CauseNodeFailure:
		return "--max-requeues sets how often such a task is started again"
	case o.Cause == executor.CauseLost:
		return "a task is lost if its job ends and leaves no result"
	}
	return ""
}
