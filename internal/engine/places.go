package engine

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
)

// A place is a path, in the tree of those that unfinished dependents use. Any may be a directory.
type place struct {
	parent *place
	name   string
	inside map[string]*place
	// writer is the last task to be given that writes it. One that has not succeeded stays, for later readers.
	writer *dependent
	// readers have been given since.
	readers map[*dependent]bool
}

// enter has a task follow all that would be in its way, and notes its files. p is the root.
func (p *place) enter(d *dependent) {
	workDir, _ := record.WorkDir() // it was there when the task was checked
	for _, path := range d.task.Files.Reads {
		at := p.find(workDir, path)
		at.around(func(other *place) { d.follow(other.writer, true) })
		if at.readers == nil {
			at.readers = map[*dependent]bool{}
		}
		at.readers[d], d.places = true, append(d.places, at)
	}
	for _, target := range d.task.Files.Writes {
		at := p.find(workDir, target.Path)
		at.around(func(other *place) {
			d.follow(other.writer, false)
			for reader := range other.readers {
				d.follow(reader, false)
			}
		})
		// Whoever follows d now follows all of those.
		at.writer, at.readers, at.inside, d.places = d, nil, nil, append(d.places, at)
	}
}

func (p *place) find(workDir string, path record.Text) *place {
	whole := string(path)
	if !filepath.IsAbs(whole) {
		whole = filepath.Join(workDir, whole)
	}
	for name := range strings.FieldsFuncSeq(whole, func(r rune) bool { return r == '/' }) {
		if p.inside == nil {
			p.inside = map[string]*place{}
		}
		if p.inside[name] == nil {
			p.inside[name] = &place{parent: p, name: name}
		}
		p = p.inside[name]
	}
	return p
}

// around visits p, the directories above it, and all that lies in it.
func (p *place) around(visit func(*place)) {
	for above := p.parent; above != nil; above = above.parent {
		visit(above)
	}
	for next := []*place{p}; len(next) > 0; next = next[1:] {
		visit(next[0])
		next = slices.AppendSeq(next, maps.Values(next[0].inside))
	}
}

// leave forgets a task that is out of the way, and the places that nobody uses any more.
func (p *place) leave(d *dependent) {
	if delete(p.readers, d); p.writer == d && d.failure == nil {
		p.writer = nil
	}
	for ; p.parent != nil && p.parent.inside[p.name] == p && p.writer == nil && len(p.readers)+len(p.inside) == 0; p = p.parent {
		delete(p.parent.inside, p.name)
	}
}
