package record

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A run is deleted in three steps. Whoever deletes it first takes the next
// coordinator's number, so that nobody leads the run meanwhile. Then one rename
// takes the whole run away. Only then are its files removed.

// trashPrefix begins the name of a run that has been taken away.
const trashPrefix = ".jobfan-deleted-"

var (
	// ErrDeleted is wrapped by the error for a run that was deleted after it had been opened.
	ErrDeleted = errors.New("has been deleted")
	// ErrOvertaken says that a run has had another coordinator since the caller looked.
	ErrOvertaken = errors.New("the run has had a new coordinator meanwhile")
)

// OrDeleted returns err, which may be nil, unless the run is no longer there.
// Missing files mostly read as empty ones, so a reader asks this last.
func (r *Run) OrDeleted(err error) error {
	if _, statErr := os.Stat(r.Path); errors.Is(statErr, fs.ErrNotExist) {
		return usage.Errorf("the run %s %w meanwhile, as by jobfan clean", r.ID(), ErrDeleted)
	}
	return err
}

// Remove deletes a run that nobody leads.
func (r *Run) Remove() error {
	last, err := r.Coordinator()
	switch {
	case err != nil:
		return err
	case last.MayLive():
		return &LedError{r, last}
	}
	return r.RemoveAfter(context.Background(), last)
}

// RemoveAfter deletes the run, and the shared snapshots that no other run uses.
// The caller has found it at rest after this coordinator, and gets ErrOvertaken if that is no longer so.
func (r *Run) RemoveAfter(ctx context.Context, last Coordinator) error {
	if last.beats == 0 || last.Deleting { // it may be just about to say who it is, or to take the run away
		now, err := r.awaitGone(ctx, -1)
		if err != nil && now.Deleting {
			return err
		} else if _, led := errors.AsType[*LedError](err); led || (err == nil && now != last) {
			return ErrOvertaken
		} else if err != nil {
			return err
		}
	}
	snapshots := r.sharedBin()
	// Another may have deleted the run, and a new one may have its name by now.
	if now, err := r.Coordinator(); err != nil {
		return err
	} else if now.Number != last.Number || now.Process != last.Process {
		return ErrOvertaken
	}
	won, err := r.claimNumber(last.Number+1, beat{Process: new(process.Self()), Deleting: true})
	switch {
	case noRoom(err): // nor can anybody else take the lead, and deleting is how room is made
	case err != nil:
		return r.OrDeleted(writeError(r.Path, err))
	case !won:
		return ErrOvertaken
	}
	trash := filepath.Join(filepath.Dir(r.Path), trashPrefix+rand.Text())
	if err := os.Rename(r.Path, trash); err != nil {
		// With no room for a new name, it is enough that the directory is no run any more.
		if err := os.Remove(r.path(runFile)); err != nil {
			return r.OrDeleted(err)
		}
		trash = r.Path
	}
	return errors.Join(RemoveTree(trash), snapshots.prune())
}

// RemoveTree is os.RemoveAll for a tree with read-only directories, such as the copy of a user's code.
func RemoveTree(top string) error {
	if err := os.RemoveAll(top); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// What stays read-only is reported by the removal.
	_ = filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(top)
}

func noRoom(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// Sweep removes the files of runs whose deletion was cut short.
func (root Root) Sweep() error {
	entries, err := names(string(root))
	foreign := root.foreignTest()
	for _, name := range entries {
		if strings.HasPrefix(name, trashPrefix) && !foreign(name) {
			trash := &Run{Path: filepath.Join(string(root), name)}
			snapshots := trash.sharedBin()
			err = errors.Join(err, RemoveTree(trash.Path), snapshots.prune())
		}
	}
	return err
}
