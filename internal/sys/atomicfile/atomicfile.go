// Package atomicfile writes a file so that readers see its old content or all
// of the new, and never a part. It does not sync the file to the disk.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// Write has fill write a new file beside path, and then renames it to path. The
// file gets mode, less the umask. After an error, path is as it was.
func Write(path string, mode os.FileMode, fill func(*os.File) error) error {
	f, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".jobfan-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(f), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}
