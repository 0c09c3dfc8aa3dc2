// Package outputs has the rules for the files that a task declares to write:
// which of them are jobfan's, and so may be removed. They are the users' data,
// so in doubt a file stays.
package outputs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/stamp"
)

// Match returns the paths that lie at a target, in order. A link counts, wherever it leads.
func Match(target record.Target) ([]string, error) {
	path := string(target.Path)
	if target.Pattern {
		paths, err := doublestar.FilepathGlob(path, doublestar.WithNoHidden(), doublestar.WithNoFollow())
		slices.Sort(paths)
		return paths, err
	}
	if _, err := os.Lstat(path); err != nil {
		return nil, nil // if it is there and cannot be seen, writing it fails and says why
	}
	return []string{path}, nil
}

// Covers reports whether a path is the target, or matches it.
func Covers(target record.Target, path string) bool {
	if target.Pattern {
		return doublestar.MatchUnvalidated(string(target.Path), path)
	}
	return string(target.Path) == path
}

// Present returns all that lies at a task's targets, with no hashes. Directories and links are marked as Kept.
func Present(files *record.Files) (present []record.File, err error) {
	for _, target := range files.Writes {
		paths, err := Match(target)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if info, err := os.Lstat(path); err == nil {
				now := stamp.Stamp{Size: info.Size(), Time: info.ModTime().UnixNano(), Dir: info.IsDir()}
				f := record.File{Path: record.Text(path), Stamp: now, Kept: !info.Mode().IsRegular()}
				if info.Mode()&fs.ModeSymlink != 0 {
					behind, err := os.Stat(path)
					f.Link, f.Dir = LinkAt(path), target.Dir && err == nil && behind.IsDir()
				}
				present = append(present, f)
			}
		}
	}
	return present, nil
}

// Foreign returns what is present and not among a task's own paths, as it begins its first attempt.
func Foreign(present []record.File, own []record.Text) *record.Found {
	found, isOwn := &record.Found{}, map[record.Text]bool{}
	for _, path := range own {
		isOwn[path] = true
	}
	for _, f := range present {
		if isOwn[f.Path] {
			continue
		}
		if found.Files = append(found.Files, f); !f.Dir {
			continue
		}
		within, listed := Within(string(f.Path))
		found.Crowded = found.Crowded || !listed
		for _, inner := range within {
			if inner.Kept = true; !isOwn[inner.Path] {
				found.Files = append(found.Files, inner)
			}
		}
	}
	return found
}

// Within returns the files below a directory, unless they cannot be seen, or are too many to record with each attempt.
func Within(dir string) (within []record.File, listed bool) {
	const mostWithin = 10_000
	paths, err := stamp.Files(dir)
	if err != nil || len(paths) > mostWithin {
		return nil, false
	}
	for _, path := range paths {
		f, _ := Describe(path) // one that cannot be seen is not known again, and so stays
		within = append(within, f)
	}
	return within, true
}

// Describe returns the file at a path as it is now, with no hash of its content.
func Describe(path string) (f record.File, err error) {
	f.Path, f.Link = record.Text(path), LinkAt(path)
	f.Stamp, err = stamp.Take(path)
	return f, err
}

// LinkAt returns record.File.Link for a path, or 0 if that is no link.
func LinkAt(path string) uint64 {
	if text, err := os.Readlink(path); err == nil {
		return xxhash.Sum64String(text) | 1
	}
	return 0
}

// ByPath indexes files, of which a pattern may match thousands.
func ByPath(files []record.File) map[record.Text]record.File {
	if len(files) == 0 {
		return nil
	}
	index := make(map[record.Text]record.File, len(files))
	for _, f := range files {
		index[f.Path] = f
	}
	return index
}

// Ours returns those of the present files that the task's attempts have made or
// changed, given what was found before the first. A file that it reads is never among them.
func Ours(files *record.Files, found *record.Found, present []record.File) (ours []string) {
	before := ByPath(found.Files)
	var reads []string
	for i, f := range present {
		if i == 0 {
			reads = resolved(files.Reads)
		}
		paths := []string{string(f.Path)}
		switch was, existed := before[f.Path]; {
		case was.Dir && f.Dir && was.Link == f.Link && !found.Crowded: // the directory is the user's, but not what is new in it
			paths, _ = stamp.Files(paths[0])
			paths = slices.DeleteFunc(paths, func(path string) bool { return before[record.Text(path)].Kept })
		case existed && (was.Kept || was.Untouched(f.Stamp)):
			continue
		}
		ours = append(ours, slices.DeleteFunc(paths, func(path string) bool { return holdsAny(path, reads) })...)
	}
	return ours
}

