package cli

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/units"
)

const (
	maxGroups   = 6   // of failures, and again of cancellations
	detailLines = 5   // of the end of stderr
	briefLength = 200 // of a command, or a line of stderr
)

// summarise says which tasks did not succeed, and why. An error that ended the
// run is reported after this.
func (c *reporter) summarise(outcome coordinator.Outcome) {
	fatal, cut := outcome.Err, outcome.Cut
	c.timeout = outcome.Timeout
	failed, cancelled := c.tally.sorted()
	if fatal != nil && len(failed) == 0 && c.tally.succeeded == 0 {
		return // the error says it all
	}
	paragraphs := c.tally.remarks(c.print.Stage != "")
	var labels *record.Labels
	if len(failed) > 0 {
		labels = c.labels()
	}
	hinted := false
	for _, groups := range [][]*group{failed, cancelled} {
		others := 0
		for i, g := range groups {
			if i < maxGroups {
				text := c.describe(g, labels, fatal)
				// Tasks that were cancelled because of a failure are beside the point.
				if hint := c.bufferingHint(g); hint != "" && !hinted && (g.Cause != "" || len(failed) == 0 && fatal == nil) {
					text, hinted = text+hint, true
				}
				paragraphs = append(paragraphs, text)
			} else {
				others += g.count
			}
		}
		if others > 0 {
			paragraphs = append(paragraphs, "and "+units.Count(others, "task")+" in other ways")
		}
	}
	if c.unprinted {
		text := "the run was ended before all its output was printed"
		if !c.noRecord {
			text += "\nsee all of it:      " + c.commandFor(c.run, "logs")
		}
		paragraphs = append(paragraphs, text)
	}
	if c.reprinted {
		paragraphs = append(paragraphs, "the output of a retried task came after that of its failure\nsee only the last, in order: "+c.commandFor(c.run, "logs"))
	}
	if c.droppedLate && !c.noRecord {
		paragraphs = append(paragraphs, "a task was dropped after its output had been printed\nsee the output without it: "+c.commandFor(c.run, "wait"))
	}
	if cut {
		paragraphs = append(paragraphs, "the run ended before its input did, so there may be more tasks")
	}
	if len(failed)+len(cancelled) > 0 && !c.noRecord && fatal == nil {
		paragraphs[len(paragraphs)-1] += c.nextSteps(failed, cut)
	}
	for _, text := range paragraphs {
		if c.print.Stage != "" {
			text = "stage " + c.print.Stage + ": " + text
		}
		c.con.Sayf("%s", text)
	}
}

// labels returns those of the reporter's tasks. Where the record cannot be read, they are the whole inputs.
func (c *reporter) labels() *record.Labels {
	run := c.own
	for _, s := range c.run.Stages() {
		if s.Shared && s.Name == c.print.Stage { // the tasks of the other stages do not count
			if own, err := c.run.OpenStage(s); err == nil {
				run = own
			}
		}
	}
	if run != nil {
		if status, err := run.Status(); err == nil {
			return run.Labels(status)
		}
	}
	return new(record.Labels)
}

// remarks returns what is worth saying of the tasks that do not count against the run.
func (t *tally) remarks(inStage bool) (paragraphs []string) {
	if t.skipped > 0 && !t.ofFiles {
		paragraphs = append(paragraphs, fmt.Sprintf("skipped %d of %s, which had succeeded before", t.skipped, units.Count(t.total(), "task")))
	}
	if g := t.dropped; g.count > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("left out %d of %s, as dropped (%s)", g.count, units.Count(t.total(), "task"), g.members()))
	}
	if g := t.grown; g.count > 0 {
		next := "next time: --job-resources"
		if inStage { // the flag would be for all stages, and lose to this one's key
			next = "next time, in this stage's job-resources:"
		}
		paragraphs = append(paragraphs, fmt.Sprintf("%s needed more than was asked for (%s); %s %s", units.Count(g.count, "task"), g.members(), next, t.needed))
	}
	return paragraphs
}

// nextSteps returns the commands to type after a run that did not succeed, each on a new line.
func (c *reporter) nextSteps(failed []*group, cut bool) (text string) {
	run, resume, stage := c.run, []string{"resume"}, stageFlag(c.print.Stage)
	if len(failed) > 0 {
		task := strconv.Itoa(failed[0].examples[0].Number)
		text = "\nsee the output:     " + c.commandFor(run, slices.Concat([]string{"logs"}, stage, []string{"--task", task})...) +
			"\nsee the command:    " + c.commandFor(run, slices.Concat([]string{"status"}, stage, []string{"--task", task})...) +
			"\nlist the failures:  " + c.commandFor(run, "status", "--failed")
		if more := c.moreFor(failed); len(more) > 0 {
			resume = slices.Concat(resume, stage, []string{"--job-resources", more.String()}) // other stages may need more
		}
	}
	if cure := programCure(run); cure != "" {
		return text + "\n" + cure
	}
	if cut || run.OutputFreed() { // resume would not know the rest, or could not print it
		return text + "\nsee what was done:  " + c.commandFor(run, "status", "--tasks")
	}
	return text + "\nrun what is left:   " + c.commandFor(run, resume...)
}

// moreFor returns twice the resources that tasks ran short of on Slurm.
func (c *reporter) moreFor(failed []*group) (all resource.Set) {
	for _, g := range failed {
		for _, r := range g.examples {
			all = resource.Raise(all, g.more(resource.Merge(c.cfg.Resources, r.Task.Resources), r.SlurmJob != ""))
		}
	}
	return all
}

// more returns twice the resource that a task ran short of, if more of it can be had.
func (o outcome) more(had resource.Set, onSlurm bool) (more resource.Set) {
	switch {
	case o.atLimit:
	case o.Cause == executor.CauseOutOfMemory && onSlurm:
		more, _ = had.MoreMemory(0, 0)
	case o.Cause == executor.CauseTimeLimit:
		more, _ = had.MoreTime(0, 0)
	}
	return more
}
