package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/plain"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/retry"
	"github.com/jobfan/jobfan/internal/units"
)

const (
	maxGroups   = 6   // of failures, and again of cancellations
	detailLines = 5   // of the end of stderr
	briefLength = 200 // of a command, or a line of stderr
)

// summarise says which tasks did not succeed, and why. fatal is the error that
// ended the run, which is reported after this, and cut says that it ended
// before its input did.
func (c *coordinator) summarise(run *record.Run, fatal error, cut bool) {
	failed, cancelled := c.tally.sorted()
	if fatal != nil && len(failed) == 0 && c.tally.succeeded == 0 {
		return // the error says it all
	}
	paragraphs := c.tally.remarks()
	for _, groups := range [][]*group{failed, cancelled} {
		others := 0
		for i, g := range groups {
			if i < maxGroups {
				paragraphs = append(paragraphs, c.describe(g, fatal))
			} else {
				others += g.count
			}
		}
		if others > 0 {
			paragraphs = append(paragraphs, "and "+units.Count(others, "task")+" in other ways")
		}
	}
	if cut {
		paragraphs = append(paragraphs, "the run ended before its input did, so there may be more tasks")
	}
	if len(failed)+len(cancelled) > 0 && !c.noRecord && fatal == nil {
		paragraphs[len(paragraphs)-1] += c.nextSteps(run, failed, cut)
	}
	for _, text := range paragraphs {
		if c.top != nil {
			text = "stage " + string(run.Name) + ": " + text
		}
		c.con.Sayf("%s", text)
	}
}

// conclude sums a run up, and returns nil if every task succeeded. With a time
// at which it began, it also says so.
func (c *coordinator) conclude(run *record.Run, fatal error, cut bool, began time.Time) error {
	c.summarise(run, fatal, cut)
	switch ran := c.tally.succeeded - c.tally.skipped; {
	case fatal != nil:
		return fatal
	case cut || c.tally.succeeded < c.tally.total():
		return errTasksFailed
	case !began.IsZero() && ran > 0:
		c.con.Sayf("%s succeeded in %s", units.Count(ran, "task"), roughly(time.Since(began)))
	}
	return nil
}

// remarks returns what is worth saying of the tasks that succeeded.
func (t *tally) remarks() (paragraphs []string) {
	if t.skipped > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("skipped %d of %s, which had succeeded before", t.skipped, units.Count(t.total(), "task")))
	}
	if g := t.grown; g.count > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("%s needed more than was asked for (%s); next time: --job-resources %s",
			units.Count(g.count, "task"), g.members(), t.needed))
	}
	return paragraphs
}

// nextSteps returns the commands to type after a run that did not succeed, each on a new line.
func (c *coordinator) nextSteps(run *record.Run, failed []*group, cut bool) (text string) {
	resume, logs := []string{"resume"}, []string{"logs"}
	if c.top != nil {
		logs, run = append(logs, "--stage", string(run.Name)), c.top
	}
	if len(failed) > 0 {
		task := strconv.Itoa(failed[0].examples[0].Number)
		text = "\nsee the output:     " + c.commandFor(run, append(logs, "--task", task)...) +
			"\nlist the failures:  " + c.commandFor(run, "status", "--failed")
		if more := c.moreFor(failed); len(more) > 0 {
			resume = append(resume, "--job-resources", more.String())
		}
	}
	if cut { // resume would not know the rest
		return text + "\nsee what was done:  " + c.commandFor(run, "status", "--tasks")
	}
	return text + "\nrun what is left:   " + c.commandFor(run, resume...)
}

// moreFor returns twice the resources that tasks ran short of on Slurm.
func (c *coordinator) moreFor(failed []*group) (all resource.Set) {
	for _, g := range failed {
		for _, r := range g.examples {
			var more resource.Set
			if had := resource.Merge(c.cfg.Resources, r.Task.Resources); r.SlurmJob != "" && g.cause == executor.CauseOutOfMemory {
				more, _ = had.MoreMemory(0, 0)
			} else if g.cause == executor.CauseTimeLimit {
				more, _ = had.MoreTime(0, 0)
			}
			all = retry.Resources(all, more)
		}
	}
	return all
}

