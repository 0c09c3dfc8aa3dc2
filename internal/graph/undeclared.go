package graph

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/input/snapshot"
	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// Undeclared returns a warning for each stage whose commands name files that exist, and that they neither read nor write.
func (g *Graph) Undeclared() (warnings []string) {
	// The tasks of a stage are alike, so the first are enough to look at.
	const mostNamed, mostTasks = 3, 2000
	isFile, declared := map[string]bool{}, map[string]bool{}
	for i, s := range g.stages {
		var named []string
		for t := range g.Tasks(i) {
			if s.omitted || len(named) == mostNamed || t.Index >= mostTasks {
				break
			}
			task := g.Task(t)
			clear(declared)
			for _, f := range slices.Concat(t.reads, t.writes) {
				declared[f.path] = true
			}
			for _, top := range snapshot.UsedBy(task.Env) { // an edit there changes the task
				declared[g.clean(top)] = true
			}
			for _, word := range pathsIn(task.Args, task.Dir) {
				path := g.clean(word)
				if declared[path] || slices.Contains(named, path) {
					continue
				}
				regular, known := isFile[path]
				if !known {
					regular = isUsersFile(path)
					isFile[path] = regular
				}
				if regular && len(named) < mostNamed && !slices.ContainsFunc(slices.Collect(parents(path)), func(dir string) bool { return declared[dir] }) {
					named = append(named, path)
				}
			}
		}
		if len(named) > 0 {
			warnings = append(warnings, fmt.Sprintf("%sthe command names %s, which it neither reads nor writes, so a change there would rerun nothing: add that to reads or writes",
				s.prefix(), strings.Join(named, " and ")))
		}
	}
	return warnings
}

var redirection = lazyregexp.New(`>+\s*\S+`)

// MayRead returns all in a command that may be the path of an input: not what its shell sends output to.
func MayRead(args []string, dir string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		args[i] = redirection().ReplaceAllString(arg, "")
	}
	return pathsIn(args, dir)
}

// pathsIn returns all in a command that may be a path, for one that runs in dir.
func pathsIn(args []string, dir string) (words []string) {
	for i, arg := range roster.Command(args) {
		if arg != "" && (i > 0 || strings.Contains(arg, "/")) && len(arg) < 256 {
			words = append(words, arg)
		}
		if strings.ContainsAny(arg, " \t\n=") {
			words = append(words, strings.FieldsFunc(arg, func(r rune) bool { return strings.ContainsRune(" \t\n=|&;<>()'\"`", r) })...)
		}
	}
	for i, word := range words {
		if dir != "" && !filepath.IsAbs(word) {
			words[i] = filepath.Join(dir, word)
		}
	}
	return words
}

// isUsersFile reports whether a path is a regular file, and no part of the system.
func isUsersFile(path string) bool {
	system := []string{"/usr/", "/bin/", "/sbin/", "/etc/", "/proc/", "/sys/", "/dev/"}
	return !slices.ContainsFunc(system, func(dir string) bool { return strings.HasPrefix(path, dir) }) && isRegular(path)
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
