package graph

import (
	"context"
	"slices"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/stamp"
)

// This file judges tasks one by one, for a caller that keeps their order itself.

// Declare returns the Files of a task that reads and writes these paths, or a usage error. It looks at none of them.
func Declare(task record.Task, reads, writes, setup []string) (*record.Files, error) {
	task.Files = &record.Files{Setup: hashOf(setup...)}
	for _, path := range reads {
		task.Files.Reads = append(task.Files.Reads, record.Text(path))
	}
	for _, path := range writes {
		task.Files.Writes = append(task.Files.Writes, record.Target{Path: record.Text(path)})
	}
	s, err := newSingle(&task)
	if err != nil {
		return nil, err
	}
	for _, read := range s.t.reads {
		for _, f := range s.t.writes {
			if read.writer == nil && f.liesIn(read.path) {
				return nil, writesIntoRead(read, f)
			}
		}
	}
	return s.t.files(), nil
}

// A Single is one task, with its own copy of what a Past knows of its files. So
// it can be judged while the Past is in other use.
type Single struct {
	g *Graph
	t *Task
	// written holds the read files that a task has just written, perhaps on another host.
	written []record.File
}

func newSingle(task *record.Task) (*Single, error) {
	g, err := newGraph(context.Background(), Options{})
	if err != nil {
		return nil, err
	}
	t := g.newTask(&stage{setup: task.Files.Setup})
	return &Single{g: g, t: t}, g.declareStored(t, task)
}

// Single returns a task with Files, to be judged by the coordinator with the number
// turn. basis is a hash of the results that it builds on, and that are no files of its.
func (p *Past) Single(task *record.Task, basis uint64, turn int) (*Single, error) {
	s, err := newSingle(task)
	if err != nil {
		return nil, err
	}
	g, t := s.g, s.t
	g.opts.Turn, g.past, t.extras().basis = turn, &Past{last: map[string]lastWrite{}}, basis
	if len(t.writes) == 0 { // it has no input by which another could overtake it
		t.more.names = []string{contentName("", t.recipe, pathsOf(t.reads), task.Files.Repeat)}
	}
	copies := map[*entry]*entry{}
	for _, name := range t.names() {
		last := p.last[name]
		if last.entry == nil {
			continue
		}
		if copies[last.entry] == nil {
			e := *last.entry
			e.names, e.reads, e.wrote = nil, slices.Clone(e.reads), slices.Clone(e.wrote)
			copies[last.entry] = &e
		}
		g.past.last[name] = lastWrite{copies[last.entry], last.file}
	}
	for _, f := range t.reads {
		if e, wrote := p.writer(f.path); wrote != nil && e.succeeded && (e.fresh || int(e.turn) == turn) {
			s.written = append(s.written, *wrote)
		}
	}
	return s, nil
}

// Slow reports whether Judge would have to hash much, or to wait for a file to show.
func (s *Single) Slow() bool {
	const mostHashed = 1 << 20
	g, toHash := s.g, int64(0)
	if !s.takeWritten() {
		return true
	}
	e := g.lastAttempt(s.t)
	if e == nil {
		return false
	}
	compare := func(was *record.File) stamp.Stamp {
		f := g.files[string(was.Path)]
		if f == nil { // it is no longer declared
			return stamp.Missing
		}
		if g.look(f); f.now.Size == was.Size && !f.now.Untouched(was.Stamp) && was.Hash != 0 && !f.vouched {
			toHash += was.Size
		}
		return f.now
	}
	for i := range e.reads {
		compare(&e.reads[i])
	}
	for _, f := range s.t.writes {
		if last, wrote := g.past.writer(f.path); wrote != nil && !compare(wrote).Shows(wrote.Stamp) && last.fresh {
			return true
		}
	}
	return toHash > mostHashed
}

// takeWritten takes their writers' word for the read files that show, which spares hashing them. It reports whether all do.
func (s *Single) takeWritten() (all bool) {
	s.written = slices.DeleteFunc(s.written, func(wrote record.File) bool {
		f := s.g.files[string(wrote.Path)]
		if s.g.look(f); f.now.Untouched(wrote.Stamp) || (!wrote.Dir && wrote.Time != 0 && f.now.Shows(wrote.Stamp)) {
			f.now, f.vouched = wrote.Stamp, true
		}
		return f.now.Shows(wrote.Stamp)
	})
	return len(s.written) == 0
}

// Judge returns the number of the success by which the task is up to date, or 0.
// If ctx ends meanwhile, the answer means nothing.
func (s *Single) Judge(ctx context.Context) (success int) {
	g, t := s.g, s.t
	g.ctx = ctx
	for _, wrote := range s.written {
		f := g.files[string(wrote.Path)]
		f.now, _ = record.AwaitFile(ctx, wrote) // what does not show counts as changed
		f.looked = g.epoch
	}
	s.takeWritten()
	if t.why, t.subject = g.judge(t); t.why == upToDate {
		return int(t.entry.id)
	}
	if t.state = Ready; t.why == notOurs { // whose phrase is for users of the command
		t.why = neverRan
	}
	return 0
}

// The remaining methods are for a task that has been judged.

// Brief returns what the task's runner must know.
func (s *Single) Brief() *record.Briefing { return s.g.Brief(s.t) }

// Continues reports whether the attempts under a number, if there were any, began with what the task would begin with now.
func (s *Single) Continues(id int) bool { return s.g.Continues(s.t, ".", id) }

// Success is [Graph.Success] for a task that is up to date.
func (s *Single) Success(last *record.End) record.End { return s.g.Success(s.t, last) }

// Edited returns the files of a task that is up to date that were changed by other means.
func (s *Single) Edited() []string { return s.g.edited }

// Learn takes in the end of an attempt at a task of the run itself.
func (p *Past) Learn(task *record.Task, end *record.End) {
	e := entryOf(task)
	e.learn(".", end)
	e.fresh = end.Job != ""
	p.add(e)
}

// Overtaken reports whether a task with a higher number has been attempted in place of a stored one.
func (p *Past) Overtaken(task *record.Task) bool {
	e := p.last[entryOf(task).names[0]].entry
	return e != nil && int(e.id) > task.ID
}
