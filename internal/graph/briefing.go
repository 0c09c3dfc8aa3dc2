package graph

import (
	"math/rand/v2"

	"github.com/jobfan/jobfan/internal/record"
)

// Brief returns what the runner of a task that is ready must know.
func (g *Graph) Brief(t *Task) *record.Briefing {
	b := &record.Briefing{
		Grounds:     record.Grounds{Turn: g.opts.Turn, Why: record.Text(t.Why()), Basis: g.basis(t), Origin: rand.Uint64() | 1},
		KeepPartial: g.opts.KeepPartial, HashLimit: g.opts.HashLimit,
	}
	if t.remakes() {
		b.Origin = t.entry.origin
	}
	for _, f := range t.reads {
		if f.inside {
			f = g.around(f)
		}
		if f.vouched && f.writer != t && f.now.Exists() {
			b.Expect = append(b.Expect, f.record())
		}
	}
	b.Own, b.Partial = g.own(t)
	last := g.lastAttempt(t)
	if b.Outdated = last != nil; b.Outdated && last.killed && int(last.id) == t.Number {
		b.Afresh = int(last.attempt) + 1
	}
	return b
}

// around returns the written directory that a file lies in.
func (g *Graph) around(f *file) *file {
	for dir := range parents(f.path) {
		if outer := g.files[dir]; outer != nil && outer.writer == f.writer && !outer.inside {
			return outer
		}
	}
	return f
}

// onDisk returns the file at a path as it is, whatever its writer has said of it.
func (g *Graph) onDisk(path string) *file {
	if f := g.files[path]; f != nil && !f.vouched {
		return f
	}
	return &file{path: path}
}
