package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

// The titles of the columns that every table has.
const (
	stageTitle = "stage"
	taskTitle  = "task"
	stateTitle = "state"
)

// Results are a table with a row for each task: what it was given, and what it has reported.
type Results struct {
	// Inputs and Metrics are in the order in which they first came.
	Inputs, Metrics []Column
	Rows            []Row
	// Notes say what the table leaves out.
	Notes []string
}

// A Column is one input or metric.
type Column struct {
	// Title is the Name, with "input." or "metric." before it if another column has that.
	Name, Title string
	id          int
}

// A Row is one task.
type Row struct {
	// Stage is that of a pipeline, or else the task's function, or "".
	Stage string
	Task  int
	State record.State
	cells []cell // by column
}

type cell struct {
	column int
	text   string
}

// Cell returns the task's value in a column, and whether it has one. [Number] says whether that is a number.
func (r Row) Cell(c Column) (string, bool) {
	if i, found := r.find(c.id); found {
		return r.cells[i].text, true
	}
	return "", false
}

func (r Row) find(column int) (int, bool) {
	return slices.BinarySearchFunc(r.cells, column, func(c cell, column int) int { return cmp.Compare(c.column, column) })
}

// ReadResults makes the table of a run as far as it has come, or that of one stage or function.
func ReadResults(run *record.Run, stage string) (*Results, error) {
	parts, err := run.Parts()
	if err != nil {
		return nil, err
	}
	r := resultsReader{only: stage, outlooks: run.Outlooks(), inputs: columnSet{kind: "inputs"}, metrics: columnSet{kind: "metrics"}}
	for _, part := range parts {
		if !r.wants(part.Stage.Name) && part.Stage.Name != "" {
			continue
		}
		if err := r.readPart(part); err != nil {
			return nil, err
		}
	}
	if err := record.CheckStage(stage, r.stages); err != nil {
		return nil, err
	}
	taken := map[string]bool{stageTitle: true, taskTitle: true, stateTitle: true}
	r.Inputs, r.Metrics = r.titled(&r.inputs, "input.", taken), r.titled(&r.metrics, "metric.", taken)
	return &r.Results, nil
}

type resultsReader struct {
	Results
	only            string
	stages          []string
	outlooks        map[string]record.Outlook
	inputs, metrics columnSet
}

// A columnSet is the columns of one kind.
type columnSet struct {
	kind    string
	columns []Column
	ids     map[string]int
	full    bool
}

// wants notes a stage, and reports whether its tasks belong in the table.
func (r *resultsReader) wants(stage string) bool {
	if stage != "" && !slices.Contains(r.stages, stage) {
		r.stages = append(r.stages, stage)
	}
	return r.only == "" || r.only == stage
}

func (r *resultsReader) readPart(part record.Part) error {
	if part.Run == nil {
		return nil
	}
	history, err := part.Run.History()
	if err != nil {
		return err
	}
	outlook, planned := r.outlooks[part.Stage.Name]
	if planned && outlook.Waiting > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("the stage %s has not started again, so only its results that are known to be up to date are shown", part.Stage.Name))
	} else if !planned && part.Stage.State == record.Pending && history.Ended() {
		r.Notes = append(r.Notes, fmt.Sprintf("the stage %s is left out: it is yet to start again, and its earlier results may be out of date", part.Stage.Name))
		return nil
	}
	tasks := history.Reader()
	for standing := range history.Tasks() {
		if planned && !outlook.Kept.Has(standing.Task) {
			continue
		}
		t, err := tasks.Task(standing.Task)
		if err != nil {
			return err
		}
		row := Row{Stage: cmp.Or(part.Stage.Name, strings.Clone(t.Func)), Task: t.ID, State: standing.State}
		if !r.wants(row.Stage) {
			continue
		}
		t.Names = tasks.Names(t.ID)
		for _, input := range inputsOf(t) {
			r.set(&row, &r.inputs, input.Name, input.Value)
		}
		if err := r.addMetrics(&row, part.Run, history); err != nil {
			return err
		}
		r.Rows = append(r.Rows, row)
	}
	return nil
}

// addMetrics adds what the task has reported, and then what it has returned.
func (r *resultsReader) addMetrics(row *Row, run *record.Run, history *record.History) error {
	last, err := history.Last(row.Task)
	if err != nil {
		return err
	}
	metrics, err := history.Metrics(row.Task, last)
	if err != nil {
		return err
	}
	for _, m := range metrics {
		r.set(row, &r.metrics, string(m[0]), string(m[1]))
	}
	if row.State != record.Succeeded || last.End == nil {
		return nil
	}
	result, err := returned(run, last.End)
	for _, m := range members(result) {
		r.set(row, &r.metrics, m.Name, m.Value)
	}
	return err
}

// set keeps none of the memory of its texts, which may be parts of long lines.
func (r *resultsReader) set(row *Row, set *columnSet, name, text string) {
	id, known := set.ids[name]
	if !known {
		if len(set.columns) == timerfile.MaxMetrics {
			set.full = true
			return
		}
		if set.ids == nil {
			set.ids = map[string]int{}
		}
		name, id = strings.Clone(name), len(r.inputs.columns)+len(r.metrics.columns)
		set.ids[name], set.columns = id, append(set.columns, Column{Name: name, id: id})
	}
	text = strings.Clone(clipAt(text, longestCell))
	if i, found := row.find(id); found {
		row.cells[i].text = text
	} else {
		row.cells = slices.Insert(row.cells, i, cell{id, text})
	}
}

// titled returns the columns of a set, with titles that are not taken.
func (r *resultsReader) titled(set *columnSet, prefix string, taken map[string]bool) []Column {
	if set.full {
		r.Notes = append(r.Notes, fmt.Sprintf("the tasks have more than %d %s, and only the first are shown", len(set.columns), set.kind))
	}
	for i, c := range set.columns {
		title := c.Name
		for clash := taken[title]; clash; {
			title = prefix + title
			_, own := set.ids[title]
			clash = own || taken[title]
		}
		set.columns[i].Title, taken[title] = title, true
	}
	return set.columns
}
