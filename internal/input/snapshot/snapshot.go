// Package snapshot freezes a user's code in a run, so that an edit reaches none
// of its tasks. [Scan] lists the files, [Snapshot.Store] copies them into the run,
// and [Snapshot.Words] points a command to the copy. [Open] finds a stored copy again.
//
// A copy never changes, and its name is a hash of its content. So a task that
// names it is another task after an edit.
package snapshot

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
)

// Variable tells a task what stands for the run's working directory in the copy.
const Variable = "JOBFAN_SNAPSHOT"

// copiesDir holds the copies of a run.
const copiesDir = "snapshots"

// A Snapshot is the files below some paths. They share one copy, in which they lie
// to each other as they did, so that a script finds the modules beside it.
type Snapshot struct {
	// paths, and all other paths of originals, are absolute and lead through no link.
	paths   []string
	workDir string
	// base is the directory that the top of the copy stands for.
	base       string
	pythonPath string
	entries    map[string]entry
	// dir is the top of the copy. It is "" until Store or Foresee.
	dir string
}

// An entry is a file, a link, or a directory that leads to one.
type entry struct {
	mode fs.FileMode
	// target is where a link leads, as an absolute path.
	target string
}

func newSnapshot(paths []string, workDir, pythonPath string) *Snapshot {
	s := &Snapshot{paths: paths, workDir: workDir, base: workDir, pythonPath: pythonPath, entries: map[string]entry{}}
	for _, path := range paths {
		for !within(path, s.base) {
			s.base = filepath.Dir(s.base)
		}
	}
	s.add(workDir, entry{mode: fs.ModeDir})
	return s
}

// add also adds the directories above path.
func (s *Snapshot) add(path string, e entry) {
	for ; !s.has(path) && within(path, s.base); path, e = filepath.Dir(path), (entry{mode: fs.ModeDir}) {
		s.entries[path] = e
	}
}

func (s *Snapshot) has(path string) bool {
	_, ok := s.entries[path]
	return ok
}

// within reports whether path is dir, or lies below it.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// inCopy returns the place of an original in the copy at top.
func (s *Snapshot) inCopy(top, path string) string {
	return filepath.Join(top, strings.TrimPrefix(path, s.base))
}

// Copies returns the copy of each path that was asked for.
func (s *Snapshot) Copies() map[string]string {
	copies := map[string]string{}
	for _, path := range s.paths {
		copies[path] = s.inCopy(s.dir, path)
	}
	return copies
}

// Pair returns the Variable as KEY=VALUE. It makes the content part of the identity of each task that has it.
func (s *Snapshot) Pair() string { return Variable + "=" + s.inCopy(s.dir, s.workDir) }

// HoldsWorkDir reports whether all of the working directory was asked for.
func (s *Snapshot) HoldsWorkDir() bool { return s.holds(s.workDir) }

func (s *Snapshot) holds(path string) bool {
	return slices.ContainsFunc(s.paths, func(frozen string) bool { return within(path, frozen) })
}

// Saved returns what [Open] needs.
func (s *Snapshot) Saved() *record.Snapshot {
	saved := &record.Snapshot{Hash: filepath.Base(s.dir), PythonPath: record.Text(s.pythonPath)}
	for _, path := range s.paths {
		saved.Paths = append(saved.Paths, record.Text(path))
	}
	return saved
}

// Open returns the snapshot that a run has stored, whatever has become of the originals.
func Open(run *record.Run, saved *record.Snapshot) (*Snapshot, error) {
	var paths []string
	for _, path := range saved.Paths {
		paths = append(paths, string(path))
	}
	s := newSnapshot(paths, string(run.WorkDir), string(saved.PythonPath))
	s.dir = s.copyIn(run.Path, saved.Hash)
	err := filepath.WalkDir(s.dir, func(copied string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path, e := filepath.Join(s.base, strings.TrimPrefix(copied, s.dir)), entry{mode: d.Type()}
		if d.Type() == fs.ModeSymlink {
			e.target, err = os.Readlink(copied)
			e.target = absolute(filepath.Dir(path), e.target)
		}
		s.add(path, e)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the run's snapshot: %w; run its command again, with --snapshot", err)
	}
	return s, nil
}

// copyIn returns the place of a copy in a run. It is spelt the same however the
// run was found, as it is part of each task.
func (s *Snapshot) copyIn(run, hash string) string {
	return filepath.Join(resolved(absolute(s.workDir, run)), copiesDir, hash)
}

// UsedBy returns the top of each copy that a task with these variables uses.
func UsedBy(env []string) (tops []string) {
	for _, pair := range env {
		if dir, ok := strings.CutPrefix(pair, Variable+"="); ok {
			for ; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
				if filepath.Base(filepath.Dir(dir)) == copiesDir && len(filepath.Base(dir)) == 2*hashLength {
					tops = append(tops, dir)
				}
			}
		}
	}
	return tops
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// resolved follows the links in as much of an absolute path as exists.
func resolved(path string) string {
	if whole, err := filepath.EvalSymlinks(path); err == nil {
		return whole
	} else if path == filepath.Dir(path) {
		return path
	}
	return filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
}
