package record

import (
	"errors"
	"io"
	"os"
)

// A reader reads one file of the record, and opens it anew after an error, which
// is the only cure for a stale handle. It serves one goroutine.
type reader struct {
	path string
	file *os.File // nil after an error
}

func openReader(path string) (*reader, error) {
	r := &reader{path: path}
	return r, retryRead(path, r.open)
}

func (r *reader) open() (err error) {
	if r.file == nil {
		r.file, err = os.Open(r.path)
	}
	return err
}

// ReadAt implements io.ReaderAt.
func (r *reader) ReadAt(p []byte, offset int64) (n int, err error) {
	err = retryRead(r.path, func() error {
		err := r.open()
		if err == nil {
			n, err = r.file.ReadAt(p, offset)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			r.close()
		}
		return err
	})
	return n, err
}

func (r *reader) close() {
	if r.file != nil {
		_ = r.file.Close() // nothing was written
		r.file = nil
	}
}

// readAt fills p from a file, as far as that goes. The error is io.EOF if it ends first.
func readAt(path string, p []byte, offset int64) (int, error) {
	r := reader{path: path}
	defer r.close()
	return r.ReadAt(p, offset)
}

func readFile(path string) (data []byte, err error) {
	err = retryRead(path, func() error {
		data, err = os.ReadFile(path)
		return err
	})
	return data, err
}
