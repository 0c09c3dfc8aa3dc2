package graph

import (
	"maps"
	"slices"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/outputs"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file moves tasks on: from waiting to ready or up to date, and from there to their ends.

// settle decides all tasks that wait for nothing more.
func (g *Graph) settle() {
	for len(g.due) > 0 && g.ctx.Err() == nil {
		t := g.due[0]
		g.due = g.due[1:]
		switch s := t.stage; {
		case s.omitted, t.state != Waiting:
		case t == s.end:
			g.endStage(s)
		case t == s.start:
			g.startStage(s)
		default:
			g.decide(t)
		}
	}
}

func (g *Graph) startStage(s *stage) {
	if s.start.state = UpToDate; g.pretending && g.pretendStart(s) {
		return
	}
	g.planFrom([]*stage{s})
}

// endStage fails a gather that has no inputs, if its old result would pass for that of none.
func (g *Graph) endStage(s *stage) {
	if s.Spec.Gather && s.planned && len(s.tasks) == 0 && !g.pretending {
		for _, path := range slices.Sorted(maps.Keys(g.past.last)) {
			if e, wrote := g.past.writer(path); wrote != nil && e.stage == s.Name && !g.files[path].written() && exists(path) {
				g.fail(s, usage.Errorf("no input is left to gather, and %s is still there from earlier ones: give it inputs, or remove that", path))
				return
			}
		}
	}
	g.resolve(s.end, UpToDate)
}

func (g *Graph) decide(t *Task) {
	if g.pretending && g.pretendLate(t) {
		return
	}
	if t.late || (g.anyLeftOut && t.lacksInputs()) {
		g.replace(t)
		return
	}
	// A writer may have turned up, or be making its files again.
	for _, f := range t.reads {
		if g.findWriter(f); f.writer != nil && f.writer != t {
			g.wait(t, f.writer)
		}
	}
	if t.unmet > 0 {
		return
	}
	if !t.remakes() {
		if t.why, t.subject = g.judge(t); t.why == upToDate || (g.opts.Adopt && t.why != redone && g.adopt(t)) {
			g.resolve(t, UpToDate)
			return
		}
	}
	if g.reviveFor(t); t.unmet == 0 {
		t.state = Ready
		t.stage.waiting--
		g.announce(t)
	}
}

// resolve lets those go on that wait for t.
func (g *Graph) resolve(t *Task, state State) {
	s := t.stage
	if t != s.end && (t.state == Waiting || t.state == Replaced) {
		s.waiting--
	}
	t.state, g.anyLeftOut = state, g.anyLeftOut || state == LeftOut
	for _, follower := range t.followers {
		g.meet(follower)
	}
	t.followers = nil
	if g.announce(t); t == s.end {
		return
	}
	g.release(t)
	if s.open--; !t.counted {
		t.counted = true
		g.meet(s.end)
	}
}

// lacksInputs reports whether something that the task is made from is left out, or has been replaced.
func (t *Task) lacksInputs() bool {
	return t.stage.form != nil && slices.ContainsFunc(t.rows, func(r row) bool { return r.from != nil && r.from.state >= LeftOut }) ||
		slices.ContainsFunc(t.reads, func(f *file) bool { return f.writer != nil && f.writer != t && !f.written() })
}

// replace makes new tasks of the inputs that t turns out to have.
func (g *Graph) replace(t *Task) {
	s := t.stage
	rows, err := g.rowsLeft(t)
	if err == nil && len(rows) == 0 && s.Spec.Gather && len(s.tasks) == 1 {
		err = usage.Errorf("no input is left to gather, as none of the tasks that make them has succeeded")
	}
	if err != nil {
		g.fail(s, err)
		return
	}
	t.state = Replaced // its paths are free
	if names := t.extras().names; names != nil {
		s.repeats[contentName(s.Name, t.recipe, pathsOf(t.reads), 0)]--
	}
	var heirs []*Task
	if len(rows) > 0 {
		if heirs, err = g.makeTasks(s, rows); err != nil {
			t.state = Waiting
			g.fail(s, err)
			return
		}
	}
	for _, heir := range heirs {
		heir.extras().forerunner = t
	}
	t.more.heirs = heirs
	g.wire(heirs)
	if len(heirs) == 0 {
		g.anyLeftOut = true
		s.leftOut++
	}
	g.resolve(t, Replaced)
}

// rowsLeft returns the inputs of a task as they are now known to be.
func (g *Graph) rowsLeft(t *Task) (rows []row, err error) {
	s := t.stage
	if s.form == nil {
		return nil, nil
	}
	for _, r := range t.rows {
		switch {
		case r.from == nil:
			rows = append(rows, r)
		case r.only != nil && r.only.written():
			rows = append(rows, row{r.cells, r.only.writer, r.only})
		case r.only == nil:
			own := r.cells[len(r.cells)-len(s.own[0]):]
			for from := range standing([]*Task{r.from}) {
				if rows, err = g.appendRows(rows, s, from, own); err != nil {
					return nil, err
				}
			}
		}
	}
	if t.late || !g.anyLeftOut { // its heirs look at what they read
		return rows, nil
	}
	return slices.DeleteFunc(rows, func(r row) bool {
		made, _, _ := t.make([]row{r}) // one that cannot be made says so when it is built
		return slices.ContainsFunc(made.reads, func(path string) bool {
			f := g.files[g.clean(path)]
			return f != nil && f.writer != nil && f.writer != t && !f.written()
		})
	}), nil
}

// Finish takes the end of a task that was ready. dir is that of the run which holds it.
func (g *Graph) Finish(t *Task, dir string, end *record.End) {
	g.epoch++
	defer g.settle()
	var e *entry
	if end.Seen != nil {
		e = t.newEntry(dir, end)
		g.past.add(e)
		g.cleared, g.marred = append(g.cleared, textsOf(end.Seen.Removed)...), append(g.marred, textsOf(end.Seen.Marred)...)
		if !e.succeeded {
			g.noteMarred(t, e)
		}
	}
	if end.State != record.Succeeded || e == nil {
		if t.state = Failed; end.State == record.Failed && t.stage.AllowFailures {
			g.resolve(t, LeftOut)
		}
		g.changed(t.stage)
		return
	}
	// A job of an earlier coordinator's may have started it before its files were as they are now.
	if t.entry = e; e.turn != int32(g.opts.Turn) {
		if why, subject := g.judgeReads(t, e); why != upToDate {
			t.Number, t.why, t.subject = 0, why, subject
			g.announce(t)
			return
		}
	}
	for _, read := range e.reads {
		if !read.Exists() {
			g.overtaken = append(g.overtaken, string(read.Path))
		}
	}
	if err := g.vouch(t, e.wrote); err != nil {
		t.state = Failed
		g.fail(t.stage, err)
		return
	}
	g.noteStrays(t)
	g.resolve(t, Succeeded)
}

// vouch takes the files of a task as they are given, and adds those that its patterns have matched.
func (g *Graph) vouch(t *Task, files []record.File) error {
	for i, wrote := range files {
		f := g.fileOf(t, i, string(wrote.Path))
		if f.writer != t || f.inside {
			pattern := slices.IndexFunc(t.writes, func(p *file) bool {
				return p.pattern && outputs.Covers(record.Target{Path: record.Text(p.path), Pattern: true}, f.path)
			})
			if pattern < 0 {
				continue // it wrote that when it was declared otherwise
			}
			if err := g.claim(t, f, int(t.writes[pattern].output)); err != nil {
				return err
			}
			f.matched = true
		}
		f.now, f.origin, f.vouched = wrote.Stamp, t.entry.origin, true
	}
	return nil
}

// LeaveOut lets the tasks after t go on without it.
func (g *Graph) LeaveOut(t *Task) {
	if !t.resolved() {
		g.resolve(t, LeftOut)
		g.settle()
	}
}

// Retry makes a task ready again that has failed.
func (g *Graph) Retry(t *Task) {
	t.state = Ready
	g.announce(t)
}

// Conclude is for when no task runs or is ready. It names a cycle among those that were made late.
func (g *Graph) Conclude() {
	if g.firstError() == nil {
		g.findCycle()
	}
}

// Success returns the end that says, in the record, that a task is up to date. last is the one that its Record names, if any.
func (g *Graph) Success(t *Task, last *record.End) record.End {
	end := record.End{Attempt: record.Attempt{At: record.Now()}}
	grounds := record.Grounds{Why: "its files were adopted"}
	if last != nil && last.Seen != nil {
		end, grounds = *last, last.Seen.Grounds
	}
	grounds.Turn, grounds.Basis, grounds.Origin = g.opts.Turn, t.entry.basis, t.entry.origin
	end.Seen, end.Wrote = &record.Seen{Grounds: grounds, Reads: t.entry.reads}, t.entry.wrote
	return end
}
