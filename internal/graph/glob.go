package graph

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
)

// This file matches paths against patterns: those of globs, and the shapes of what a stage may write.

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
func (g *Graph) glob(patterns []string) ([]string, error) {
	paths, err := input.Glob(patterns)
	if err != nil {
		return nil, err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return g.isLeftOver(g.clean(path)) })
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

// isLeftOver reports whether jobfan made a path, for a task that is not planned so far.
func (g *Graph) isLeftOver(path string) bool {
	for _, path := range slices.AppendSeq([]string{path}, parents(path)) {
		if f := g.files[path]; f.written() {
			return false
		} else if f != nil && f.writer != nil { // its task is left out
			return true
		}
		if e, wrote := g.past.writer(path); wrote != nil && e.made(wrote) {
			return g.hasStage(e.stage) || g.isAsLeft(g.file(path), wrote)
		}
	}
	return false
}

// made reports whether one of an attempt's files is of its making: none that it changed in place, or that came after it was killed.
func (e *entry) made(wrote *record.File) bool {
	return (e.succeeded || !wrote.Kept) && !slices.ContainsFunc(e.reads, func(r record.File) bool { return r.Path == wrote.Path })
}

// hasStage reports whether a stage is still there. If not, the user may have put files of their own in place of its.
func (g *Graph) hasStage(name string) bool {
	return slices.ContainsFunc(g.stages, func(s *stage) bool { return s.Name == name })
}
