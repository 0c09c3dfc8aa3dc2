package cli

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// asLabel makes the rest of a value of --task one label, whatever it looks like.
const asLabel = "label:"

// A taskChoice holds the values of --task.
type taskChoice []string

func (c *taskChoice) register(fs *flag.FlagSet, help string) {
	fs.Var(options.Func(func(text string) error {
		if *c = append(*c, text); strings.TrimSpace(strings.TrimPrefix(text, asLabel)) == "" {
			return errors.New("want the numbers or the labels of tasks, as in 5,7-9,liver")
		}
		return nil
	}), "task", help)
}

// choose returns the tasks that a choice names, and their stage. That is the given one,
// or else the one that has all the labels. Whether the numbers exist is for the caller to see.
func (c *common) choose(run *record.Run, stage string, choice taskChoice) (_ string, tasks record.TaskSet, err error) {
	if len(choice) == 0 {
		return stage, nil, nil
	}
	parts, err := partsOf(run, stage)
	if err != nil {
		return "", nil, err
	}
	labels, numbers, found, err := choice.read(parts)
	if err != nil {
		return "", nil, err
	}
	if stages := run.Stages(); len(numbers) > 0 && stage == "" && len(stages) > 1 {
		return "", nil, usage.Errorf("each stage of a pipeline numbers its own tasks: add --stage NAME, one of %s", stageNames(stages))
	}
	if len(parts) == 1 {
		c.warnOfNumbers(parts[0], choice)
	}
	if len(labels) == 0 {
		return stage, numbers, nil
	}
	for _, label := range labels {
		if !found.has(label) {
			return "", nil, c.noSuchLabel(run, stage, label, found)
		}
	}
	var stages []record.Stage
	for i, p := range parts {
		if !slices.ContainsFunc(labels, func(label string) bool { return len(found[i].tasks[label]) == 0 }) {
			stages = append(stages, p.Stage)
			for _, label := range labels {
				numbers = numbers.Union(found[i].tasks[label])
			}
		}
	}
	switch named := escape.Brief(strings.Join(choice, ","), briefLength); len(stages) {
	case 0:
		return "", nil, usage.Errorf("no one stage has all of --task %s: give a command for each stage", named)
	case 1:
		return stages[0].Name, numbers, nil
	default:
		return "", nil, usage.Errorf("--task %s names tasks in several stages: add --stage NAME, one of %s", named, stageNames(stages))
	}
}

// read tells the labels of a choice from its numbers, and finds their tasks.
// A value with commas is one label if a task has that, and otherwise a list.
func (c taskChoice) read(parts []record.Part) (labels []string, numbers record.TaskSet, found findings, err error) {
	var wanted []string
	for _, text := range c {
		if label, whole := strings.CutPrefix(text, asLabel); whole {
			wanted = append(wanted, label)
		} else if !readsAsNumbers(text) {
			wanted = append(append(wanted, text), itemsOf(text)...)
		}
	}
	if found, err = findLabels(parts, wanted); err != nil {
		return nil, nil, nil, err
	}
	for _, text := range c {
		if label, whole := strings.CutPrefix(text, asLabel); whole || (!readsAsNumbers(text) && found.has(text)) {
			labels = append(labels, label)
			continue
		}
		for _, item := range itemsOf(text) {
			if more, err := record.ParseTaskSet(item); err == nil {
				numbers = numbers.Union(more)
			} else {
				labels = append(labels, item)
			}
		}
	}
	return labels, numbers, found, nil
}

func itemsOf(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		items = append(items, strings.TrimSpace(item))
	}
	return items
}

func readsAsNumbers(text string) bool {
	_, err := record.ParseTaskSet(text)
	return err == nil
}

// findings holds what was found in each part of a run.
type findings []finding

