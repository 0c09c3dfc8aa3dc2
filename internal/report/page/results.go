package page

import (
	"fmt"
	"slices"

	"github.com/jobfan/jobfan/internal/report"
	"github.com/jobfan/jobfan/internal/text/escape"
)

// These keep a page quick, however much the tasks have reported.
const (
	maxCells  = 1_000_000 // of a stage
	cellWidth = 120
)

// A sweep is the results of one stage.
type sweep struct {
	Stage   int
	Tasks   []int // rows of tasks
	Columns []column
	Notes   []string
}

type column struct {
	Name   string
	Metric bool
	Cells  []string
	// Numbers has a digit for each cell, which is 1 if the cell is a number.
	Numbers string
}

// addResults adds a sweep for each stage in which a task has a metric.
func (d *data) addResults(r *report.Report) {
	if r.Results == nil {
		return
	}
	type key struct {
		stage string // only a pipeline's stages number their own tasks
		task  int
	}
	keyOf := func(stage string, task int) key {
		if !r.Pipeline {
			stage = ""
		}
		return key{stage, task}
	}
	results := make(map[key]report.Row, len(r.Results.Rows))
	for _, row := range r.Results.Rows {
		results[keyOf(row.Stage, row.Task)] = row
	}
	first := 0
	for i, s := range r.Stages {
		sw := sweep{Stage: i, Notes: slices.Clone(r.Results.Notes)}
		var rows []report.Row
		for j, t := range s.Tasks {
			if row, ok := results[keyOf(s.Name, t.Number)]; ok {
				sw.Tasks, rows = append(sw.Tasks, first+j), append(rows, row)
			}
		}
		if first += len(s.Tasks); sw.fill(rows, r.Results) {
			d.Results = append(d.Results, sw)
		}
	}
}

// fill adds the columns in which a row has a value, and reports whether a metric is among them.
func (s *sweep) fill(rows []report.Row, results *report.Results) bool {
	used := func(columns []report.Column) []report.Column {
		return slices.DeleteFunc(slices.Clone(columns), func(c report.Column) bool {
			return !slices.ContainsFunc(rows, func(row report.Row) bool { _, ok := row.Cell(c); return ok })
		})
	}
	inputs, metrics := used(results.Inputs), used(results.Metrics)
	if len(metrics) == 0 {
		return false
	}
	if all, room := len(inputs)+len(metrics), max(2, maxCells/len(rows)); all > room {
		inputs = inputs[:min(len(inputs), max(room/2, room-len(metrics)))]
		metrics = metrics[:min(len(metrics), room-len(inputs))]
		s.Notes = append(s.Notes, fmt.Sprintf("this page holds %d of the %d columns; jobfan results has all", room, all))
	}
	for i, c := range slices.Concat(inputs, metrics) {
		cells, numbers := make([]string, len(rows)), make([]byte, len(rows))
		for j, row := range rows {
			text, _ := row.Cell(c)
			if len(text) > cellWidth {
				text = escape.Brief(text, cellWidth)
			}
			cells[j], numbers[j] = text, '0'
			if _, isNumber := report.Number(text); isNumber {
				numbers[j] = '1'
			}
		}
		s.Columns = append(s.Columns, column{c.Title, i >= len(inputs), cells, string(numbers)})
	}
	return true
}
