package graph

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/outputs"
)

// Brief returns what the runner of a task that is ready must know.
func (g *Graph) Brief(t *Task) *record.Briefing {
	b := &record.Briefing{
		Grounds:     record.Grounds{Turn: g.opts.Turn, Why: record.Text(t.Why()), Basis: g.basis(t), Origin: rand.Uint64() | 1},
		KeepPartial: g.opts.KeepPartial, HashLimit: g.opts.HashLimit,
	}
	if t.more != nil && t.more.remake {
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
	for _, target := range t.targets() {
		for _, path := range g.leftAt(target) {
			if e, left := g.past.writer(path); left != nil && !left.Kept && g.isOwn(t, e, left) {
				b.Own, b.Partial = append(b.Own, left.Path), b.Partial || !e.succeeded
			}
		}
	}
	return b
}

// leftAt returns the paths at which an earlier attempt may have left something of a target.
func (g *Graph) leftAt(target *file) (paths []string) {
	if target.pattern {
		paths, _ = outputs.Match(record.Target{Path: record.Text(target.path), Pattern: true}) // the runner meets the same error
		return paths
	}
	if e := g.past.last[target.path].entry; e != nil && !e.succeeded {
		for _, left := range e.wrote {
			if strings.HasPrefix(string(left.Path), target.path+"/") {
				paths = append(paths, string(left.Path))
			}
		}
	}
	return append(paths, target.path)
}

// isOwn reports whether what an attempt has left may be removed before t runs.
func (g *Graph) isOwn(t *Task, e *entry, left *record.File) bool {
	f := g.onDisk(string(left.Path))
	if g.isAsLeft(f, left) {
		return true
	}
	info, err := os.Lstat(f.path)
	if err != nil || !e.succeeded || left.Link != 0 || !info.Mode().IsRegular() {
		return false // a directory may hold files of the user's by now
	}
	// The task is about to overwrite it in any case. A hard link has only followed its input.
	if !slices.ContainsFunc(t.reads, func(read *file) bool {
		other, err := os.Stat(read.path)
		return err == nil && os.SameFile(info, other)
	}) {
		g.rewritten = append(g.rewritten, f.path)
	}
	return true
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
