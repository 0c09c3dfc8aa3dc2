package graph

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file makes the tasks of a stage from its inputs.

func (g *Graph) rowsOf(s *stage) (rows []row, err error) {
	for cells, err := range s.form.Cells() {
		if err != nil {
			return nil, err
		} else if s.parent == nil {
			rows = append(rows, row{cells: cells})
		} else {
			s.own = append(s.own, cells)
		}
	}
	if s.parent == nil {
		return rows, nil
	}
	if err := CheckSize(len(s.parent.tasks) * len(s.own)); err != nil {
		return nil, err
	}
	rows = make([]row, 0, len(s.parent.tasks)*len(s.own))
	for from := range standing(s.parent.tasks) {
		for _, own := range s.own {
			if rows, err = g.appendRows(rows, s, from, own); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}

// maxTasks bounds a stage, all of whose tasks are held in memory.
const maxTasks = 10_000_000

// CheckSize returns a usage error if a stage cannot have so many inputs.
func CheckSize(inputs int) error {
	if inputs <= maxTasks {
		return nil
	}
	return usage.Errorf("there are %d inputs or more, and tasks that declare files are limited to %d: split the input", inputs, maxTasks)
}

// appendRows adds the inputs that a task of the parent gives a stage, each with cells of the stage's own.
func (g *Graph) appendRows(rows []row, s *stage, from *Task, own []string) ([]row, error) {
	if from.state == LeftOut {
		return rows, nil
	}
	cells := from.stage.form.PassOn(func(yield func([]string) bool) {
		for _, r := range from.rows {
			if !yield(r.cells) {
				return
			}
		}
	})
	if len(own) > 0 {
		cells = slices.Concat(cells, own)
	}
	if !s.Scatter || !from.filesKnown(s) {
		return append(rows, row{cells: cells, from: from}), nil
	}
	files, err := g.scattered(from)
	for _, f := range files {
		rows = append(rows, row{cells, from, f})
	}
	return rows, err
}

// filesKnown reports whether a stage that is made from the task can tell which files it gets.
func (t *Task) filesKnown(reader *stage) bool {
	if t.late || t.unknown {
		return false
	}
	return t.resolved() || !slices.ContainsFunc(t.writes, func(f *file) bool { return f.pattern || (f.dir && reader.Scatter) })
}

// makeTasks makes a task of each group of rows. They wait for nothing yet.
func (g *Graph) makeTasks(s *stage, rows []row) (tasks []*Task, err error) {
	for group := range input.Group(s.form, rows, func(r row) []string { return r.cells }) {
		t := g.newTask(s)
		t.rows = group
		if t.late = slices.ContainsFunc(group, func(r row) bool { return r.from != nil && r.only == nil && !r.from.filesKnown(s) }); t.late {
			s.vague = true
		} else if err := g.build(t); err != nil {
			return nil, err
		}
		tasks = append(tasks, t)
		if len(tasks)%(1<<12) == 0 && g.ctx.Err() != nil {
			return nil, context.Cause(g.ctx)
		}
	}
	return tasks, nil
}

func (g *Graph) newTask(s *stage) *Task {
	g.planned++
	return &Task{stage: s, order: g.planned}
}

// build works out a task's command and files.
func (g *Graph) build(t *Task) error {
	made, targets, err := t.make(t.rows)
	if err != nil {
		return err
	}
	if s := t.stage; len(made.Resources) > 0 && s.Admit != nil {
		if key := fmt.Sprint(made.Resources); !s.admitted[key] {
			if err := s.Admit(made.Resources); err != nil {
				return fmt.Errorf("for the input %q: %w", made.Labels, err)
			}
			s.admitted = with(s.admitted, key, true)
		}
	}
	return g.declare(t, &made.Task, made.reads, targets)
}

func with[V bool | int](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

// A madeTask is a task without its Files.
type madeTask struct {
	record.Task
	reads []string
}

// make returns the task that these rows would give.
func (t *Task) make(rows []row) (made madeTask, targets []input.Target, err error) {
	s := t.stage
	inputs := make([]input.Row, len(rows))
	for i, r := range rows {
		inputs[i] = r.input()
	}
	task, targets, err := s.form.Task(inputs)
	if s.Wrap != nil {
		task.Args = s.Wrap(task.Args)
	}
	made.Task = record.Task{Args: task.Args, Env: task.Env, Dir: task.Dir, Container: task.Container, Resources: task.Resources, Label: task.Label}
	made.Input, _ = task.Input.(json.RawMessage)
	made.reads = task.Reads
	made.Labels, made.Names = s.columns(rows)
	return made, targets, err
}

func (r row) input() input.Row {
	in := input.Row{Cells: r.cells}
	if r.from == nil {
		return in
	}
	in.Files = make([][]string, len(r.from.stage.Spec.Writes))
	files := r.from.writes
	if r.only != nil {
		files = []*file{r.only}
	}
	for _, f := range files {
		if !f.pattern {
			in.Files[f.output] = append(in.Files[f.output], f.path)
		}
	}
	return in
}

// planStored makes the tasks of a run that has no file to make them from.
func (g *Graph) planStored(s *stage) error {
	for i := range s.Stored {
		stored, t := &s.Stored[i], g.newTask(s)
		t.extras().stored = stored
		if err := g.declareStored(t, stored); err != nil {
			return err
		}
		s.tasks = append(s.tasks, t)
	}
	return nil
}

func (g *Graph) declareStored(t *Task, stored *record.Task) error {
	var reads []string
	var targets []input.Target
	if stored.Files != nil {
		for _, path := range stored.Files.Reads {
			reads = append(reads, string(path))
		}
		for _, target := range stored.Files.Writes {
			if target.Dir {
				target.Path += "/"
			}
			targets = append(targets, input.Target{Path: string(target.Path), Pattern: target.Pattern})
		}
	}
	return g.declare(t, stored, reads, targets)
}

// Task returns a task as the record is to hold it.
func (g *Graph) Task(t *Task) record.Task {
	var task record.Task
	if t.more != nil && t.more.stored != nil {
		task = *t.more.stored
		task.ID = 0
	} else {
		made, _, _ := t.make(t.rows) // build has seen that it can be made
		task = made.Task
	}
	task.Files = t.files()
	return task
}

// Caption returns what the task would say of itself now. It costs nothing in a stage with one column and no label.
func (t *Task) Caption() (c record.Caption) {
	if t.more != nil && t.more.stored != nil {
		return record.Caption{Label: t.more.stored.Label}
	}
	if t.stage.Spec.Label != "" {
		made, _, _ := t.make(t.rows) // build has seen that it can be made
		c.Label = made.Label
	}
	if len(t.rows) > 1 || len(t.rows[0].cells) > 1 || t.rows[0].only != nil {
		c.Labels, c.Names = t.stage.columns(t.rows)
	}
	return c
}

// columns returns the inputs by which a task of these rows is shown, and their names.
func (s *stage) columns(rows []row) (labels, names []string) {
	inputs := make([]input.Row, len(rows))
	for i, r := range rows {
		inputs[i].Cells = r.cells
	}
	labels, names = s.form.Labels(inputs), s.form.Names(inputs)
	if only := rows[0].only; only != nil && !s.form.Grouped() {
		return append(labels, only.path), append(names, "file")
	}
	return labels, names
}

func (t *Task) files() *record.Files {
	s := t.stage
	files := &record.Files{Stage: record.Text(s.Name), Setup: s.setup, Params: splitParams(s.params)}
	if t.more != nil {
		files.Repeat = t.more.repeat
	}
	for _, f := range t.reads {
		files.Reads = append(files.Reads, record.Text(f.path))
	}
	for _, f := range t.targets() {
		files.Writes = append(files.Writes, record.Target{Path: record.Text(f.path), Pattern: f.pattern, Dir: f.dir})
	}
	return files
}

// targets returns what the task declares to write, without what its patterns have matched.
func (t *Task) targets() []*file {
	if i := slices.IndexFunc(t.writes, func(f *file) bool { return f.matched }); i >= 0 {
		return t.writes[:i]
	}
	return t.writes
}
