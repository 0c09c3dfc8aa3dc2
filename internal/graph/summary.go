package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/text/units"
)

// This file puts what a graph has decided into words.

func (s *stage) prefix() string {
	if s.Name == "" {
		return ""
	}
	return "stage " + s.Name + ": "
}

func (t *Task) labels() []string {
	if t.stage.form == nil {
		return t.more.stored.Labels
	}
	rows := make([]input.Row, len(t.rows))
	for i, r := range t.rows {
		rows[i].Cells = r.cells
	}
	return t.stage.form.Labels(rows)
}

// Count returns how many of a stage's tasks are in each state.
func (g *Graph) Count(stage int) (counts [Replaced]int) {
	for t := range standing(g.stages[stage].tasks) {
		counts[t.state]++
	}
	return counts
}

// Summary returns a line that says how many of a stage's tasks had to run, and why.
func (g *Graph) Summary(stage int) string {
	type tally struct {
		first *Task
		count int
		// varied says that they differ in their subjects.
		varied bool
	}
	s, counts := g.stages[stage], g.Count(stage)
	var byReason [len(phrases)]tally
	total, stale := 0, 0
	for t := range standing(s.tasks) {
		if total++; t.why == upToDate || t.state == Waiting || t.state == UpToDate {
			continue
		}
		r := &byReason[t.why]
		r.first, r.count, stale = cmp.Or(r.first, t), r.count+1, stale+1
		r.varied = r.varied || r.first.subject != t.subject
	}
	var reasons, parts []string
	for why, r := range byReason {
		if r.count == 0 {
			continue
		}
		subject := r.first.subject
		if r.varied {
			subject += " and others"
		}
		text := strings.Replace(phrases[why].several, "%s", subject, 1)
		if r.count < stale {
			text += fmt.Sprintf(" (%d)", r.count)
		}
		reasons = append(reasons, text)
	}
	verb := "had to run"
	if g.pretending {
		verb = "would run"
	}
	if stale > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s %s: %s", stale, units.Count(total, "task"), verb, strings.Join(reasons, "; ")))
	} else if counts[UpToDate] > 0 {
		parts = append(parts, units.Count(counts[UpToDate], "task")+" up to date")
	}
	if s.adopted > 0 {
		parts = append(parts, fmt.Sprintf("%d adopted", s.adopted))
	}
	if n := counts[Waiting]; n > 0 {
		parts = append(parts, units.Count(n, "task")+" not run, for lack of an earlier result")
	}
	if s.leftOut > 0 {
		parts = append(parts, units.Count(s.leftOut, "task")+" left out, for lack of an earlier result")
	}
	switch {
	case s.unlisted:
		parts = append(parts, "its inputs are listed once "+s.start.subject+" has run")
	case len(parts) == 0 && !s.planned:
		parts = append(parts, "not run, for lack of an earlier result")
	case len(parts) == 0 && s.Name == "":
		return "" // the command warns of that
	case len(parts) == 0:
		parts = append(parts, "it has no tasks")
	}
	return s.prefix() + strings.Join(parts, "; ")
}

// Remarks returns what the user should know of the files.
func (g *Graph) Remarks() (remarks []string) {
	for _, r := range []struct {
		text  string
		paths []string
	}{
		{"kept, though edited since jobfan wrote it: %s\nto make that anew, remove it", g.edited},
		{"edited since jobfan wrote it, and written again as its task had to run: %s", g.rewritten},
		{"changed while a task read it, so that task is not up to date: %s\nrun the command again", g.overtaken},
		{"left in place, though no task writes it any more: %s", g.orphans()},
	} {
		const mostNamed = 10
		paths := slices.Compact(slices.Sorted(slices.Values(r.paths)))
		if more := len(paths) - mostNamed; more > 0 {
			paths = append(paths[:mostNamed], fmt.Sprintf("and %d more", more))
		}
		if len(paths) > 0 {
			remarks = append(remarks, fmt.Sprintf(r.text, strings.Join(paths, ", ")))
		}
	}
	return remarks
}

// orphans returns the files that jobfan made for tasks which no longer exist.
func (g *Graph) orphans() (paths []string) {
	if g.standing == len(g.past.last) && !slices.ContainsFunc(g.stages, func(s *stage) bool { return s.vague }) {
		return nil
	}
	// A plain run may be given other inputs each time.
	if slices.ContainsFunc(g.stages, func(s *stage) bool { return s.Name == "" || s.unsure || (s.isVague() && !s.end.resolved()) }) {
		return nil
	}
	for path, last := range g.past.last {
		if f := g.files[path]; last.file >= 0 && !f.written() && (f == nil || f.writer != nil || !f.read) {
			if g.isAsLeft(g.onDisk(path), &last.entry.wrote[last.file]) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