func findLabels(parts []record.Part, labels []string) (found findings, err error) {
	if len(labels) == 0 {
		return nil, nil
	}
	found = make(findings, len(parts))
	for i, p := range parts {
		if found[i], err = findIn(p.Run, labels); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// A finding is the tasks that have each wanted label, and the first labels of all, for a hint.
type finding struct {
	tasks map[string]record.TaskSet
	first []string
}

// findIn reads every task of a run or a stage. A label may be written as it is shown, with its control
// codes as text. A task's whole input stands in for a label that no task has.
func findIn(run *record.Run, wanted []string) (f finding, err error) {
	const mostHints = 1000
	status, err := run.Status()
	if err != nil {
		return f, err
	}
	stored, err := run.Tasks()
	if err != nil {
		return f, err
	}
	labels, byLabel, byInput := run.Labels(status), map[string]*record.Ranges{}, map[string]*record.Ranges{}
	shown := func(label string) string { return label } // escaping each of a million takes time
	if strings.Contains(strings.Join(wanted, ""), `\`) {
		shown = escape.Terminal
	}
	for _, label := range wanted {
		byLabel[shown(label)], byInput[label] = new(record.Ranges), new(record.Ranges)
	}
	for standing := range status.Tasks() {
		t, err := stored.Task(standing.Task)
		if errors.Is(err, record.ErrTaskGone) { // it was added a moment ago, or a crash cut the file
			continue
		} else if err != nil {
			return f, err
		}
		label := labels.For(t)
		if tasks := byLabel[shown(label)]; tasks != nil {
			tasks.Add(t.ID)
		} else if tasks := byInput[strings.Join(t.Labels, " ")]; tasks != nil && len(t.Labels) > 0 {
			tasks.Add(t.ID)
		}
		if len(f.first) < mostHints {
			f.first = append(f.first, strings.Clone(label))
		}
	}
	f.tasks = map[string]record.TaskSet{}
	for _, label := range wanted {
		tasks := byLabel[shown(label)]
		if len(*tasks) == 0 {
			tasks = byInput[label]
		}
		f.tasks[label] = record.TaskSet{}.Union(*tasks)
	}
	return f, nil
}

func (f findings) has(label string) bool {
	return slices.ContainsFunc(f, func(l finding) bool { return len(l.tasks[label]) > 0 })
}

func (c *common) noSuchLabel(run *record.Run, stage, label string, found findings) error {
	var known []string
	for _, l := range found {
		known = append(known, l.first...)
	}
	text := "no task"
	if stage != "" {
		text += " of the stage " + stage
	}
	text += fmt.Sprintf(" has the label %.200q", label)
	if strings.Trim(label, "0123456789-, ") == "" {
		text += "; the numbers of tasks count from 1, as in 5,7-9"
	} else if near := usage.Nearest(label, known); near != "" {
		text += fmt.Sprintf("; did you mean %q?", near)
	}
	return usage.Errorf("%s\nlist the tasks: %s", text, c.commandFor(run, append([]string{"status", "--tasks"}, stageFlag(stage)...)...))
}

// warnOfNumbers tells of a value that is read as numbers, and is also the label of other tasks.
// A record that cannot be read is for the command itself to report.
func (c *common) warnOfNumbers(p record.Part, choice taskChoice) {
	status, err := p.Run.Status()
	if err != nil {
		return
	}
	for _, text := range choice {
		numbers, err := record.ParseTaskSet(text)
		if err != nil {
			continue
		}
		// A search reads every task, so it is spared where this task's own label shows that there is no mix-up.
		if first := numbers[0][0]; status.Lists(first) {
			if own := p.Run.Labels(status).Of(first); own == text || strings.Trim(own, "0123456789-, ") != "" {
				continue
			}
		}
		found, err := findIn(p.Run, []string{text})
		if others := found.tasks[text]; err == nil && len(others) > 0 && !slices.Equal(others, numbers) {
			c.con.Warn(fmt.Sprintf("--task %s means %s; for the label, which is on %s, write %s",
				text, numbers.Phrase(), others.Phrase(), input.CommandLine([]string{"--task", asLabel + text})))
		}
	}
}

func noTasksYet() error { return usage.Errorf("the stage has not started, so it has no tasks yet") }

// checkListed returns a usage error unless a part of the run lists all the tasks.
func (c *common) checkListed(run *record.Run, p record.Part, listed, tasks record.TaskSet) error {
	missing := tasks.Minus(listed)
	if len(missing) == 0 {
		return nil
	}
	owner := "the run " + c.refOf(run)
	if p.Stage.Name != "" {
		owner = "the stage " + p.Stage.Name
	}
	return usage.Errorf("%s has no task %d; %s lists its %s", owner, missing[0][0],
		c.commandFor(run, append([]string{"status", "--tasks"}, stageFlag(p.Stage.Name)...)...), units.Count(listed.Count(), "task"))
}

func stageNames(stages []record.Stage) string {
	names := make([]string, len(stages))
	for i, s := range stages {
		names[i] = s.Name
	}
	return strings.Join(names, ", ")
}
