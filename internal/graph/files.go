package graph

import (
	"fmt"
	"iter"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/outputs"
	"github.com/jobfan/jobfan/internal/sys/stamp"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file keeps the table of paths: who writes each, and what it is like.

// clean returns the one spelling of a path.
func (g *Graph) clean(path string) string {
	path = filepath.Clean(path)
	if strings.HasPrefix(path, "..") {
		if inside, ok := strings.CutPrefix(filepath.Join(g.workDir, path), g.workDir); ok && (inside == "" || inside[0] == '/') {
			return filepath.Clean("." + inside)
		}
	}
	if inside, ok := strings.CutPrefix(path, g.workDir); ok && (inside == "" || inside[0] == '/') {
		return filepath.Clean("." + inside)
	}
	return path
}

func (g *Graph) file(path string) *file {
	cleaned := g.clean(path)
	f := g.files[cleaned]
	if f == nil {
		f = &file{path: cleaned}
		g.files[cleaned] = f
	}
	f.dir = f.dir || strings.HasSuffix(path, "/")
	return f
}

// fileOf is file for a path that is likely to be the task's target of this index, which spares a look-up.
func (g *Graph) fileOf(t *Task, index int, path string) *file {
	if index < len(t.writes) && t.writes[index].path == path {
		return t.writes[index]
	}
	return g.file(path)
}

// parents yields the directories above a path, as far as it names them.
func parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for {
			end := strings.LastIndexByte(path, '/')
			if end <= 0 {
				return
			}
			if path = path[:end]; !yield(path) {
				return
			}
		}
	}
}

// declare gives a task its recipe and its files.
func (g *Graph) declare(t *Task, task *record.Task, reads []string, targets []input.Target) error {
	s := t.stage
	t.recipe, t.reads = recipeOf(task, s.setup), make([]*file, 0, len(reads))
	var seen map[*file]bool
	if len(reads) > 8 {
		seen = map[*file]bool{}
	}
	// Replacing the image changes what the task does as much as naming another.
	if image := task.Container; image != "" && (isUsersFile(image) || g.files[g.clean(image)].written()) {
		reads = append(slices.Clip(reads), image)
	}
	from := t
	if len(t.rows) > 0 && t.rows[0].from != nil {
		from = t.rows[0].from
	}
	for i, path := range reads {
		if f := g.fileOf(from, i, path); !seen[f] && (seen != nil || !slices.Contains(t.reads, f)) {
			if t.reads, f.read = append(t.reads, f), true; seen != nil {
				seen[f] = true
			}
		}
	}
	for _, target := range targets {
		f := g.file(target.Path)
		if f.writer == t {
			continue
		}
		f.pattern, s.vague = target.Pattern, s.vague || target.Pattern
		if err := g.claim(t, f, target.Output); err != nil {
			return err
		}
	}
	if len(targets) == 0 {
		more := t.rare()
		content := contentName(s.Name, t.recipe, pathsOf(t.reads), 0)
		more.repeat = s.repeats[content]
		s.repeats = with(s.repeats, content, more.repeat+1)
		more.names = []string{contentName(s.Name, t.recipe, pathsOf(t.reads), more.repeat), inputName(s.Name, task.Labels, more.repeat)}
	}
	return nil
}

func pathsOf(files []*file) []string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.path
	}
	return paths
}

// written reports whether a task that still counts writes the file, which may be nil.
func (f *file) written() bool {
	return f != nil && f.writer != nil && f.writer.state != LeftOut && f.writer.state != Replaced
}

// claim makes t the writer of a file, unless that clashes with another task.
func (g *Graph) claim(t *Task, f *file, output int) error {
	switch abs := f.path; {
	case f.written() && !f.inside:
		return g.clash(t, f.writer, "both write "+f.path)
	case abs == "~" || strings.HasPrefix(abs, "~/"):
		return usage.Errorf("it writes %s, and %s", f.path, noTilde)
	case f.taken:
		return usage.Errorf("it writes %s, which a stage has read before that was known: move this stage above that one", f.path)
	case abs[0] == '.' || abs[0] == '/':
		if !filepath.IsAbs(abs) {
			abs = filepath.Join(g.workDir, abs)
		}
		if strings.HasPrefix(g.workDir+"/", strings.TrimSuffix(abs, "/")+"/") {
			return usage.Errorf("it writes %s, which holds the working directory: name the files that it makes there", f.path)
		}
	}
	if inner := g.holdsWritten[f.path]; inner.written() && inner.writer != t {
		return g.clash(t, inner.writer, fmt.Sprintf("write %s, and %s inside it", f.path, inner.path))
	}
	for dir := range parents(f.path) {
		if g.holdsWritten[dir] != nil && !g.writesDirs {
			break
		}
		if outer := g.files[dir]; outer.written() && outer.writer != t {
			return g.clash(t, outer.writer, fmt.Sprintf("write %s, and %s inside it", dir, f.path))
		}
		g.holdsWritten[dir] = f
	}
	f.writer, f.output, f.inside, f.vouched = t, uint16(output), false, false
	t.writes, g.writesDirs = append(t.writes, f), g.writesDirs || f.dir
	return nil
}

const noTilde = "only a shell takes ~ for the home directory: write the path out"

func (g *Graph) clash(t, other *Task, what string) error {
	if t.stage != other.stage {
		return usage.Errorf("a task of it and one of the stage %s (%s) %s: give each a path of its own", other.stage.Name, other.stage.Where, what)
	}
	return usage.Errorf("the tasks for the inputs %q and %q %s: put what tells them apart into the path, or give them to one task with group-by", other.labels(), t.labels(), what)
}

