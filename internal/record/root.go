package record

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A Root is a directory of runs.
type Root string

// DefaultRoot returns $JOBFAN_DIR, or else jobfan in the user's state directory.
func DefaultRoot() (Root, error) {
	if dir := os.Getenv("JOBFAN_DIR"); dir != "" {
		return Root(dir), nil
	}
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", usage.Errorf("no place for the run's record, as %w: set JOBFAN_DIR", err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	return Root(filepath.Join(state, "jobfan")), nil
}

func (root Root) create(id, name string) (*Run, error) {
	// This directory also tells a run that its parent is a root, where it may share snapshots.
	if err := os.MkdirAll(filepath.Join(string(root), sharedBinDir), dirMode); err != nil {
		return nil, writeError(string(root), err)
	}
	return Create(filepath.Join(string(root), id), name)
}

// New makes a run with no name.
func (root Root) New() (*Run, error) {
	return root.create(fmt.Sprintf("%s-%06x", time.Now().Format("20060102-150405"), rand.N(1<<24)), "")
}

// Named returns the run that has this name in the working directory, making it
// if there is none. With fresh it makes one anyway, which takes over the name.
//
// The id follows from the name, so two commands that start at once meet in one
// run, and only one of them gets its lead.
func (root Root) Named(name string, fresh bool) (*Run, error) {
	stem, last, err := root.lastNamed(name)
	if err != nil {
		return nil, err
	}
	if fresh || last == 0 {
		last++
	}
	return root.create(stem+strconv.Itoa(last), name)
}

// lastNamed returns what the ids for a name start with, and the highest number that follows.
func (root Root) lastNamed(name string) (stem string, last int, err error) {
	workDir, err := WorkDir()
	if err != nil {
		return "", 0, err
	}
	sum := sha256.Sum256([]byte(workDir + "\x00" + name))
	stem = fmt.Sprintf("%s-%x-", Slug(name), sum[:4])
	ids, err := names(string(root))
	for _, id := range ids {
		if suffix, ok := strings.CutPrefix(id, stem); ok {
			n, _ := strconv.Atoi(suffix)
			last = max(last, n)
		}
	}
	return stem, last, writeError(string(root), err)
}

// Slug returns a short form of text that is safe as the name of a file or a job.
func Slug(text string) string {
	slug := strings.Trim(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, text), "-_")
	return cmp.Or(slug[:min(len(slug), 32)], "run")
}

// List returns the runs, the most recently started last. It passes over what
// is not a readable run.
func (root Root) List() ([]*Run, error) {
	ids, err := names(string(root))
	var runs []*Run
	started := map[*Run]Micros{}
	for _, id := range ids {
		if r, err := Open(filepath.Join(string(root), id)); err == nil {
			command, _ := r.Command() // if it is damaged, the run's own time stands in
			runs, started[r] = append(runs, r), command.At
		}
	}
	slices.SortFunc(runs, func(a, b *Run) int {
		return cmp.Or(cmp.Compare(started[a], started[b]), cmp.Compare(a.Path, b.Path))
	})
	return runs, err
}

// Find returns the run that ref means: a name given in the working directory,
// an id, or the path of a run. An empty ref means the run that was last started
// from the working directory.
func (root Root) Find(ref string) (*Run, error) {
	if ref != "" {
		stem, last, err := root.lastNamed(ref)
		if err != nil {
			return nil, err
		}
		for _, path := range []string{filepath.Join(string(root), stem+strconv.Itoa(last)), filepath.Join(string(root), ref), ref} {
			if info, err := os.Stat(path); err != nil || !info.IsDir() {
				continue
			}
			if r, err := Open(path); !errors.Is(err, fs.ErrNotExist) {
				return r, err
			}
		}
	}
	workDir, err := WorkDir()
	if err != nil {
		return nil, err
	}
	runs, err := root.List()
	if err != nil {
		return nil, err
	}
	for _, r := range slices.Backward(runs) {
		switch {
		case ref == "" && string(r.WorkDir) == workDir:
			return r, nil
		case ref != "" && string(r.Name) == ref:
			return nil, usage.Errorf("the run named %q was started from %s: go there, or use its id, %s", ref, r.WorkDir, r.ID())
		}
	}
	if ref == "" {
		return nil, usage.Errorf("no run in %s was started from this directory; `jobfan list` shows them all", root)
	}
	return nil, usage.Errorf("no run %q in %s; `jobfan list` shows them all", ref, root)
}
