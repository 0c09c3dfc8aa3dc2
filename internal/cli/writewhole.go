package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// writeWhole puts a file in place once all of it is written. A device or a pipe
// cannot be replaced, and is written to as it is.
func writeWhole(path string, fill func(io.Writer) error) error {
	target := path
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		target = linked
	}
	draft, flags, mode := filepath.Join(filepath.Dir(target), ".jobfan-"+rand.Text()), os.O_CREATE|os.O_EXCL, os.FileMode(0o666)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		mode = info.Mode().Perm()
	} else if err == nil {
		draft, target, flags = path, path, 0
	}
	file, err := os.OpenFile(draft, os.O_WRONLY|flags, mode)
	if err != nil {
		return usage.Errorf("cannot write %s: %w; name a file in a directory that you can write to", path, errors.Unwrap(err))
	}
	err = cmp.Or(fill(file), file.Close())
	if draft != target {
		if err == nil {
			err = os.Rename(draft, target)
		}
		_ = os.Remove(draft) // it is gone if all went well
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}
