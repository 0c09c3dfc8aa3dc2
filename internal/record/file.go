package record

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxUnsynced bounds the copy that a file on a shared file system keeps.
const maxUnsynced = 4 << 20

// A file is one that a writer keeps open and adds to. It is safe for concurrent
// use. After an error that did not pass, all calls fail with that.
//
// A shared file system may accept a write, drop it later, and say so only once,
// to whichever write, sync or close comes next. Trying that call again proves
// nothing. So the file keeps a copy of all that is not synced, and after any
// error it opens itself anew and writes that again.
type file struct {
	path string
	// allowed is asked before each write, unless it is nil.
	allowed func() error
	// local says that a write is refused at once or not at all, so no copy is needed.
	local bool

	syncing sync.Mutex // is taken before mu

	mu       sync.Mutex
	handle   *os.File
	size     int64 // of what Write has added
	dirty    bool
	unsynced []piece
	copied   int // bytes in unsynced
	doubted  bool
	err      error
}

type piece struct {
	offset int64
	data   []byte
}

// createFile fails with fs.ErrExist for all callers but one, on NFS too.
func createFile(path string, allowed func() error) (*file, error) {
	f := &file{path: path, allowed: allowed}
	err := retry(path, func() (err error) {
		if err = f.mayWrite(); err == nil {
			f.handle, err = createNew(path)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	f.local = onLocalDisk(f.handle)
	return f, nil
}

func (f *file) mayWrite() error {
	if f.allowed == nil {
		return nil
	}
	return f.allowed()
}

// attempt rides out the errors of try, and keeps one that lasts.
func (f *file) attempt(try func() error) error {
	err := retry(f.path, func() error {
		if err := f.mayWrite(); err != nil {
			return err
		}
		return try()
	})
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.err == nil {
			f.err = finalError{err}
		}
	}
	return err
}

// Write adds p to the end. Unlike the other methods, it takes one caller at a time.
func (f *file) Write(p []byte) (int, error) {
	if err := f.writeAt(p, f.size); err != nil {
		return 0, err
	}
	f.size += int64(len(p))
	return len(p), nil
}

func (f *file) writeAt(p []byte, offset int64) error {
	return f.attempt(func() error {
		f.mu.Lock()
		syncFirst := f.doubted || f.copied >= maxUnsynced
		f.mu.Unlock()
		if syncFirst {
			if err := f.syncOnce(); err != nil {
				return err
			}
		}
		return f.writeOnce(p, offset)
	})
}

func (f *file) writeOnce(p []byte, offset int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		return f.err
	}
	if _, err := f.handle.WriteAt(p, offset); err != nil {
		f.doubted = !f.local
		return err
	}
	if f.dirty = true; !f.local {
		f.unsynced, f.copied = append(f.unsynced, piece{offset, bytes.Clone(p)}), f.copied+len(p)
	}
	return nil
}

// Sync makes what was written durable, and visible to other hosts.
func (f *file) Sync() error { return f.attempt(f.syncOnce) }

// syncOnce lets writes go on while it waits for the disk.
func (f *file) syncOnce() error {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.err == nil && (f.dirty || f.doubted) {
		if err := f.rewrite(); err != nil {
			return err
		}
		handle, pieces, copied := f.handle, len(f.unsynced), f.copied
		f.dirty = false
		f.mu.Unlock()
		err := syncAndFlush(handle)
		f.mu.Lock()
		switch {
		case err != nil && f.local: // the data may be gone, and there is no copy
			f.err = finalError{err}
		case err != nil:
			f.doubted = true
			return err
		case !f.doubted: // or a write has meanwhile been given the error that was ours
			f.unsynced, f.copied = slices.Delete(f.unsynced, 0, pieces), f.copied-copied
			return nil
		}
	}
	return f.err
}

// rewrite writes what is in doubt through a new handle. It needs f.mu.
func (f *file) rewrite() error {
	if !f.doubted {
		return nil
	}
	handle, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_ = f.handle.Close() // it can only repeat the error
	f.handle = handle
	for _, p := range f.unsynced {
		if _, err := handle.WriteAt(p.data, p.offset); err != nil {
			return err
		}
	}
	f.doubted = false
	return nil
}

// syncAndFlush also closes a copy of the descriptor: some file systems cannot
// sync, or report a quota only to close.
func syncAndFlush(handle *os.File) error {
	if err := handle.Sync(); err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	twin, err := unix.FcntlInt(handle.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil //nolint:nilerr // a lack of descriptors says nothing against the data
	}
	if err := unix.Close(twin); !errors.Is(err, syscall.EINTR) {
		return err
	}
	return nil
}

// Close closes the file. On a shared file system it syncs it first, after which
// the close itself has nothing to add.
func (f *file) Close() (err error) {
	if !f.local {
		err = f.Sync()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if closeErr := f.handle.Close(); f.local {
		return closeErr
	}
	return err
}
