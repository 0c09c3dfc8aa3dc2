package graph

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/outputs"
)

// A temporary file is deleted once all its readers are resolved. Its writer stays
// up to date, and its readers go by the stamp that it had. Should one have to run
// after all, the writer is revived first.

// filesDeleted reports whether the task is up to date, and its temporary files are gone.
func (t *Task) filesDeleted() bool { return t.more != nil && t.more.gone }

// remakes reports whether the task runs only to make such files again, which then count as unchanged.
func (t *Task) remakes() bool { return t.more != nil && t.more.remake }

// hold keeps the temporary files that a task reads from being deleted, until it is resolved.
func (g *Graph) hold(t *Task) {
	for _, r := range t.rows {
		g.holdFor(t, r.from)
	}
	for _, f := range t.reads {
		g.holdFor(t, f.writer)
	}
}

// holdFor takes nil for a writer, or the end of a stage for any of its tasks.
func (g *Graph) holdFor(t, writer *Task) {
	if writer == nil || writer == t || !writer.stage.Temporary {
		return
	}
	if holds := t.extras().holds; len(holds) == 0 || holds[len(holds)-1] != writer {
		t.more.holds = append(holds, writer)
		writer.extras().unread++
		writer.more.read = writer != writer.stage.end
	}
}

// release undoes hold, and notes whose files may go now.
func (g *Graph) release(t *Task) {
	if t.stage.Temporary {
		g.spent = append(g.spent, t)
	}
	if t.more == nil {
		return
	}
	for _, writer := range t.more.holds {
		if writer.more.unread--; writer.more.unread == 0 && writer == writer.stage.end {
			g.spent = append(g.spent, writer.stage.tasks...)
		} else if writer.more.unread == 0 {
			g.spent = append(g.spent, writer)
		}
	}
	t.more.holds = nil
}

// isRead reports whether some task is known to read the files of t.
func (t *Task) isRead() bool {
	for at := t; at != nil && at.more != nil; at = at.more.forerunner {
		if at.more.read {
			return true
		}
	}
	return slices.ContainsFunc(t.writes, func(f *file) bool { return f.read && !slices.Contains(t.reads, f) })
}

// hasReaders is isRead, and gives the stages that are not planned yet the benefit of the doubt.
func (g *Graph) hasReaders(t *Task) bool {
	end := t.stage.end.more
	return t.isRead() || (end != nil && end.unread > 0) || slices.ContainsFunc(g.stages[t.stage.index+1:], func(s *stage) bool {
		return !s.planned && (s.parent == t.stage || len(s.Globs)+len(s.Spec.Reads) > 0)
	})
}

func (t *Task) isHeld() bool {
	for at := t; at != nil && at.more != nil; at = at.more.forerunner {
		if at.more.unread > 0 {
			return true
		}
	}
	return t.stage.end.more != nil && t.stage.end.more.unread > 0
}

// reviveFor has a task that must run wait for the deleted files that it reads.
func (g *Graph) reviveFor(t *Task) {
	for _, f := range t.reads {
		if w := f.writer; w != t && g.revive(w, t.stage) {
			g.holdFor(t, w)
			g.wait(t, w)
		}
	}
}

// revive has a task make its deleted files again for a stage. It reports false if w is nil, or has none.
func (g *Graph) revive(w *Task, reader *stage) bool {
	if w == nil || !w.filesDeleted() {
		return false
	}
	w.more.gone, w.more.remake = false, true
	w.state, w.Number, w.why, w.subject = Waiting, 0, remade, reader.title()
	w.stage.open, w.stage.waiting = w.stage.open+1, w.stage.waiting+1
	g.hold(w)
	g.announce(w)
	g.due = append(g.due, w)
	return true
}

// Sweep deletes the temporary files that are of no more use.
func (g *Graph) Sweep() (err error) {
	if slices.ContainsFunc(g.stages, func(s *stage) bool {
		return len(g.spent) > 0 && !s.planned && !s.omitted && len(s.Globs)+len(s.Spec.Reads) > 0
	}) {
		return nil // it may read any of them
	}
	spent := g.spent
	g.spent = nil
	for t := range standing(spent) {
		if (t.state != UpToDate && t.state != Succeeded) || t.isHeld() || !t.isRead() {
			continue
		}
		if t.extras().gone && t.state == Succeeded { // of one that is up to date, a killed run may have left some
			continue
		}
		if slices.ContainsFunc(g.stages, func(s *stage) bool { return !s.planned && s.parent == t.stage }) {
			g.spent = append(g.spent, t)
			continue
		}
		for _, wrote := range t.entry.wrote {
			err = errors.Join(err, g.delete(t, wrote))
		}
	}
	return err
}

// delete removes a temporary file, unless it is the user's by now.
func (g *Graph) delete(t *Task, wrote record.File) (err error) {
	f := &file{path: string(wrote.Path), looked: g.epoch}
	if wrote.Kept || g.files[f.path].writer != t {
		return nil
	}
	if t.state == UpToDate {
		f.looked = 0
	} else if f.now, err = record.AwaitFile(g.ctx, wrote); err != nil {
		return err
	}
	if wrote.Dir {
		err = outputs.Remove(remains(f.path))
	}
	if err != nil || !g.isAsLeft(f, &wrote) {
		return err
	}
	if t.more.gone = true; !wrote.Dir {
		return outputs.Remove(f.path)
	}
	// Half of a directory would pass for the user's edit, and be read. So it goes at one stroke.
	if err := os.Rename(f.path, remains(f.path)); err != nil {
		return err
	}
	return outputs.Remove(remains(f.path))
}

// remains returns where a temporary directory lies while it is deleted.
func remains(dir string) string {
	return filepath.Join(filepath.Dir(dir), fmt.Sprintf(".jobfan-deleting-%x", xxhash.Sum64String(filepath.Base(dir))))
}
