package graph

import (
	"os"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/outputs"
	"github.com/jobfan/jobfan/internal/sys/stamp"
)

// This file tells a task's own files from the user's, before the task runs again.

// own returns the paths to clear before t runs, and whether it may go on from them instead. It notes what that means for the user's files.
func (g *Graph) own(t *Task) (paths []record.Text, partial bool) {
	for _, target := range t.targets() {
		for _, path := range g.leftAt(target) {
			e, left := g.past.writer(path)
			switch {
			case left == nil:
			case g.isOwn(t, target, e, left):
				paths, partial = append(paths, left.Path), partial || !e.succeeded
			case left.Listed && outputs.LinkAt(path) == left.Link:
				paths = append(paths, g.ownWithin(left)...)
			}
		}
	}
	last := g.lastAttempt(t)
	if last == nil || last.succeeded {
		return paths, false
	}
	if last.ended || last.killed { // or its job may still run
		g.noteMarred(t, last)
	}
	partial = partial && g.beganAlike(t, last)
	for _, left := range last.wrote {
		path := string(left.Path)
		switch {
		case !last.killed || !exists(path) || slices.ContainsFunc(t.targets(), func(f *file) bool { return f.path == path }):
		case left.Kept:
			g.spared = append(g.spared, path)
		case (!partial || !g.opts.KeepPartial) && slices.Contains(paths, left.Path):
			g.cleared = append(g.cleared, path)
		}
	}
	return paths, partial
}

// beganAlike reports whether an attempt had the recipe and the reads that t has now.
func (g *Graph) beganAlike(t *Task, e *entry) bool {
	why, _ := g.judgeRecipe(t, e)
	if why == upToDate {
		why, _ = g.judgeReads(t, e)
	}
	return why == upToDate
}

// noteMarred notes the files that t changes in place, and that are no longer as an attempt found them which did not succeed.
func (g *Graph) noteMarred(t *Task, e *entry) {
	for _, was := range e.reads {
		if f := g.files[string(was.Path)]; f != nil && f.writer == t && !g.holds(g.onDisk(f.path), was.Stamp) {
			g.marred = append(g.marred, f.path)
		}
	}
}

// leftAt returns the paths at which an earlier attempt may have left something of a target.
func (g *Graph) leftAt(target *file) (paths []string) {
	if target.pattern {
		paths, _ = outputs.Match(record.Target{Path: record.Text(target.path), Pattern: true}) // the runner meets the same error
		// Other tasks may write what it matches too.
		return slices.DeleteFunc(paths, func(path string) bool {
			e := g.past.last[path].entry
			return e == nil || !slices.Contains(e.names, target.path)
		})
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

// isOwn reports whether what an attempt has left at a target may be removed before t runs.
func (g *Graph) isOwn(t *Task, target *file, e *entry, left *record.File) bool {
	f := g.onDisk(string(left.Path))
	link := outputs.LinkAt(f.path)
	switch {
	case slices.ContainsFunc(t.reads, func(read *file) bool { return read.path == f.path }):
		return !left.Kept // the runner leaves it in any case
	case link != 0 && e.succeeded && !target.dir && (left.Link == 0 || !left.Kept):
		return true // it is adopted, or stands where jobfan's file did, and the task must not write through it
	case g.isAsLeft(f, left):
		return !left.Kept
	}
	info, err := os.Lstat(f.path)
	if err != nil || !e.succeeded || left.Link != 0 || !info.Mode().IsRegular() {
		return false // a directory may hold files of the user's by now
	}
	if target.pattern { // the task may not write this one again
		g.exposed = append(g.exposed, f.path)
		return false
	}
	// The task is about to overwrite it in any case. A hard link has only followed its input.
	if !slices.ContainsFunc(t.reads, func(read *file) bool {
		other, err := os.Stat(read.path)
		return err == nil && os.SameFile(info, other)
	}) {
		g.rewritten = append(g.rewritten, f.path)
	}
	return !left.Kept
}

// ownWithin returns the files that a task has made in a directory which is not wholly its own, and that are still as it left them.
func (g *Graph) ownWithin(dir *record.File) (paths []record.Text) {
	for i := range dir.Within {
		left := &dir.Within[i]
		switch f := (&file{path: string(left.Path)}); {
		case !g.isAsLeft(f, left):
			if f.now.Exists() {
				g.exposed = append(g.exposed, f.path)
			}
		case !left.Kept:
			paths = append(paths, left.Path)
		}
	}
	return paths
}

// sortWithin parts the files of a written directory into those of its task and the others. Hidden files are neither.
func sortWithin(dir string, wrote *record.File) (made, strays []string, err error) {
	paths, err := stamp.Files(dir)
	known := outputs.ByPath(wrote.Within)
	for _, path := range paths {
		switch _, own := known[record.Text(path)]; {
		case isHidden(dir, path):
		case own || !wrote.Listed:
			made = append(made, path)
		default:
			strays = append(strays, path)
		}
	}
	return made, strays, err
}

func isHidden(dir, path string) bool { return strings.Contains(path[len(dir):], "/.") }

// noteStrays notes what else lies in the directories that t has just written, if they are read.
func (g *Graph) noteStrays(t *Task) {
	for i := range t.entry.wrote {
		wrote := &t.entry.wrote[i]
		f := g.files[string(wrote.Path)]
		switch {
		case !wrote.Dir || !wrote.Kept || f == nil || slices.Contains(t.reads, f):
		case !wrote.Listed:
			g.crowded = append(g.crowded, f.path)
		case f.read:
			_, strays, _ := sortWithin(f.path, wrote) // its reader meets the same error
			g.strays = append(g.strays, strays...)
		}
	}
}

// Unsurveyed reports whether an attempt's runner was killed before it could look at what the attempt had written.
func Unsurveyed(end *record.End) bool {
	return end.State != record.Succeeded && !end.Surveyed && end.Found != nil
}

// ClearUp does what that runner could not: it removes the half-written files, unless
// they are to be kept, and notes in end what is left.
func ClearUp(files *record.Files, end *record.End, keep bool) {
	if !keep {
		_ = outputs.Clear(files, end.Found) // what stays goes before the next attempt
	}
	end.Wrote, _ = outputs.Left(files, end.Found)
}
