package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jobfan/jobfan/internal/sys/atomicfile"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// writeWhole is writeTo with errors for the user, which do not name the temporary file.
func writeWhole(path string, fill func(io.Writer) error) error {
	err := writeTo(path, fill)
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Op == "open" {
		return usage.Errorf("cannot write %s: %w; name a file in a directory that you can write to", path, failed.Err)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("cannot write %s: %w", path, errno)
	}
	return err
}

// writeTo puts a file in place once all of it is written. A device or a pipe
// cannot be replaced, and is written to as it is.
func writeTo(path string, fill func(io.Writer) error) error {
	mode := os.FileMode(0o666)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		mode = info.Mode().Perm()
	} else if err == nil {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(fill(f), f.Close())
	}
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}
	return atomicfile.Write(path, mode, func(f *os.File) error { return fill(f) })
}
