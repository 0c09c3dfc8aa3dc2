package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/units"
)

// The table keeps to 100 columns by cutting names and commands. Only a line to
// paste is never cut.
const (
	nameWidth    = 16
	commandWidth = 48
	whyWidth     = 37
	whichWidth   = 26
	lineWidth    = 84
)

// WriteTable writes the report for a person at a terminal.
func WriteTable(w io.Writer, r *Report) error {
	buffer := bufio.NewWriter(w)
	t := table{tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)}
	t.heading(r)
	t.problems(r)
	t.stages(r.Stages)
	t.slowest(r.Stages)
	t.timers(r.Timers)
	t.suggestions(r.Stages)
	_ = t.Flush() // the buffer keeps the first error
	return buffer.Flush()
}

// A table aligns the rows between one empty line and the next.
type table struct{ *tabwriter.Writer }

func (t table) row(cells ...string) { fmt.Fprintln(t, strings.Join(cells, "\t")) }

// titled returns a function that writes rows, and the titles before the first.
func (t table) titled(titles ...string) func(cells ...string) {
	return func(cells ...string) {
		if titles != nil {
			t.row()
			t.row(titles...)
		}
		titles = nil
		t.row(cells...)
	}
}

func (t table) heading(r *Report) {
	for _, pair := range [][2]string{
		{"run", r.Run}, {"name", r.Name}, {"command", r.Title},
		{"started", r.Began.Format(time.DateTime)}, {"state", r.StateText()}, {"wall time", duration(r.Wall)},
	} {
		if pair[1] != "" {
			t.row(pair[0], brief(pair[1], lineWidth-3))
		}
	}
	if len(r.Stages) == 1 || len(r.CriticalPath) == 0 {
		return
	}
	title, line := "critical path", ""
	for i, s := range r.CriticalPath {
		step := label(s) + " " + duration(s.Wall)
		if len(line)+len(step)+3 > lineWidth {
			t.row(title, line)
			title, line = "", ""
		}
		if i > 0 {
			step = " > " + step
		}
		line = strings.TrimSpace(line + step)
	}
	t.row(title, line)
}

// problems lists what has failed or waits, and apart from that what has recovered.
func (t table) problems(r *Report) {
	row := t.titled("ERROR")
	for _, e := range r.Errors() {
		for whole := range strings.SplitSeq(e.String(), "\n") {
			for _, line := range wrapped(escape.Terminal(whole), lineWidth+nameWidth) {
				row(line)
			}
		}
	}
	for _, kind := range []Prospect{StillFailed, TryingAgain, Recovered} {
		row := t.titled(strings.ToUpper(string(kind)), "TASKS", "CAUSE", "WHICH")
		for _, s := range r.Stages {
			for _, f := range s.Failures {
				if f.Prospect == kind {
					row(label(s), fmt.Sprint(len(f.Tasks)), f.Title(), s.some(f.Tasks))
				}
			}
		}
	}
	row = t.titled("PENDING", "TASKS", "WHICH", "WAITING FOR")
	for _, s := range r.Stages {
		if s.Counts.Pending > 0 {
			cells := []string{label(s), fmt.Sprint(s.Counts.Pending), s.some(s.pending())}
			for _, line := range wrapped(escape.Terminal(s.WaitingText()), whyWidth) {
				row(append(cells, brief(line, whyWidth))...)
				cells = make([]string, len(cells))
			}
		}
	}
}

// some names the first of the tasks at these indices.
func (s *Stage) some(tasks []int) string {
	var names []string
	for _, i := range tasks[:min(len(tasks), whichWidth)] {
		names = append(names, s.Tasks[i].Label)
	}
	return brief(cmp.Or(strings.Join(names, ", "), "-"), whichWidth)
}

// wrapped breaks text into lines between its words.
func wrapped(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func (t table) stages(stages []*Stage) {
	kind := "STAGE"
	if len(stages) > 0 && stages[0].Function {
		kind = "FUNCTION"
	}
	row := t.titled(kind, "STATE", "TASKS", "WALL", "QUEUE", "CPU USE", "PEAK MEM", "ASKED")
	for _, s := range stages {
		tasks, efficiency := fmt.Sprint(s.Counts.Total()), "-"
		if s.Counts.Succeeded < s.Counts.Total() {
			tasks = fmt.Sprintf("%d/%s", s.Counts.Succeeded, tasks)
		}
		if s.Efficiency > 0 {
			efficiency = fmt.Sprintf("%.0f%%", 100*s.Efficiency)
		}
		row(label(s), string(s.State), tasks, duration(s.Wall), duration(s.QueueWait),
			efficiency, size(s.PeakMemory), size(s.AskedMemory))
	}
}

func (t table) slowest(stages []*Stage) {
	row := t.titled("SLOWEST", "TASK", "TIME", "LABEL")
	for _, s := range stages {
		for _, i := range s.Slowest[:min(len(s.Slowest), 3)] {
			task := s.Tasks[i]
			var note string
			if task.State != record.Succeeded {
				note = "(" + string(task.State) + ") "
			} else if len(task.Attempts) > 1 {
				note = fmt.Sprintf("(%d attempts) ", len(task.Attempts))
			}
			row(label(s), fmt.Sprint(task.Number), duration(task.Busy()), brief(note+task.Label, commandWidth))
		}
	}
}

func (t table) timers(timers []Timer) {
	row := t.titled("TIMER", "COUNT", "TOTAL", "MIN", "MEDIAN", "P95", "MAX")
	for _, timer := range timers {
		row(brief(timer.Name, 2*nameWidth), fmt.Sprint(timer.Count),
			duration(timer.Total), duration(timer.Min), duration(timer.Median), duration(timer.P95), duration(timer.Max))
	}
}

func (t table) suggestions(stages []*Stage) {
	row := t.titled("NEXT TIME")
	for _, s := range stages {
		if s.Suggested != "" {
			row(label(s), s.SuggestionToPaste())
		}
	}
}

// label keeps the end of a function's name, as the functions of one module start alike.
func label(s *Stage) string {
	if name := []rune(escape.Terminal(s.Name)); s.Function && len(name) > nameWidth {
		return "..." + string(name[len(name)-nameWidth:])
	}
	return brief(s.Name, nameWidth)
}

// duration keeps at least three digits, and writes "-" for one that is not known.
func duration(d time.Duration) string {
	if d <= 0 {
		return "-"
	}
	unit := time.Duration(1)
	for d/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	return units.FormatDuration(d, unit)
}

func size(bytes int64) string {
	if bytes <= 0 {
		return "-"
	}
	return humanize.IBytes(uint64(bytes))
}

// brief escapes first, so that the escapes count toward the width.
func brief(text string, most int) string { return escape.Brief(escape.Terminal(text), most) }
