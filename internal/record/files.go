package record

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/internal/sys/atomicfile"
)

const (
	dirMode  = 0o700
	fileMode = 0o600
)

// A WriteError is a failure to write to the record, such as a full disk.
type WriteError struct {
	Dir string
	Err error
}

func (e *WriteError) Error() string {
	return fmt.Sprintf("cannot write to the run directory %s: %v", e.Dir, e.Err)
}

func (e *WriteError) Unwrap() error { return e.Err }

// writeError wraps a failed write below dir, and passes nil through.
func writeError(dir string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &WriteError{dir, err}
}

// appendLine appends v as one line of JSON.
func appendLine[T any](buf []byte, v *T) []byte {
	buf, err := json.Append(buf, v, json.SortMapKeys)
	if err != nil {
		panic(err) // the record's types hold only strings, integers and checked JSON
	}
	return append(buf, '\n')
}

func readJSON[T any](path string, v *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// replace puts a file in place whole, with what fill writes to it.
func replace(path string, fill func(*os.File) error) error {
	return atomicfile.Write(path, fileMode, fill)
}

func replaceJSON[T any](path string, v *T) error {
	return replace(path, func(f *os.File) error {
		_, err := f.Write(appendLine(nil, v))
		return err
	})
}

// createNew fails with fs.ErrExist for all callers but one, on NFS too.
func createNew(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
}

// createJSON is createNew for a file of one line. It reports whether the file is ours.
func createJSON[T any](path string, v *T) (won bool, err error) {
	f, err := createNew(path)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	_, err = f.Write(appendLine(nil, v))
	return true, errors.Join(err, f.Close())
}

// names lists a directory, in no order. One that is missing is empty.
func names(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(0)
}

var lineReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 64<<10) }}

// eachLine calls fn for the whole lines from offset on, until it returns
// false, and returns the offset of the first line that was not accepted. The
// line is valid only during the call.
//
// The file is opened anew each time, which is what makes NFS show new data.
func eachLine(path string, offset int64, fn func(line []byte, offset int64) bool) (int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return offset, err
	}
	defer f.Close()
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return offset, err
	}
	r := lineReaders.Get().(*bufio.Reader)
	defer lineReaders.Put(r)
	r.Reset(f)
	for {
		line, err := r.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			line = bytes.Clone(line)
			var rest []byte
			rest, err = r.ReadBytes('\n')
			line = append(line, rest...)
		}
		switch {
		case errors.Is(err, io.EOF): // a torn line, or one that is still being written
			return offset, nil
		case err != nil:
			return offset, err
		case bytes.IndexByte(line, 0) >= 0: // a page that has not arrived yet reads as zeros
			return offset, nil
		case !fn(line, offset):
			return offset, nil
		}
		offset += int64(len(line))
	}
}
