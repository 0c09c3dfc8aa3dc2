package graph

import (
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file keeps the table of paths: who reads and writes each.

// clean returns the one spelling of a path.
func (g *Graph) clean(path string) string {
	path = filepath.Clean(path)
	abs := path
	if strings.HasPrefix(path, "..") { // it may lead back into the working directory
		abs = filepath.Join(g.workDir, path)
	}
	if inside, ok := strings.CutPrefix(abs, g.workDir); ok && (inside == "" || inside[0] == '/') {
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

func (f *file) liesIn(dir string) bool {
	if dir == "." {
		return f.path[0] != '/' && !strings.HasPrefix(f.path, "../")
	}
	return strings.HasPrefix(f.path, dir+"/")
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
	if image := task.Container; image != "" && (isRegular(image) || g.files[g.clean(image)].written()) {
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
		more := t.extras()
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

// scattered returns the files of a task, with those that it wrote in its directories in place of them.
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
		wrote := &record.File{}
		if at := slices.IndexFunc(t.entry.wrote, func(w record.File) bool { return string(w.Path) == f.path }); at >= 0 {
			wrote = &t.entry.wrote[at]
		}
		paths, strays, err := sortWithin(f.path, wrote)
		if err != nil {
			return nil, fmt.Errorf("cannot list %s: %w", f.path, err)
		}
		g.strays = append(g.strays, strays...)
		for _, path := range paths {
			inner := g.file(path)
			inner.writer, inner.output, inner.inside = t, f.output, true
			files = append(files, inner)
		}
	}
	return files, nil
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

// Uses returns one of another graph's Targets that this one writes too, or in or around, or else "".
func (g *Graph) Uses(targets []byte) string {
	writes := func(f *file) bool { return f.written() && !f.writer.stage.omitted }
	for path := range strings.SplitSeq(string(targets), "\x00") {
		if writes(g.files[path]) || writes(g.holdsWritten[path]) {
			return path
		}
		for dir := range parents(path) {
			if writes(g.files[dir]) {
				return path
			}
		}
		if strings.Contains(path, "*") && slices.ContainsFunc(g.stages, func(s *stage) bool { return !s.omitted && slices.Contains(s.shapes, path) }) {
			return path
		}
	}
	return ""
}
