package record

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/internal/sys/reexec"
)

// sharedBinDir, in a root, holds a hard link to each snapshot that its runs use.
const sharedBinDir = ".bin"

// Snapshot copies the running program into the run and returns the copy's
// path. Jobs start from the copy, so rebuilding the program while they wait
// changes nothing for them.
func (r *Run) Snapshot() (string, error) {
	self, err := os.Open(reexec.Self())
	if err != nil {
		return "", fmt.Errorf("cannot read this program, to copy it for its jobs: %w", err)
	}
	defer self.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, self)
	if err != nil {
		return "", err
	}
	if err := r.mkdir(binDir); err != nil {
		return "", err
	}
	name := fmt.Sprintf("jobfan-%x", hash.Sum(nil)[:12])
	own, shared := r.path(binDir, name), filepath.Join(filepath.Dir(r.top()), sharedBinDir, name)
	_ = os.Link(shared, own) // sharing only saves space
	if info, err := os.Stat(own); err == nil && info.Size() == size {
		return own, nil
	}

	// A child forked meanwhile would hold the copy open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	err = replace(own, func(f *os.File) error {
		_, err := io.Copy(f, io.NewSectionReader(self, 0, size))
		return errors.Join(err, f.Chmod(0o500))
	})
	syscall.ForkLock.RUnlock()
	if info, err := os.Stat(shared); err == nil && info.Size() != size {
		_ = os.Remove(shared) // a crash cut it
	}
	_ = os.Link(own, shared)
	return own, writeError(r.Path, err)
}

// Remove deletes the run, and the shared snapshots that no other run uses.
func (r *Run) Remove() error {
	if err := os.RemoveAll(r.Path); err != nil {
		return err
	}
	shared := filepath.Join(filepath.Dir(r.top()), sharedBinDir)
	snapshots, err := names(shared)
	for _, name := range snapshots {
		if !strings.HasPrefix(name, "jobfan-") {
			continue // the parent may be no root, and the directory the user's own
		}
		var stat syscall.Stat_t
		if path := filepath.Join(shared, name); syscall.Lstat(path, &stat) == nil && stat.Nlink == 1 {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
