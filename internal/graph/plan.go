package graph

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file turns stages into tasks. A stage is planned at once, unless its
// inputs are files that other tasks may yet make.

// begin plans and decides all that can be without running a task.
func begin(ctx context.Context, stages []Stage, past func() (*Past, error), opts Options) (*Graph, error) {
	g, err := newGraph(ctx, opts)
	if err != nil {
		return nil, err
	}
	if err := g.addStages(stages); err != nil {
		return nil, err
	}
	// Reading the past takes about as long as planning, and only a glob needs it for that.
	past = sync.OnceValues(past)
	go past() //nolint:errcheck // the next call returns the error
	if slices.ContainsFunc(stages, func(s Stage) bool { return len(s.Globs) > 0 }) {
		if g.past, err = past(); err != nil {
			return nil, err
		}
	}
	g.planFrom(slices.DeleteFunc(slices.Clone(g.stages), func(s *stage) bool { return s.parent != nil }))
	if g.past, err = past(); err != nil {
		return nil, err
	}
	if err := g.omitAfter(opts.Until); err != nil {
		return nil, err
	}
	if g.findCycle(); g.firstError() == nil {
		g.settle()
	}
	if ctx.Err() != nil {
		return nil, record.Cancellation(context.Cause(ctx))
	}
	return g, g.firstError()
}

func newGraph(ctx context.Context, opts Options) (g *Graph, err error) {
	opts.HashLimit = cmp.Or(opts.HashLimit, defaultHashLimit)
	if opts.Rivals == nil {
		opts.Rivals = func() []*Past { return nil }
	}
	opts.Rivals = sync.OnceValue(opts.Rivals)
	g = &Graph{ctx: ctx, opts: opts, files: map[string]*file{}, holdsWritten: map[string]*file{}, epoch: 1}
	g.workDir, err = record.WorkDir()
	return g, err
}

func (g *Graph) addStages(stages []Stage) error {
	byName := map[string]*stage{}
	for i, given := range stages {
		s := &stage{Stage: given, index: i, upstream: map[*stage]bool{}, shapes: given.Spec.Shapes(), setup: hashOf(given.Setup...)}
		s.start, s.end = &Task{stage: s, late: true}, &Task{stage: s, late: true, unmet: 1}
		g.stages, byName[s.Name] = append(g.stages, s), s
	}
	for _, s := range g.stages {
		for _, name := range s.Needs {
			s.needs = append(s.needs, byName[name])
			g.wait(s.end, byName[name].end)
		}
		if s.From != "" {
			s.parent = byName[s.From]
			s.upstream[s.parent] = true
		}
	}
	g.unplanned = len(stages)
	return g.checkRedo()
}

func (g *Graph) firstError() error {
	for _, s := range g.stages {
		if s.err != nil && !s.omitted {
			return s.err
		}
	}
	return nil
}

// fail keeps the stage from ending. Its tasks that were made go on.
func (g *Graph) fail(s *stage, err error) {
	if s.err != nil {
		return
	}
	if s.end.unmet++; s.Name != "" {
		err = usage.Errorf("%s: in the stage %s: %w", s.Where, s.Name, err)
	}
	s.err = err
	g.changed(s)
}

// planFrom plans the stages that can be, with all that are made from them, in the order of the file.
func (g *Graph) planFrom(first []*stage) {
	var made []*Task
	var ends []*Task
	for next := slices.Clone(first); len(next) > 0; {
		at := slices.Index(next, slices.MinFunc(next, func(a, b *stage) int { return a.index - b.index }))
		s := next[at]
		if next = slices.Delete(next, at, at+1); !g.canList(s) {
			continue
		}
		if err := g.plan(s); err != nil {
			g.fail(s, err)
			continue
		}
		made, ends = append(made, s.tasks...), append(ends, s.end)
		s.planned, g.unplanned = true, g.unplanned-1
		for _, child := range g.stages {
			if child.parent == s {
				next = append(next, child)
			}
		}
	}
	g.wire(made)
	for _, end := range ends {
		g.meet(end)
	}
}

// canList reports whether the stage's sources are as they will be. If not, its start waits until they are.
func (g *Graph) canList(s *stage) bool {
	if s.start.resolved() {
		return true
	}
	tables := g.tables(s)
	if len(tables)+len(s.Globs) > 0 {
		for _, need := range s.needs {
			g.wait(s.start, need.end)
		}
	}
	for _, f := range tables {
		if g.findWriter(f); f.writer != nil {
			g.wait(s.start, f.writer)
		} else {
			f.taken = !g.awaitVague(s.start, f)
		}
	}
	for _, earlier := range g.stages[:s.index] {
		if len(s.Globs) > 0 && (earlier.isVague() || earlier.writesDirs()) && earlier.mayMeet(s.Globs) {
			g.wait(s.start, earlier.end)
		}
	}
	if s.start.unmet == 0 {
		s.start.state = UpToDate
	}
	return s.start.resolved()
}

// tables returns the files that a stage lists its inputs from.
func (g *Graph) tables(s *stage) (files []*file) {
	for _, source := range s.Spec.Sources {
		if path := source.Path(); path != "" && path != "-" && s.Name != "" {
			files = append(files, g.file(path))
		}
	}
	return files
}

func (g *Graph) plan(s *stage) (err error) {
	if s.Stored != nil {
		return g.planStored(s)
	}
	spec := s.Spec
	spec.Sources = slices.Clone(spec.Sources)
	if s.parent != nil {
		spec.From = s.parent.form
	}
	for _, f := range g.tables(s) {
		if f.vouched && !g.pretending {
			if _, err := record.AwaitFile(g.ctx, f.record()); err != nil {
				return err
			}
		}
	}
	for _, i := range slices.Sorted(maps.Keys(s.Globs)) {
		paths, err := g.glob(s.Globs[i])
		if err != nil {
			return err
		}
		spec.Sources[i] = input.Paths(paths...)
	}
	if s.form, err = spec.Form(); err != nil {
		return err
	}
	s.params = joinParams(s.form.Params())
	rows, err := g.rowsOf(s)
	if err != nil {
		return err
	}
	if err := g.parseRedo(s, rows); err != nil {
		return err
	}
	s.tasks, err = g.makeTasks(s, rows)
	return err
}
