package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"
)

// Runs whose tasks declare files must know of each other: two may not write one
// file at once, and one may overwrite what another has made.

const (
	// writersDir, in a root, has a directory for each user and working directory, with an empty file for each such run.
	writersDir  = ".writers"
	targetsFile = "targets"
	madeFile    = "made"
)

// MendStage marks the run of a graph's stage again, if a crash has cut the file that said what it is.
func (l *Lead) MendStage(run *Run, name string) error {
	if run.Format != 0 {
		return nil
	}
	run.Info = Info{Format: format2, Name: Text(name), WorkDir: l.WorkDir, Created: run.Created}
	return l.replace(run.path(runFile), appendLine(nil, &run.Info))
}

func (r *Run) writersPath() string {
	return filepath.Join(filepath.Dir(r.Path), fmt.Sprintf("%s-%d", writersDir, os.Geteuid()), fmt.Sprintf("%x", xxhash.Sum64String(string(r.WorkDir))))
}

// ClaimTargets shows other runs which paths this one may write, each followed by a NUL.
func (l *Lead) ClaimTargets(paths []byte) error {
	if err := l.replace(l.path(targetsFile), paths); err != nil {
		return err
	}
	if err := os.MkdirAll(l.writersPath(), dirMode); err != nil {
		return writeError(l.Path, err)
	}
	return writeError(l.Path, os.WriteFile(filepath.Join(l.writersPath(), l.ID()), nil, fileMode))
}

// Targets returns what ClaimTargets was last given.
func (r *Run) Targets() ([]byte, error) { return readFile(r.path(targetsFile)) }

// Rivals returns the user's other runs that have claimed targets from the same directory.
func (r *Run) Rivals() (runs []*Run) {
	ids, _ := names(r.writersPath()) // what cannot be read is no run to mind
	for _, id := range ids {
		switch run, err := Open(filepath.Join(filepath.Dir(r.Path), id)); {
		case errors.Is(err, fs.ErrNotExist):
			_ = os.Remove(filepath.Join(r.writersPath(), id)) // it has been cleaned
		case err == nil && run.Path != r.Path:
			runs = append(runs, run)
		}
	}
	return runs
}

// Made returns what SaveMade was last given, or nothing.
func (r *Run) Made() []byte {
	data, _ := readFile(r.path(madeFile)) // the journals say it all again
	return data
}

// SaveMade keeps a digest of what the journals say of files.
func (l *Lead) SaveMade(data []byte) error { return l.replace(l.path(madeFile), data) }
