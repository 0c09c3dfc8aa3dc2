package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/sys/stamp"
)

// noted holds the paths that Remarks will name. Its texts say what each list means.
type noted struct {
	edited, rewritten, exposed []string
	cleared, spared, marred    []string
	strays, crowded, overtaken []string
}

// Remarks returns what the user should know of the files.
func (g *Graph) Remarks() (remarks []string) {
	tense := func(done, foretold string) string {
		if g.pretending {
			return foretold
		}
		return done
	}
	kept := slices.DeleteFunc(slices.Clone(g.edited), func(path string) bool { // its temporary files were needed after all
		w := g.files[path].writer
		return w != nil && w.remakes()
	})
	orphans := g.orphans()
	changed, aliases := g.changedSinceRead()
	for _, r := range []struct {
		text  string
		paths []string
	}{
		{"kept, though edited since jobfan wrote it: %s\nto make that anew, remove it", kept},
		{"edited since jobfan wrote it, and " + tense("written again as its task had to run", "would be written again as its task has to run") + ": %s", g.rewritten},
		{"edited since jobfan wrote it, and not removed, but its task " + tense("had to run and may have overwritten it", "has to run and may overwrite it") + ": %s", g.exposed},
		{tense("removed", "would be removed") + ", as it appeared during an attempt that did not succeed: %s", g.cleared},
		{"not removed, as it changed after the last sign of a killed attempt: %s\nif that attempt wrote it, remove it", g.spared},
		{"changed in place since an attempt began that did not succeed, so it may be half done: %s\nif so, restore it and run the command again", g.marred},
		{"in a task's directory, but not written by that task: %s\nno scatter takes that, but a task that reads the whole directory sees it; if it is old, remove it", g.strays},
		{"jobfan cannot tell its task's files from older ones in: %s\nif that matters, move the directory away and run the command again", g.crowded},
		{"changed while a task read it, so that task is not up to date: %s\nrun the command again", g.overtaken},
		{"changed after a task read it, so that task is not up to date: %s\nrun the command again", changed},
		{"read under another name than it is written, so its reader does not wait for it: %s\nspell the two alike", aliases},
		{"left in place, though no task writes it any more: %s", orphans},
		{"out of date, and in a directory that a task reads, so it may be in that task's result: %s\nremove it, and run the command again", g.inReadDirs(orphans)},
	} {
		const mostNamed = 10
		paths := slices.Compact(slices.Sorted(slices.Values(r.paths)))
		if more := len(paths) - mostNamed; more > 0 {
			paths = append(paths[:mostNamed], fmt.Sprintf("and %d more", more))
		}
		if len(paths) > 0 {
			remarks = append(remarks, fmt.Sprintf(r.text, strings.Join(paths, ", ")))
		}
	}
	return remarks
}

// changedSinceRead looks again at the read files that no task is known to write, as one
// may have done so by another name. It returns those that have changed, and their other names.
func (g *Graph) changedSinceRead() (changed, aliases []string) {
	if g.pretending || g.epoch == 1 || g.ctx.Err() != nil { // nothing has run, or it is no time to look
		return nil, nil
	}
	g.epoch++
	stale, suspects := map[*file]bool{}, map[*file]bool{}
	for _, s := range g.stages {
		for t := range standing(s.tasks) {
			for _, f := range t.reads {
				if t.state == Failed && f.writer == nil { // it may have met the file half written
					suspects[f] = true
				}
			}
			if t.entry == nil || (t.state != UpToDate && t.state != Succeeded) {
				continue
			}
			for _, was := range t.entry.reads {
				if f := g.files[string(was.Path)]; f != nil && f.writer == nil && !stale[f] && !g.holds(f, was.Stamp) {
					if stale[f] = true; was.Exists() { // or it is overtaken
						changed = append(changed, f.path)
					}
				}
			}
		}
	}
	maps.Copy(suspects, stale)
	for f := range suspects {
		if other := g.files[g.clean(stamp.Real(f.path))]; other.written() {
			aliases = append(aliases, f.path+" is "+other.path)
		}
	}
	return changed, aliases
}

// orphans returns the files that jobfan made for tasks which no longer exist.
func (g *Graph) orphans() (paths []string) {
	if g.standing == len(g.past.last) && !slices.ContainsFunc(g.stages, func(s *stage) bool { return s.vague }) {
		return nil
	}
	// A plain run may be given other inputs each time.
	if slices.ContainsFunc(g.stages, func(s *stage) bool { return s.Name == "" || s.unsure || (s.isVague() && !s.end.resolved()) }) {
		return nil
	}
	for path, last := range g.past.last {
		f, e := g.files[path], last.entry
		if last.file < 0 || f.written() || (f != nil && f.writer == nil && f.read) || g.inWrittenDir(path) {
			continue
		}
		if wrote := &e.wrote[last.file]; e.made(wrote) && g.hasStage(e.stage) && exists(path) {
			paths = append(paths, path)
		} else if (e.succeeded || !wrote.Kept) && g.isAsLeft(g.onDisk(path), wrote) {
			paths = append(paths, path)
		} else if wrote.Dir && exists(remains(path)) {
			paths = append(paths, remains(path))
		}
	}
	return paths
}

func (g *Graph) inWrittenDir(path string) bool {
	return slices.ContainsFunc(slices.Collect(parents(path)), func(dir string) bool { return g.files[dir].written() })
}

// inReadDirs returns those of the paths that lie in a directory which a task reads.
func (g *Graph) inReadDirs(paths []string) (within []string) {
	for _, path := range paths {
		if slices.ContainsFunc(slices.Collect(parents(path)), func(dir string) bool { return g.files[dir] != nil && g.files[dir].read }) {
			within = append(within, path)
		}
	}
	return within
}
