package graph

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/outputs"
	"github.com/jobfan/jobfan/internal/sys/stamp"
)

// This file says whether a task is up to date, and if not, why.

// names returns what the past knows a task's attempts by.
func (t *Task) names() []string {
	if len(t.writes) == 0 {
		return t.more.names
	}
	return pathsOf(t.targets())
}

// lastAttempt returns the latest attempt that wrote any of the task's files, or nil.
func (g *Graph) lastAttempt(t *Task) *entry {
	if len(t.writes) == 1 { // the usual task, which is spared a list
		return g.past.last[t.writes[0].path].entry
	}
	for _, name := range t.names() {
		if e := g.past.last[name].entry; e != nil {
			return e
		}
	}
	return nil
}

// judge returns why a task has to run. If it need not, its files are vouched for.
func (g *Graph) judge(t *Task) (why reason, subject string) {
	e := g.lastAttempt(t)
	switch {
	case e == nil:
		for _, f := range t.writes {
			if g.look(f); !f.pattern && f.now.Exists() && !f.now.Dir && !slices.Contains(t.reads, f) {
				return notOurs, f.path
			}
		}
		return neverRan, ""
	case int(e.turn) < g.opts.Since && g.opts.RedoAll:
		return redone, "--force"
	case int(e.turn) < g.opts.Since && t.isRedone():
		return redone, "--redo"
	}
	if why, subject = g.judgeRecipe(t, e); why != upToDate {
		return why, subject
	}
	if !e.succeeded {
		return unfinished, ""
	}
	if why, subject = g.judgeReads(t, e); why != upToDate {
		return why, subject
	}
	return g.judgeWrites(t, e)
}

func (g *Graph) judgeRecipe(t *Task, e *entry) (why reason, subject string) {
	sameReads := slices.EqualFunc(t.reads, e.reads, func(f *file, was record.File) bool { return f.path == string(was.Path) })
	if sameReads && t.recipe == e.recipe {
		return upToDate, ""
	}
	if e.stage != t.stage.Name && len(t.writes) > 0 && t.recipe != e.recipe {
		return overwritten, fmt.Sprintf("%s was last written by the stage %s", t.writes[0].path, e.stage)
	}
	if change := paramChange(e.params, t.stage.params); change != "" {
		return paramChanged, change
	}
	before := outputs.ByPath(e.reads)
	for _, f := range t.reads {
		if _, read := before[record.Text(f.path)]; !read && e.succeeded {
			return readAdded, f.path
		}
		delete(before, record.Text(f.path))
	}
	for _, was := range e.reads {
		if _, left := before[was.Path]; left {
			return readRemoved, string(was.Path)
		}
	}
	for i, changed := range [...]reason{commandChanged, envChanged, dirChanged, setupChanged, containerChanged} {
		if t.recipe[i] != e.recipe[i] {
			return changed, ""
		}
	}
	return upToDate, "" // it reads the same files in another order
}

// judgeReads compares what a task reads with what an attempt at it has read.
func (g *Graph) judgeReads(t *Task, e *entry) (why reason, subject string) {
	var pending string
	for i, f := range t.reads {
		if i >= len(e.reads) || string(e.reads[i].Path) != f.path {
			i = slices.IndexFunc(e.reads, func(was record.File) bool { return string(was.Path) == f.path })
		}
		if i < 0 {
			return readAdded, f.path
		}
		switch was := &e.reads[i]; {
		case g.mayChange(t, f):
			pending = cmp.Or(pending, f.path)
		case !g.sameRead(f, was):
			return readChanged, f.path
		}
	}
	if pending != "" {
		return readMayChange, pending
	}
	if g.basis(t) != e.basis {
		return basisChanged, t.stage.basisText()
	}
	return upToDate, ""
}

