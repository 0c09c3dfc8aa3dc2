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

// errForeign says that an id is that of another user's run.
var errForeign = errors.New("another user has a run of this id")

func (root Root) create(id, name string) (*Run, error) {
	// This directory also tells a run that its parent is a root, where it may share snapshots.
	if err := os.MkdirAll(root.path(sharedBinDir), dirMode); err != nil {
		return nil, writeError(string(root), err)
	}
	path := root.path(id)
	made := os.Mkdir(path, dirMode) == nil // if not, Create says why
	if !made && root.foreignTest()(id) {
		return nil, errForeign
	}
	r, err := Create(path, name)
	if err != nil && made { // these go only if they are empty
		_ = os.Remove(filepath.Join(path, journalsDir))
		_ = os.Remove(path)
	}
	return r, err
}

func (root Root) path(id string) string { return filepath.Join(string(root), id) }

// New makes a run with no name.
func (root Root) New() (*Run, error) {
	return root.create(fmt.Sprintf("%s-%06x", time.Now().Format("20060102-150405"), rand.N(1<<24)), "")
}

// Named returns the run that has this name in the working directory, making it
// if there is none. With fresh it makes one anyway, which takes over the name
// once it has begun.
//
// The id follows from the name, so two commands that start at once meet in one
// run, and only one of them gets its lead.
func (root Root) Named(name string, fresh bool) (*Run, error) {
	stem, number, err := root.lastNamed(name, root.foreignTest())
	if err != nil {
		return nil, err
	}
	if fresh || number == 0 {
		number++
	}
	for ; ; number++ {
		if r, err := root.create(stem+strconv.Itoa(number), name); !errors.Is(err, errForeign) {
			return r, err
		}
	}
}

// Existing is Named for a reader: it returns nil if there is no such run, or no name.
func (root Root) Existing(name string) (*Run, error) {
	stem, number, err := root.lastNamed(name, root.foreignTest())
	if err != nil || number == 0 || name == "" {
		return nil, err
	}
	return Open(root.path(stem + strconv.Itoa(number)))
}

// lastNamed returns what the ids for a name start with, and the number that follows
// in the id of the run that has the name: the highest that has begun, of those that are not left out.
func (root Root) lastNamed(name string, leftOut func(id string) bool) (stem string, last int, err error) {
	workDir, err := WorkDir()
	if err != nil {
		return "", 0, err
	}
	sum := sha256.Sum256([]byte(workDir + "\x00" + name))
	stem = fmt.Sprintf("%s-%x-", Slug(name), sum[:4])
	ids, err := names(string(root))
	var numbers []int
	for _, id := range ids {
		if suffix, ok := strings.CutPrefix(id, stem); ok {
			if n, err := strconv.Atoi(suffix); err == nil && !leftOut(id) {
				numbers = append(numbers, n)
			}
		}
	}
	slices.Sort(numbers)
	last = lastBegun(numbers, func(n int) bool {
		r, err := Open(root.path(stem + strconv.Itoa(n)))
		if err != nil {
			return !errors.Is(err, fs.ErrNotExist) // another error is for the caller to meet
		}
		return r.begun()
	})
	return stem, last, writeError(string(root), err)
}

// lastBegun returns the last of the runs that has begun, or else the last of all, or else zero.
func lastBegun[T comparable](runs []T, begun func(T) bool) (last T) {
	if len(runs) > 1 {
		for _, r := range slices.Backward(runs) {
			if begun(r) {
				return r
			}
		}
	}
	if len(runs) > 0 {
		return runs[len(runs)-1]
	}
	return last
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

// List returns the user's runs, the most recently started last. It passes over what
// is not a readable run.
func (root Root) List() ([]*Run, error) {
	ids, err := names(string(root))
	var runs []*Run
	started, foreign := map[*Run]Micros{}, root.foreignTest()
	for _, id := range ids {
		if strings.HasPrefix(id, trashPrefix) {
			continue
		}
		if r, err := Open(root.path(id)); err == nil && !foreign(id) {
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
		stem, last, err := root.lastNamed(ref, root.foreignTest())
		if err == nil && last == 0 { // an administrator may be looking at a user's run
			stem, last, err = root.lastNamed(ref, func(string) bool { return false })
		}
		if err != nil {
			return nil, err
		}
		for _, path := range []string{root.path(stem + strconv.Itoa(last)), root.path(ref), ref} {
			if info, err := os.Stat(path); err != nil || !info.IsDir() {
				continue
			}
			r, err := Open(path)
			if owner, _ := ownerOf(path); errors.Is(err, fs.ErrPermission) && owner != os.Geteuid() {
				return nil, usage.Errorf("%s belongs to the user %s, and you may not read it; `jobfan list` shows your runs", path, userName(owner))
			} else if !errors.Is(err, fs.ErrNotExist) {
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
	if ref == "" {
		here := slices.DeleteFunc(runs, func(r *Run) bool { return string(r.WorkDir) != workDir })
		if r := lastBegun(here, (*Run).begun); r != nil {
			return r, nil
		}
		return nil, usage.Errorf("no run in %s was started from this directory; `jobfan list` shows them all", root)
	}
	for _, r := range slices.Backward(runs) {
		if string(r.Name) == ref {
			return nil, usage.Errorf("the run named %q was started from %s: go there, or use its id, %s", ref, r.WorkDir, r.ID())
		}
	}
	return nil, usage.Errorf("no run %q in %s; `jobfan list` shows them all", ref, root)
}
