package graph

import (
	"cmp"
	"fmt"
	"strings"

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
	labels, _ := t.stage.columns(t.rows)
	return labels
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