// commandFor returns a command line of jobfan's that finds the run.
func (c *common) commandFor(run *record.Run, words ...string) string {
	if root, _ := record.DefaultRoot(); c.dir != "" && c.dir != string(root) {
		words = append(words, "--dir", c.dir)
	}
	return input.CommandLine(slices.Concat([]string{"jobfan"}, words, []string{c.refOf(run)}))
}

// describe returns a headline for the group, its first task, and any advice.
func (c *coordinator) describe(g *group, fatal error) string {
	first := g.examples[0]
	text := fmt.Sprintf("%d of %s %s (%s)", g.count, units.Count(c.tally.total(), "task"), c.predicate(g), g.members())
	failure, ok := errors.AsType[*executor.TaskError](first.Err)
	if g.cause == "" || !ok {
		if g.reason != "" && (fatal == nil || !strings.Contains(g.reason, fatal.Error())) {
			text += ": " + g.reason
		}
		return text
	}
	text += fmt.Sprintf("\ntask %d: %s", first.Number, plain.Brief(input.TaskLine(first.Task), briefLength))
	if first.Attempts > 1 {
		text += fmt.Sprintf(" (%d attempts)", first.Attempts)
	}
	if !c.justPrinted(first, failure.Detail) {
		lines := strings.FieldsFunc(failure.Detail, func(r rune) bool { return r == '\n' || r == '\r' })
		for _, line := range lines[max(0, len(lines)-detailLines):] {
			text += "\n| " + plain.Brief(strings.ReplaceAll(line, "\t", "    "), briefLength)
		}
	}
	if advice := g.advice(); advice != "" {
		text += "\n" + advice
	}
	return text
}

// justPrinted reports whether a failure's detail is still before the user's
// eyes: it is the end of a stderr that was printed, in a run of few tasks.
func (c *coordinator) justPrinted(r executor.Result, detail string) bool {
	const few = 20
	if c.print.Quiet || c.print.JSON || c.tally.succeeded+c.tally.failed > few {
		return false
	}
	stderr, _ := r.Stderr.(record.Output)
	return stderr.Len() >= int64(len(detail))
}

// predicate says what happened to the group's tasks.
func (c *coordinator) predicate(g *group) string {
	were := "were "
	if g.count == 1 {
		were = "was "
	}
	asked := resource.Merge(c.cfg.Resources, g.examples[0].Task.Resources)
	switch g.cause {
	case executor.CauseExit:
		return fmt.Sprintf("exited with status %d", g.exitCode)
	case executor.CauseSignal:
		return were + "killed by " + unix.SignalName(g.signal)
	case executor.CauseNotStarted:
		return "could not be started"
	case executor.CauseTimeout:
		return "hit the timeout of " + c.cfg.Timeout.String()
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
	case o.exitCode == 126:
		return "126 is a shell's status for a program that it may not run: see that the file is executable (chmod +x)"
	case o.exitCode == 127:
		return "127 is a shell's status for a command that it cannot find: check its name and PATH, or load it with --setup"
	case o.exitCode == exitSignal+int(syscall.SIGKILL):
		return "137 is a shell's status for a program that got KILL\n" + killed
	case o.signal == syscall.SIGKILL:
		return killed
	case o.exitCode == exitSignal+int(syscall.SIGPIPE):
		return "141 is SIGPIPE: a program wrote to a pipe whose reader, such as head, had left\n" +
			"--shell sets pipefail, which makes that a failure; to allow it, start the command with: set +o pipefail;"
	case o.cause == executor.CauseOutOfMemory:
		return "ask for more with --job-resources mem=SIZE, or add --retries, which doubles it each time"
	case o.cause == executor.CauseTimeLimit:
		return "ask for more with --job-resources time=H:MM:SS, or add --retries, which doubles it each time"
	case o.cause == executor.CausePreempted, o.cause == executor.CauseNodeFailure:
		return "--max-requeues sets how often such a task is started again"
	case o.cause == executor.CauseLost:
		return "a task is lost if its job ends and leaves no result"
	}
	return ""
}
