// Package stamp tells whether a file or a directory has changed: quickly by its
// size and time, and where those leave doubt by a hash of its content.
package stamp

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// A Stamp is the state of a file, or of all that lies in a directory.
type Stamp struct {
	// Size is in bytes. A directory counts one more for each entry below it.
	Size int64 `json:"size"`
	// Time is when a file was changed, in nanoseconds since 1970, and for a directory
	// a digest of its files' names, sizes and times. It is 0 if it proves nothing.
	Time int64 `json:"time,omitempty"`
	// Hash is of the content, or 0 if that was not read.
	Hash uint64 `json:"hash,omitempty"`
	Dir  bool   `json:"dir,omitempty"`
}

// Missing is the stamp of a file that does not exist.
var Missing = Stamp{Size: -1}

// Exists reports whether there was a file.
func (s Stamp) Exists() bool { return s.Size >= 0 }

// Take returns the size and time of what path leads to.
func Take(path string) (Stamp, error) {
	var stat unix.Stat_t // os.Stat would allocate, and a plan looks at millions of files
	err := unix.Stat(path, &stat)
	for errors.Is(err, syscall.EINTR) {
		err = unix.Stat(path, &stat)
	}
	switch {
	case errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ENOTDIR):
		return Missing, nil
	case err != nil:
		return Missing, &fs.PathError{Op: "stat", Path: path, Err: err}
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return takeDir(path)
	}
	return Stamp{Size: stat.Size, Time: stat.Mtim.Nano()}, nil
}

func takeDir(dir string) (Stamp, error) {
	s, digest := Stamp{Dir: true}, xxhash.New()
	err := walkThrough(dir, func(name string, info fs.FileInfo) error {
		s.Size++
		_, _ = digest.WriteString(name + "\x00")
		if info.Mode().IsRegular() {
			s.Size += info.Size()
			return binary.Write(digest, binary.LittleEndian, [2]int64{info.Size(), info.ModTime().UnixNano()})
		}
		return nil
	})
	s.Time = int64(digest.Sum64() | 1)
	return s, err
}

// walkThrough is walk that goes on in linked directories: in each once, and in none that holds the way to it.
func walkThrough(dir string, visit func(name string, info fs.FileInfo) error) error {
	followed := map[string]bool{}
	var below func(string) error
	below = func(start string) error {
		return walk(filepath.Join(dir, start), func(name string, info fs.FileInfo, link bool) error {
			name = filepath.Join(start, name)
			if err := visit(name, info); err != nil || !link || !info.IsDir() {
				return err
			}
			path := filepath.Join(dir, name)
			target := Real(path)
			if followed[target] || Holds(target, Real(dir)) || Holds(target, Real(filepath.Dir(path))) {
				return nil
			}
			followed[target] = true
			if err := below(name); !errors.Is(err, fs.ErrPermission) { // a link may lead to what is not the user's to see
				return err
			}
			return nil
		})
	}
	return below("")
}

// Real returns the absolute path of what a path leads to, or of the path itself if that is nothing.
func Real(path string) string {
	path, _ = filepath.Abs(path) // the working directory was there a moment ago
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// Holds reports whether a path is dir, or lies below it.
func Holds(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// walk visits all that lies below dir, in order. A link stands for what it leads to, and is not entered.
func walk(dir string, visit func(name string, info fs.FileInfo, link bool) error) error {
	root := os.DirFS(dir)
	return fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := fs.Stat(root, name)
		if err != nil {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) { // it went a moment ago
			return nil
		} else if err != nil {
			return err
		}
		return visit(name, info, entry.Type()&fs.ModeSymlink != 0)
	})
}

// Files returns the paths of the files below a directory, in order, without those in linked directories.
func Files(dir string) (paths []string, err error) {
	err = walk(dir, func(name string, info fs.FileInfo, _ bool) error {
		if !info.IsDir() {
			paths = append(paths, filepath.Join(dir, name))
		}
		return nil
	})
	return paths, err
}

// Hashed returns s, which was just taken of path, with its Hash. What cannot be read gets none.
func (s Stamp) Hashed(ctx context.Context, path string) Stamp {
	digest := xxhash.New()
	var err error
	if s.Dir {
		err = walkThrough(path, func(name string, info fs.FileInfo) error {
			_, _ = digest.WriteString("\x00" + name + "\x00")
			if !info.Mode().IsRegular() {
				return nil
			}
			return hashFile(ctx, digest, filepath.Join(path, name), info.Size())
		})
	} else {
		err = hashFile(ctx, digest, path, s.Size)
	}
	if err != nil {
		return s
	}
	// Where times are whole seconds, the file could change again and keep its time.
	if s.Hash = digest.Sum64() | 1; s.coarse() && time.Since(time.Unix(0, s.Time)).Abs() < 3*time.Second {
		s.Time = 0
	}
	return s
}

var buffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// hashFile reads no more than size, so it never opens a pipe or a device.
func hashFile(ctx context.Context, digest *xxhash.Digest, path string, size int64) error {
	if size == 0 {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	buffer := buffers.Get().(*[128 << 10]byte)
	defer buffers.Put(buffer)
	for size > 0 {
		n, err := io.ReadFull(f, buffer[:min(size, int64(len(buffer)))])
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		_, _ = digest.Write(buffer[:n])
		size -= int64(n)
	}
	return nil
}

func (s Stamp) coarse() bool { return !s.Dir && s.Time%int64(time.Second) == 0 }

// Untouched reports whether two stamps have the same size and time.
func (s Stamp) Untouched(other Stamp) bool {
	return s.Size == other.Size && s.Time == other.Time && s.Time != 0 && s.Dir == other.Dir
}

// Shows is Untouched for a stamp from another host, which may see finer or coarser times.
func (s Stamp) Shows(written Stamp) bool {
	const second = int64(time.Second)
	switch {
	case s.Size != written.Size || s.Dir != written.Dir:
		return false
	case s.Dir || written.Time == 0:
		return true
	case s.coarse() || written.coarse():
		return s.Time/second == written.Time/second
	}
	return s.Time == written.Time
}

// Same reports whether two stamps are of the same content, as far as they can tell.
func (s Stamp) Same(other Stamp) bool {
	if s.Hash != 0 && other.Hash != 0 {
		return s.Size == other.Size && s.Hash == other.Hash
	}
	return s.Untouched(other) || (!s.Dir && s.Time != 0 && other.Time != 0 && s.Shows(other))
}
