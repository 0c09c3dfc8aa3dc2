package graph

import (
	"runtime"
	"slices"
	"sync"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/outputs"
	"github.com/jobfan/jobfan/internal/sys/stamp"
)

// This file asks the disk what files are like, and no more often than it must.

func (f *file) record() record.File {
	return record.File{Path: record.Text(f.path), Stamp: f.now, Origin: f.origin}
}

// look brings what is known of a file up to date. One that cannot be seen counts as missing.
func (g *Graph) look(f *file) {
	if f.vouched || f.looked == g.epoch {
		return
	}
	if now, _ := stamp.Take(f.path); f.looked == 0 || !now.Untouched(f.now) {
		f.now = now
	}
	f.looked = g.epoch
}

// lookAtAll looks at the files of many tasks at once, which is most of the time of a run with nothing to do.
func (g *Graph) lookAtAll(tasks []*Task) {
	const worthSharing = 256
	var files []*file
	for _, t := range tasks {
		for _, list := range [...][]*file{t.reads, t.writes} {
			for _, f := range list {
				if f.looked == 0 && !f.vouched && !f.pattern {
					files, f.looked = append(files, f), g.epoch
				}
			}
		}
	}
	var lookers sync.WaitGroup
	// A shared file system answers many questions in the time of one.
	for part := range slices.Chunk(files, max(worthSharing, len(files)/max(8, runtime.GOMAXPROCS(0))+1)) {
		lookers.Go(func() {
			for _, f := range part {
				f.now, _ = stamp.Take(f.path)
			}
		})
	}
	lookers.Wait()
}

// holds reports whether a file has the content that it had with a stamp.
func (g *Graph) holds(f *file, was stamp.Stamp) bool {
	if g.look(f); f.now.Size != was.Size || !was.Exists() {
		return false
	}
	if !f.now.Untouched(was) && was.Hash != 0 && f.now.Hash == 0 && !f.vouched {
		f.now = f.now.Hashed(g.ctx, f.path)
	}
	return f.now.Same(was)
}

// isAsLeft reports whether a path is still what an attempt left there. A link is, wherever it has come to lead.
func (g *Graph) isAsLeft(f *file, left *record.File) bool {
	if left.Link != 0 {
		return outputs.LinkAt(f.path) == left.Link
	}
	return g.holds(f, left.Stamp)
}
