package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// hashLength is in bytes.
	hashLength = 10
	// unfinished is the name of a copy while it is made. Only a run's coordinator makes one.
	unfinished = ".unfinished"
	// atOnce files are read and synced together, which hides the delays of a network file system.
	atOnce = 16
	// writable are the bits that a copy lacks.
	writable = 0o222
)

// Foresee points the snapshot to where Store would put it in the run at this path. It writes nothing.
func (s *Snapshot) Foresee(ctx context.Context, run string) error {
	hash, err := s.read(ctx, "")
	if err != nil {
		return fmt.Errorf("cannot read the files of --snapshot: %w", err)
	}
	s.dir = s.copyIn(run, hash)
	return nil
}

// Store copies the files into the run at this path, unless it has such a copy. The caller must lead the run.
func (s *Snapshot) Store(ctx context.Context, run string) error {
	if s.dir != "" {
		return nil
	}
	if err := s.Foresee(ctx, run); err != nil || exists(s.dir) {
		return err
	}
	if err := s.store(ctx, run); err != nil {
		return fmt.Errorf("cannot copy the files of --snapshot into the run: %w", err)
	}
	return nil
}

func (s *Snapshot) store(ctx context.Context, run string) error {
	top := s.copyIn(run, unfinished)
	if err := os.RemoveAll(top); err != nil {
		return err
	}
	defer os.RemoveAll(top)
	var dirs []string
	for path, e := range s.entries {
		if e.mode.IsDir() {
			dirs = append(dirs, path)
			if err := os.MkdirAll(s.inCopy(top, path), 0o700); err != nil {
				return err
			}
		}
	}
	// A file may have been edited since Foresee, so the name follows from what is copied.
	hash, err := s.read(ctx, top)
	if s.dir = s.copyIn(run, hash); err != nil || exists(s.dir) {
		return err
	}
	if err := os.Rename(top, s.dir); err != nil {
		return err
	}
	// A task that writes beside its script should fail, and not hide its results in the run.
	for _, dir := range dirs {
		_ = os.Chmod(s.inCopy(s.dir, dir), 0o555) // some file systems have no modes
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// read returns the hash of all entries, and copies them to top unless that is "".
func (s *Snapshot) read(ctx context.Context, top string) (string, error) {
	paths := slices.Sorted(maps.Keys(s.entries))
	contents := make([]string, len(paths))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, path := range paths {
		group.Go(func() (err error) {
			switch e := s.entries[path]; {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case e.mode.IsRegular():
				contents[i], err = s.readFile(path, top)
			case e.target != "":
				if contents[i] = s.linkText(path); top != "" {
					err = os.Symlink(contents[i], s.inCopy(top, path))
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	hash := sha256.New()
	for i, path := range paths {
		fmt.Fprintf(hash, "%q %o %q\n", s.inCopy("/", path), s.entries[path].mode&^writable, contents[i])
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:hashLength]), nil
}

// readFile returns the hash of a file, and copies it to top unless that is "".
func (s *Snapshot) readFile(path, top string) (string, error) {
	from, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer from.Close()
	hash := sha256.New()
	if top == "" {
		_, err := io.Copy(hash, from)
		return string(hash.Sum(nil)), err
	}
	to, err := os.OpenFile(s.inCopy(top, path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(io.MultiWriter(to, hash), from)
	_ = to.Chmod(s.entries[path].mode.Perm()&^writable | 0o400) // some file systems have no modes
	return string(hash.Sum(nil)), errors.Join(err, to.Sync(), to.Close())
}

// linkText returns a link's text in the copy: it leads to the copy of its target if there is one, and else to the original.
func (s *Snapshot) linkText(path string) string {
	target := s.entries[path].target
	if rel, err := filepath.Rel(filepath.Dir(path), target); err == nil && s.has(target) && s.holds(target) {
		return rel
	}
	return target
}