// sameRead reports whether a file is as a task read it. If only its time has moved, was gets the new one.
func (g *Graph) sameRead(f *file, was *record.File) bool {
	origin := f.origin
	if f.inside {
		outer := g.around(f)
		if origin = outer.origin; f.writer.filesDeleted() {
			return was.Origin == origin
		} else if f.writer.state == Succeeded && !g.pretending {
			_, _ = record.AwaitFile(g.ctx, outer.record()) // what does not show counts as changed
		}
	} else if origin != 0 && was.Origin == origin && f.writer.stage.Temporary {
		return true // it may have been made again, with other bytes for the same content
	}
	if !g.holds(f, was.Stamp) {
		return false
	}
	if was.Origin != origin || (f.now.Time != was.Time && f.now.Time != 0) {
		was.Origin, was.Time, g.past.changed = origin, f.now.Time, true
	}
	return true
}

// judgeWrites sees that the files of a success are still its own.
func (g *Graph) judgeWrites(t *Task, e *entry) (why reason, subject string) {
	plain := len(t.writes) == 1 && len(e.wrote) == 1 && !t.writes[0].pattern // e was found by its one file
	for _, f := range t.targets() {
		if plain {
			break
		} else if last := g.past.last[f.path].entry; last == nil {
			return outputMissing, f.path
		} else if last != e {
			return overwritten, f.path + " was last written by another task"
		}
	}
	if slices.ContainsFunc(e.names, func(name string) bool { return len(t.writes) == 0 && g.past.last[name].entry != e }) {
		return commandChanged, ""
	}
	gone, edited, kept := false, []*file(nil), []string(nil)
	for i := range e.wrote {
		was := &e.wrote[i]
		f := g.fileOf(t, i, string(was.Path))
		if f.writer != t && !slices.ContainsFunc(t.writes, func(f *file) bool { return f.pattern }) {
			continue // it is no longer declared
		}
		if g.look(f); e.fresh && !f.now.Shows(was.Stamp) && was.Exists() && (f.now.Exists() || !t.stage.Temporary) {
			f.now, _ = record.AwaitFile(g.ctx, *was)
		}
		switch {
		case !plain && g.past.last[f.path].entry != e:
			return overwritten, f.path + " was last written by another task"
		case !f.now.Exists() && t.stage.Temporary && g.hasReaders(t):
			gone = true
		case !f.now.Exists():
			return outputMissing, f.path
		case !g.holds(f, was.Stamp):
			if rival := g.rivalOver(f.path, e); rival != "" {
				return overwritten, f.path + " was last written by the run " + rival
			}
			if edited = append(edited, f); !g.isAsLeft(f, was) {
				kept = append(kept, f.path)
			}
		case f.now.Time != was.Time && f.now.Time != 0:
			was.Time, g.past.changed = f.now.Time, true
		}
	}
	if why, subject = g.accept(t, e, gone, edited); why == upToDate {
		g.edited = append(g.edited, kept...)
	}
	return why, subject
}

// accept makes e the success of a task that is up to date, but for the files that were edited.
func (g *Graph) accept(t *Task, e *entry, gone bool, edited []*file) (why reason, subject string) {
	stamps := make([]stamp.Stamp, len(edited))
	for i, f := range edited {
		stamps[i] = f.now
	}
	if t.entry = e; e.dir != "" && len(e.wrote) == len(t.writes) {
		g.standing += len(e.wrote)
	}
	if g.vouch(t, e.wrote) != nil {
		return overwritten, "another task now writes a file that its pattern had matched"
	}
	for i, f := range edited {
		f.now, f.origin, f.vouched = stamps[i], 0, false
	}
	if gone {
		t.extras().gone = true
	}
	return upToDate, ""
}

// rivalOver returns the id of another run that has written a path since e did, or "".
func (g *Graph) rivalOver(path string, e *entry) string {
	for _, rival := range g.opts.Rivals() {
		if last := rival.last[path].entry; last != nil && last.at > e.at {
			return rival.run.ID()
		}
	}
	return ""
}
