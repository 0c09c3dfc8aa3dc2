package graph

import (
	"math/rand/v2"
	"slices"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/outputs"
	"github.com/jobfan/jobfan/internal/sys/stamp"
)

// adopt takes the files of a task as they are, if all are there and nothing that it reads has just been made.
func (g *Graph) adopt(t *Task) bool {
	if len(t.writes) == 0 || slices.ContainsFunc(t.reads, func(f *file) bool {
		return f.writer != nil && f.writer != t && f.writer.state == Succeeded && !f.writer.remakes()
	}) {
		return false
	}
	if e := g.lastAttempt(t); e != nil && (int(e.turn) >= g.opts.Since || (!e.succeeded && slices.ContainsFunc(e.wrote, func(left record.File) bool {
		return g.isAsLeft(g.onDisk(string(left.Path)), &left)
	}))) {
		return false // it has run since the user asked, or its files are half written
	}
	end := &record.End{State: record.Succeeded}
	end.At, end.Seen = record.Now(), &record.Seen{Grounds: record.Grounds{Turn: g.opts.Turn, Basis: g.basis(t), Origin: rand.Uint64() | 1}}
	gone := false
	for _, target := range t.targets() {
		paths, _ := outputs.Match(record.Target{Path: record.Text(target.path), Pattern: target.pattern})
		if len(paths) == 0 && (target.pattern || !t.stage.Temporary || !g.hasReaders(t)) {
			return false
		} else if len(paths) == 0 {
			paths, gone = []string{target.path}, true
		}
		for _, path := range paths {
			end.Wrote = append(end.Wrote, g.adopted(t, g.file(path)))
		}
	}
	for _, f := range t.reads {
		end.Seen.Reads = append(end.Seen.Reads, record.File{Path: record.Text(f.path), Stamp: g.hashed(f), Origin: g.around(f).origin})
	}
	why, _ := g.accept(t, t.newEntry("", end), gone, nil)
	if why == upToDate {
		t.stage.adopted++
	}
	return why == upToDate
}

// adopted returns a file as if t had written it, but that jobfan never removes it, or what is in it.
func (g *Graph) adopted(t *Task, f *file) record.File {
	wrote := record.File{Path: record.Text(f.path), Stamp: g.hashed(f), Kept: true}
	if !wrote.Dir || !f.dir || slices.Contains(t.reads, f) {
		return wrote
	}
	wrote.Within, wrote.Listed = outputs.Within(f.path)
	for i := range wrote.Within {
		wrote.Within[i].Kept = true
	}
	return wrote
}

func (g *Graph) hashed(f *file) stamp.Stamp {
	if g.look(f); f.now.Hash == 0 && !f.vouched && f.now.Exists() && f.now.Size <= g.opts.HashLimit && !g.pretending {
		f.now = f.now.Hashed(g.ctx, f.path)
	}
	return f.now
}
