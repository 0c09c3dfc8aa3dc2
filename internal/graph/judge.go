package graph

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/outputs"
	"github.com/jobfan/jobfan/internal/sys/stamp"
)

// This file says whether a task is up to date, and if not, why.

// A reason says why a task has to run.
type reason uint8

const (
	upToDate reason = iota
	neverRan
	notOurs
	unfinished
	redone
	overwritten
	paramChanged
	commandChanged
	envChanged
	dirChanged
	setupChanged
	containerChanged
	readAdded
	readRemoved
	readChanged
	readMayChange
	basisChanged
	outputMissing
	remade
	inputsUnknown
)

// phrases holds, for each reason, what is said of one task and of several. The subject goes where %s is.
var phrases = [...]struct{ one, several string }{
	neverRan:         {"it has never run", "never ran"},
	notOurs:          {"it has never run, though %s exists; --adopt would take that as up to date", "never ran, though their files exist"},
	unfinished:       {"its last attempt did not succeed", "did not succeed last time"},
	redone:           {"%s asks for it", "asked for by %s"},
	overwritten:      {"%s", "overwritten by other tasks"},
	paramChanged:     {"the parameter %s", "the parameter %s"},
	commandChanged:   {"its command has changed", "the command changed"},
	envChanged:       {"its env has changed", "env changed"},
	dirChanged:       {"its chdir has changed", "chdir changed"},
	setupChanged:     {"its setup has changed", "setup changed"},
	containerChanged: {"its container has changed", "the container changed"},
	readAdded:        {"it now reads %s", "now reading %s"},
	readRemoved:      {"it no longer reads %s", "no longer reading %s"},
	readChanged:      {"%s has changed", "%s changed"},
	readMayChange:    {"%s will be written again, and may change", "%s may change"},
	basisChanged:     {"the results of %s have changed", "the results of %s changed"},
	outputMissing:    {"%s is missing", "%s missing"},
	remade:           {"its temporary files are needed by %s", "temporary files needed by %s"},
	inputsUnknown:    {"its inputs are known only once %s has run", "known only once %s has run"},
}

// Why says why the task has to run.
func (t *Task) Why() string { return strings.Replace(phrases[t.why].one, "%s", t.subject, 1) }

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
		if origin = outer.origin; f.writer.more != nil && f.writer.more.gone {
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
	gone, edited := false, []*file(nil)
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
				g.edited = append(g.edited, f.path)
			}
		case f.now.Time != was.Time && f.now.Time != 0:
			was.Time, g.past.changed = f.now.Time, true
		}
	}
	return g.accept(t, e, gone, edited)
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
		t.rare().gone = true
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

// adopt takes the files of a task as they are, if all are there and nothing that it reads has just been made.
func (g *Graph) adopt(t *Task) bool {
	if len(t.writes) == 0 || slices.ContainsFunc(t.reads, func(f *file) bool {
		return f.writer != nil && f.writer != t && f.writer.state == Succeeded && (f.writer.more == nil || !f.writer.more.remake)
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
			f := g.file(path)
			end.Wrote = append(end.Wrote, record.File{Path: record.Text(path), Stamp: g.hashed(f), Kept: true})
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

func (g *Graph) hashed(f *file) stamp.Stamp {
	if g.look(f); f.now.Hash == 0 && !f.vouched && f.now.Exists() && f.now.Size <= g.opts.HashLimit && !g.pretending {
		f.now = f.now.Hashed(g.ctx, f.path)
	}
	return f.now
}

// basis returns a hash of the results that a task builds on, and that are no files of its:
// those of tasks that it is made from and that write nothing, and for a task that
// declares no file at all those of the stages that it needs.
func (g *Graph) basis(t *Task) (sum uint64) {
	for _, r := range t.rows {
		if r.from != nil && len(r.from.writes) == 0 {
			sum += r.from.entry.origin
		}
	}
	if len(t.reads)+len(t.writes) == 0 {
		for _, need := range t.stage.needs {
			sum += need.versionOfResults()
		}
	}
	if t.more != nil {
		sum += t.more.basis
	}
	return sum
}

// versionOfResults returns a hash of all that a stage has made. It must be done.
func (s *stage) versionOfResults() uint64 {
	if s.version != 0 {
		return s.version
	}
	s.version = 1
	for t := range standing(s.tasks) {
		switch {
		case t.state == LeftOut:
		case t.entry == nil: // a pretended run cannot tell
			s.version++
		case len(t.writes) == 0 || s.Temporary || t.unknown:
			s.version += t.entry.origin
		default:
			for _, f := range t.writes {
				if content := f.now; !f.pattern && content.Hash != 0 {
					s.version += hashOf(f.path, fmt.Sprint(content.Hash))
				} else if !f.pattern {
					s.version += hashOf(f.path, fmt.Sprint(content.Size, content.Time))
				}
			}
		}
	}
	return s.version
}

func (s *stage) basisText() string {
	names := slices.Clone(s.Needs)
	if s.From != "" {
		names = append(names, s.From)
	}
	if len(names) == 0 {
		return "the tasks that it waits for"
	}
	return "the stage " + strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " or ")
}

// paramChange describes the first parameter that differs between two lists, or returns "".
func paramChange(before, now string) string {
	for pair := range strings.SplitSeq(now, paramSeparator) {
		name, value, _ := strings.Cut(pair, "=")
		for old := range strings.SplitSeq(before, paramSeparator) {
			if was, same := strings.CutPrefix(old, name+"="); same && was != value {
				return fmt.Sprintf("%s has changed from %s to %s", name, was, value)
			}
		}
	}
	return ""
}

// Continues reports whether a stored task that has not succeeded is t, so that
// t may keep its number, and with that its checkpoints and its place in a job.
func (g *Graph) Continues(t *Task, dir string, id int) bool {
	e := g.lastAttempt(t)
	if e == nil || e.dir != dir || int(e.id) != id {
		return true // no attempt at it counts
	}
	if t.state != Ready {
		return false
	}
	why, _ := g.judgeReads(t, e)
	return why == upToDate
}

// Identity returns what Identify would for the task as it is stored.
func (t *Task) Identity() string {
	return identity(t.stage.Name, t.recipe, pathsOf(t.reads), t.names())
}

// Identify returns a short text that two stored tasks share if they do the same.
func Identify(t *record.Task) string {
	if t.Files == nil {
		return ""
	}
	e := entryOf(t)
	return identity(e.stage, e.recipe, textsOf(t.Files.Reads), e.names)
}

func identity(stage string, r recipe, reads, names []string) string {
	return contentName(stage, r, slices.Concat(reads, []string{""}, names), 0)
}