// findWriter notes if a file lies in a directory that a task writes.
func (g *Graph) findWriter(f *file) {
	if !g.writesDirs || (f.writer != nil && !f.inside) {
		return
	}
	for dir := range parents(f.path) {
		if outer := g.files[dir]; outer != nil && outer.writer != nil {
			f.writer, f.output, f.inside = outer.writer, outer.output, true
		}
	}
}

func (s *stage) isVague() bool { return len(s.shapes) > 0 && (s.vague || !s.planned) }

func (s *stage) writesDirs() bool {
	return slices.ContainsFunc(s.Spec.Writes, func(w input.Output) bool { return strings.HasSuffix(w.Path, "/") })
}

// mayWrite reports whether a path has the shape of one that the stage writes, or lies in or around such a one.
func (s *stage) mayWrite(f *file) bool {
	flat := strings.NewReplacer("/", "\x01")
	return slices.ContainsFunc(s.shapes, func(shape string) bool {
		if strings.HasPrefix(shape, f.path+"/") {
			return true
		}
		shape, path := flat.Replace(shape), flat.Replace(f.path)
		return doublestar.MatchUnvalidated(shape, path) || doublestar.MatchUnvalidated(shape+"\x01*", path)
	})
}

// mayMeet reports whether the stage may write what one of the globs matches, by how they begin.
func (s *stage) mayMeet(globs map[int][]string) bool {
	stem := func(pattern string) string {
		pattern = filepath.Clean(pattern) + "*"
		return pattern[:strings.IndexAny(pattern, `*?[{\`)]
	}
	for _, patterns := range globs {
		for _, pattern := range patterns {
			for _, shape := range s.shapes {
				if a, b := stem(pattern), stem(shape); strings.HasPrefix(a, b) || strings.HasPrefix(b, a) {
					return true
				}
			}
		}
	}
	return false
}

// glob returns what the patterns match among the user's files, and among those that earlier stages write.
func (g *Graph) glob(s *stage, patterns []string) ([]string, error) {
	paths, err := input.Glob(patterns)
	if err != nil {
		return nil, err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return g.isLeftOver(s, g.clean(path)) })
	listed := map[string]bool{}
	for _, path := range paths {
		listed[g.clean(path)] = true
	}
	for _, pattern := range patterns {
		cleaned := g.clean(pattern)
		stem := strings.TrimSuffix(pattern, cleaned) // so that a path is spelt alike before and after it is made
		for _, f := range g.files {
			if f.written() && !f.pattern && !listed[f.path] && doublestar.MatchUnvalidated(cleaned, f.path) && (filepath.Base(f.path)[0] != '.' || filepath.Base(cleaned)[0] == '.') {
				if listed[f.path] = true; g.clean(stem+f.path) == f.path {
					paths = append(paths, stem+f.path)
				} else {
					paths = append(paths, f.path)
				}
			}
		}
	}
	slices.Sort(paths)
	return paths, input.CheckMatched(patterns, paths)
}

// isLeftOver reports whether jobfan made a path, for a task that does not come before the stage.
func (g *Graph) isLeftOver(s *stage, path string) bool {
	for _, path := range slices.AppendSeq([]string{path}, parents(path)) {
		if f := g.files[path]; f.written() {
			return false
		} else if f != nil && f.writer != nil { // its task is left out
			return true
		}
		if e, wrote := g.past.writer(path); wrote != nil && !slices.ContainsFunc(e.reads, func(r record.File) bool { return r.Path == wrote.Path }) {
			later := slices.ContainsFunc(g.stages[s.index:], func(other *stage) bool { return other.Name == e.stage })
			return later || g.isAsLeft(g.file(path), wrote)
		}
	}
	return false
}

// scattered returns the files of a task, with those in its directories in place of them.
func (g *Graph) scattered(t *Task) (files []*file, err error) {
	for _, f := range t.writes {
		if !f.dir && !f.pattern {
			files = append(files, f)
		}
		if !f.dir || f.pattern {
			continue
		}
		if _, err := record.AwaitFile(g.ctx, f.record()); err != nil {
			return nil, err
		}
		paths, err := stamp.Files(f.path)
		if err != nil {
			return nil, fmt.Errorf("cannot list %s: %w", f.path, err)
		}
		for _, path := range paths {
			inner := g.file(path)
			inner.writer, inner.output, inner.inside = t, f.output, true
			files = append(files, inner)
		}
	}
	return files, nil
}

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

// Targets returns the paths that the tasks may write, each followed by a NUL.
func (g *Graph) Targets() (paths []byte) {
	for _, f := range g.files {
		if f.written() && !f.writer.stage.omitted {
			paths = append(append(paths, f.path...), 0)
		}
	}
	for _, s := range g.stages {
		for _, shape := range s.shapes {
			if s.isVague() && !s.omitted {
				paths = append(append(paths, shape...), 0)
			}
		}
	}
	return paths
}

// Uses returns one of another graph's Targets that this one writes too, or "".
func (g *Graph) Uses(targets []byte) string {
	for path := range strings.SplitSeq(string(targets), "\x00") {
		if f := g.files[path]; f.written() && !f.writer.stage.omitted {
			return path
		}
		if strings.Contains(path, "*") && slices.ContainsFunc(g.stages, func(s *stage) bool { return !s.omitted && slices.Contains(s.shapes, path) }) {
			return path
		}
	}
	return ""
}
