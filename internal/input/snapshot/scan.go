package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A snapshot is for code. These limits catch data that has slipped in, before any of it is read.
const (
	maxBytes = 256 << 20
	maxFiles = 20_000
)

// Omit says what a snapshot leaves out, besides what git ignores.
type Omit struct {
	// Runs is the directory that runs are kept in.
	Runs string
	// Writes are patterns for what tasks write, in which * matches a slash too.
	Writes []string
}

// A scanner adds files to a snapshot.
type scanner struct {
	*Snapshot
	runs string
	// written matches the paths that tasks write. It may be nil.
	written *regexp.Regexp
	files   int
	bytes   int64
}

// Scan lists the files in paths, which are files or directories. It reads none of them.
func Scan(ctx context.Context, paths []string, omit Omit) (*Snapshot, error) {
	workDir, err := record.WorkDir()
	if err != nil {
		return nil, err
	}
	sc := scanner{runs: resolved(absolute(workDir, omit.Runs))}
	var whole []string
	for _, typed := range paths {
		path := resolved(absolute(workDir, typed))
		if _, err := os.Stat(path); err != nil {
			return nil, usage.Errorf("--snapshot %s: %v: name a file or a directory", typed, errors.Unwrap(err))
		} else if path == sc.runs {
			return nil, usage.Errorf("--snapshot %s is where runs are kept: name the code in it, or choose another --dir", typed)
		}
		whole = append(whole, path)
	}
	sc.Snapshot = newSnapshot(slices.Compact(slices.Sorted(slices.Values(whole))), workDir, os.Getenv(pythonPath))
	for i, path := range whole {
		sc.written = writtenPattern(omit.Writes, workDir, within(workDir, path))
		found, err := sc.scanPath(ctx, path)
		if err != nil {
			return nil, usage.Errorf("--snapshot %s: %w", paths[i], err)
		} else if !found {
			return nil, usage.Errorf("--snapshot %s holds no file but those that git ignores or tasks write: name the files or directories of the code", paths[i])
		}
	}
	return sc.Snapshot, nil
}

// writtenPattern joins patterns into one. A pattern with no text of its own, as from
// writes: {sample}, is taken to mean the working directory, and not the code beside it.
func writtenPattern(patterns []string, workDir string, inWorkDir bool) *regexp.Regexp {
	wildcard := regexp.MustCompile(`\\\*|\\\?|\\\[.+?\\\]`)
	var choices []string
	for _, pattern := range patterns {
		if strings.Trim(pattern, "*/") == "" && !inWorkDir {
			continue
		}
		quoted := regexp.QuoteMeta(strings.ToValidUTF8(resolved(absolute(workDir, pattern)), "*"))
		choices = append(choices, wildcard.ReplaceAllStringFunc(quoted, func(text string) string {
			if text == `\*` {
				return ".*"
			}
			return "(?:.|" + text + ")"
		}))
	}
	if len(choices) == 0 {
		return nil
	}
	return regexp.MustCompile(`(?s)^(?:` + strings.Join(choices, "|") + `)(?:/|$)`)
}

// scanPath adds a path that the user has named, even if git ignores it, and says whether it holds a file.
func (sc *scanner) scanPath(ctx context.Context, path string) (found bool, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return false, err
	} else if !info.IsDir() {
		return sc.scanFile(path, info)
	}
	var kept map[string]bool
	if inRepository(path) && !isIgnored(ctx, path) {
		if kept, err = keptByGit(ctx, path); err != nil {
			return false, err
		}
	}
	return sc.scanDir(ctx, path, kept)
}

// scanDir adds what lies in dir and is in kept, or all if that is nil.
func (sc *scanner) scanDir(ctx context.Context, dir string, kept map[string]bool) (found bool, err error) {
	children, err := os.ReadDir(dir)
	if err != nil {
		return false, err
	}
	for _, child := range children {
		path := filepath.Join(dir, child.Name())
		// Python writes __pycache__ as it runs, which would look like an edit.
		if child.Name() == ".git" || child.Name() == "__pycache__" || path == sc.runs || (kept != nil && !kept[path]) {
			continue
		}
		added, err := sc.scanChild(ctx, path, kept)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // an editor's temporary file may vanish
			return false, err
		}
		found = found || added
	}
	return found, context.Cause(ctx)
}

func (sc *scanner) scanChild(ctx context.Context, path string, kept map[string]bool) (found bool, err error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil, sc.written != nil && sc.written.MatchString(path):
		return false, err
	case !info.IsDir():
		return sc.scanFile(path, info)
	case isRepository(path): // a submodule or a clone, which has its own rules
		if kept, err = keptByGit(ctx, path); err != nil {
			return false, err
		}
	}
	return sc.scanDir(ctx, path, kept)
}

func (sc *scanner) scanFile(path string, info fs.FileInfo) (found bool, err error) {
	e := entry{mode: info.Mode()}
	switch {
	case sc.has(path):
		return true, nil
	case e.mode.Type() == fs.ModeSymlink:
		if e.target, err = os.Readlink(path); err != nil {
			return false, err
		}
		e.target = absolute(filepath.Dir(path), e.target)
		e.target = filepath.Join(resolved(filepath.Dir(e.target)), filepath.Base(e.target))
	case !e.mode.IsRegular(), sc.written != nil && sc.written.MatchString(path):
		return false, nil
	}
	sc.add(path, e)
	const cure = "name only the code, as in --snapshot src, or in a git repository list the data in .gitignore"
	if sc.files, sc.bytes = sc.files+1, sc.bytes+info.Size(); sc.files > maxFiles {
		return false, fmt.Errorf("a snapshot holds at most %s files, and those in %s pass that: %s", humanize.Comma(maxFiles), filepath.Dir(path), cure)
	} else if sc.bytes > maxBytes {
		return false, fmt.Errorf("a snapshot holds at most %s, and %s passes that: %s", humanize.IBytes(maxBytes), path, cure)
	}
	return true, nil
}
