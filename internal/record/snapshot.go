package record

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/internal/sys/reexec"
)

// sharedBinDir, in a root, is the sharedBin of the user who came first. Others add their ids to the name.
const sharedBinDir = ".bin"

// A sharedBin is a directory that holds a hard link to each snapshot that one
// user's runs in a root use. Sharing only saves space, so failures are passed over.
type sharedBin struct {
	// dir is "" if nothing can be shared.
	dir   string
	owner int
}

func (r *Run) sharedBin() sharedBin {
	owner, _ := ownerOf(r.top())
	dir := filepath.Join(filepath.Dir(r.top()), sharedBinDir)
	first, isRoot := ownerOf(dir)
	if isRoot && first != owner {
		dir += "-" + strconv.Itoa(owner)
		_ = os.Mkdir(dir, dirMode)
	}
	if b := (sharedBin{dir, owner}); b.owns(dir) {
		return b
	}
	return sharedBin{}
}

func (b sharedBin) owns(path string) bool {
	owner, exists := ownerOf(path)
	return exists && owner == b.owner
}

// lend makes path a link to the snapshot of the same name, if there is one.
func (b sharedBin) lend(path string) {
	if shared := filepath.Join(b.dir, filepath.Base(path)); b.dir != "" && b.owns(shared) {
		_ = os.Link(shared, path)
	}
}

// add shares the snapshot at path.
func (b sharedBin) add(path string, size int64) {
	if b.dir == "" {
		return
	}
	shared := filepath.Join(b.dir, filepath.Base(path))
	if info, err := os.Stat(shared); err == nil && info.Size() != size {
		_ = os.Remove(shared) // a crash cut it
	}
	_ = os.Link(path, shared)
}

// prune removes the snapshots that no run uses.
func (b sharedBin) prune() error {
	snapshots, err := names(b.dir)
	for _, name := range snapshots {
		path := filepath.Join(b.dir, name)
		if !strings.HasPrefix(name, "jobfan-") || !b.owns(path) {
			continue // the parent may be no root, and the directory the user's own
		}
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil && stat.Nlink == 1 {
			err = errors.Join(err, os.RemoveAll(path)) // which does not mind that another was quicker
		}
	}
	return err
}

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
	own, shared := r.path(binDir, name), r.sharedBin()
	shared.lend(own)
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
	if err != nil {
		return own, writeError(r.Path, err)
	}
	shared.add(own, size)
	return own, nil
}
