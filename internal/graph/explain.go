package graph

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
)

// Explain pretends that every task which has to run succeeds, and changes all that it
// writes. So it foretells no less than what a real run would do. It changes no file.
func Explain(ctx context.Context, stages []Stage, past func() (*Past, error), opts Options) (*Graph, error) {
	g, err := begin(ctx, stages, past, opts)
	if err != nil {
		return nil, err
	}
	g.pretending = true
	for more := true; more; {
		more = false
		for i := range g.stages {
			for _, t := range g.News(i) {
				if t.state == Ready {
					g.pretendSuccess(t)
					more = true
				}
			}
			g.settle()
		}
		more = more || slices.ContainsFunc(g.stages, func(s *stage) bool { return len(s.news) > 0 })
	}
	if g.Conclude(); ctx.Err() != nil {
		return nil, record.Cancellation(context.Cause(ctx))
	}
	return g, g.firstError()
}

// pretended stands for the success of a task whose files alone matter.
var pretended = &entry{origin: 1}

func (g *Graph) pretendSuccess(t *Task) {
	g.own(t) // for its remarks
	if !t.remakes() {
		if t.entry = pretended; len(t.writes) == 0 {
			t.entry = &entry{origin: rand.Uint64()}
		}
		t.unknown = slices.ContainsFunc(t.writes, func(f *file) bool { return f.pattern })
		t.stage.unsure = t.stage.unsure || t.unknown
		for _, f := range t.writes {
			f.vouched, f.origin, f.now.Hash = true, 0, rand.Uint64()
		}
	}
	g.resolve(t, Succeeded)
}

// mayChange reports whether, in a pretended run, a task has written a file that t reads.
func (g *Graph) mayChange(t *Task, f *file) bool {
	if !g.pretending {
		return false
	}
	wrote := func(w *Task) bool { return w != t && w.state == Succeeded && !w.remakes() }
	if f.writer != nil {
		return wrote(f.writer)
	}
	return slices.ContainsFunc(g.stages[:t.stage.index], func(s *stage) bool { return s.unsure && s.mayWrite(f) }) ||
		slices.ContainsFunc(g.writtenInReadDirs([]*Task{t})[f.path], func(inner *file) bool { return wrote(inner.writer) })
}

// pretendLate resolves a task whose inputs only a real run would know, and reports whether t is one.
func (g *Graph) pretendLate(t *Task) bool {
	unknown := slices.IndexFunc(t.rows, func(r row) bool {
		if r.from == nil || r.only != nil || r.from.state == Replaced {
			return false
		}
		return r.from.unknown || (t.stage.Scatter && r.from.entry == pretended && r.from.stage.writesDirs())
	})
	if !t.late || unknown < 0 {
		return false
	}
	t.unknown, t.why, t.subject, t.stage.unsure = true, inputsUnknown, t.rows[unknown].from.stage.Name, true
	for _, r := range t.rows {
		for from := range standing([]*Task{r.from}) {
			g.revive(from, t.stage)
		}
	}
	g.reviveAllFor(t.stage, nil)
	g.resolve(t, Succeeded)
	return true
}

// reviveAllFor revives what tasks of a stage that are not known may read: by their paths, or as all tasks of a parent.
func (g *Graph) reviveAllFor(s, parent *stage) {
	patterns := s.Spec.ReadShapes()
	for _, globs := range s.Globs {
		patterns = append(patterns, globs...)
	}
	for _, earlier := range g.stages[:s.index] {
		if earlier.Temporary && !s.revived[earlier] && (earlier == parent || earlier.mayMeet(map[int][]string{0: patterns})) {
			if s.revived == nil {
				s.revived = map[*stage]bool{}
			}
			s.revived[earlier] = true
			for t := range standing(earlier.tasks) {
				g.revive(t, s)
			}
		}
	}
}

// pretendStart gives up on a stage whose inputs only a real run could list, and reports whether s is one.
func (g *Graph) pretendStart(s *stage) bool {
	var before []string
	for _, other := range g.stages {
		if s.upstream[other] && (other.unsure || slices.ContainsFunc(other.tasks, func(t *Task) bool { return t.state != UpToDate })) {
			before = append(before, other.Name)
			s.unsure = s.unsure || other.unsure || other.vague || other.writesDirs() || len(other.Spec.Writes) == 0
		}
	}
	listable := !slices.ContainsFunc(g.tables(s), func(f *file) bool { return g.mayChange(s.start, f) || !exists(f.path) })
	for _, patterns := range s.Globs {
		if _, err := g.glob(patterns); err != nil {
			listable = false
		}
	}
	if s.start.subject = strings.Join(before, " and "); listable || len(before) == 0 {
		if s.unlisted = s.unsure; s.unsure {
			g.reviveAllFor(s, s.parent)
		}
		return false
	}
	g.giveUp(s, s.start.subject)
	return true
}

func (g *Graph) giveUp(s *stage, after string) {
	s.unsure, s.unlisted, s.start.subject = true, true, after
	s.version = rand.Uint64()
	g.reviveAllFor(s, s.parent)
	g.meet(s.end)
	for _, child := range g.stages {
		if child.parent == s {
			g.giveUp(child, after)
		}
	}
}

// A Forecast is a task that would run, or stands for some that are not known yet.
type Forecast struct {
	Stage, Why string
	graph      *Graph
	task       *Task
}

// Task returns the task. It has only Labels, or nothing, if it stands for others.
func (f Forecast) Task() record.Task {
	switch {
	case f.task == nil:
		return record.Task{}
	case f.task.late:
		return record.Task{Labels: f.task.labels()}
	}
	return f.graph.Task(f.task)
}

// Writes returns the task's targets, at a fraction of the cost of Task.
func (f Forecast) Writes() []string {
	if f.task == nil {
		return nil
	}
	return pathsOf(f.task.targets())
}

// Forecasts yields what Explain has found, stage by stage.
func (g *Graph) Forecasts(yield func(Forecast) bool) {
	for _, s := range g.stages {
		for t := range standing(s.tasks) {
			if t.state == Succeeded && !yield(Forecast{s.Name, t.Why(), g, t}) {
				return
			}
		}
		if s.start.why = inputsUnknown; s.unlisted && !yield(Forecast{Stage: s.Name, Why: s.start.Why()}) {
			return
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