// resolved returns the absolute paths by which the working directory and the read files are reached, and those that they lead to.
func resolved(reads []record.Text) (paths []string) {
	for _, read := range append([]record.Text{"."}, reads...) {
		paths = append(paths, located(string(read)))
		if target, err := filepath.EvalSymlinks(paths[len(paths)-1]); err == nil {
			paths = append(paths, target)
		}
	}
	return paths
}

// located returns the absolute path of a file, with the links among its parents resolved.
func located(path string) string {
	path, _ = filepath.Abs(path) // the working directory was there a moment ago
	if parent, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(parent, filepath.Base(path))
	}
	return path
}

// holdsAny reports whether removing path would remove one of the resolved paths.
func holdsAny(path string, resolved []string) bool {
	path = located(path)
	return slices.ContainsFunc(resolved, func(other string) bool { return stamp.Holds(path, other) })
}

// CheckLinks returns an error if a link at a target would have the task write over what it reads.
func CheckLinks(files *record.Files, present []record.File) error {
	for _, f := range present {
		path := string(f.Path)
		if f.Link == 0 || !Names(files, path) || slices.Contains(files.Reads, f.Path) || LinkAt(path) == 0 {
			continue
		}
		behind := stamp.Real(path)
		for _, read := range files.Reads {
			if stamp.Holds(stamp.Real(string(read)), behind) {
				return fmt.Errorf("it writes %s, which is a link to what it reads as %s: remove the link", path, read)
			}
		}
	}
	return nil
}

// Names reports whether a path is itself a target, and so no file in one or match of one.
func Names(files *record.Files, path string) bool {
	return slices.ContainsFunc(files.Writes, func(t record.Target) bool { return !t.Pattern && string(t.Path) == path })
}

// Left returns what the attempts at a task have left, with the stamps that it has now.
func Left(files *record.Files, found *record.Found) (left []record.File, err error) {
	present, err := Present(files)
	for _, path := range Ours(files, found, present) {
		f, _ := Describe(path) // one that cannot be seen is not known again, and so stays
		left = append(left, f)
	}
	return left, err
}

// LeftBy is Left for attempts that nobody has surveyed. What has changed after their
// last sign of life may be the user's, and is Kept. That is not so for a file which
// is itself a target.
func LeftBy(files *record.Files, found *record.Found, alive time.Time) (left []record.File, err error) {
	isLater := func(f record.File) bool {
		var stat unix.Stat_t // a file that is moved here keeps its time of modification
		return unix.Lstat(string(f.Path), &stat) != nil || max(stat.Ctim.Nano(), stat.Mtim.Nano()) > alive.UnixNano()
	}
	all, err := Left(files, found)
	for _, f := range all {
		if !f.Dir || f.Link != 0 {
			f.Kept = !Names(files, string(f.Path)) && isLater(f)
		} else if within, _ := Within(string(f.Path)); slices.ContainsFunc(within, isLater) {
			for _, inner := range within {
				inner.Kept = isLater(inner)
				left = append(left, inner)
			}
			continue
		}
		left = append(left, f)
	}
	return left, err
}

// Remove removes paths, but never what a link leads to.
func Remove(paths ...string) error {
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

// Clear removes what the attempts at a task have left.
func Clear(files *record.Files, found *record.Found) error {
	present, err := Present(files)
	return errors.Join(err, Remove(Ours(files, found, present)...))
}

// MakeParents makes the directories in which a task's targets lie.
func MakeParents(files *record.Files, mkdirAll func(dir string) error) error {
	for _, target := range files.Writes {
		dir := filepath.Dir(string(target.Path))
		if target.Pattern {
			dir, _ = doublestar.SplitPattern(string(target.Path))
		}
		if err := mkdirAll(dir); err != nil {
			return fmt.Errorf("cannot make the directory of %s: %w", target.Path, err)
		}
	}
	return nil
}
