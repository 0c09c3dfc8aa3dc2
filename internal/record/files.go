package record

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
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

// writeError wraps a failed write below dir, and passes nil and ErrReplaced through.
func writeError(dir string, err error) error {
	if err == nil || errors.Is(err, ErrReplaced) {
		return err
	}
	return &WriteError{dir, withoutPath(err)}
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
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
	data, err := readFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// replace puts a file in place whole, with what fill writes to it. It may call fill again, for a new file.
func replace(path string, fill func(*os.File) error) error {
	return retry(path, func() error { return atomicfile.Write(path, fileMode, fill) })
}

func replaceJSON[T any](path string, v *T) error { return replace(path, fillWith(appendLine(nil, v))) }

func fillWith(data []byte) func(*os.File) error {
	return func(f *os.File) error {
		_, err := f.Write(data)
		return err
	}
}

// replace puts one of the run's files in place whole, unless the lead is lost.
func (l *Lead) replace(path string, data []byte) error {
	return writeError(l.Path, retry(path, func() error {
		if err := l.mayWrite(); err != nil {
			return err
		}
		return atomicfile.Write(path, fileMode, fillWith(data))
	}))
}

// makeDir makes a directory, unless it exists.
func makeDir(path string) error {
	return retry(path, func() error {
		if err := os.Mkdir(path, dirMode); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	})
}

// appendTo adds a line to a file and closes it, which shows the line to other hosts.
func appendTo(path string, line []byte) error {
	return retry(path, func() error {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		if n, err := f.Write(line); err != nil {
			if n > 0 { // the next try must not run on from a torn line
				line = append([]byte{'\n'}, line...)
			}
			return errors.Join(err, f.Close())
		}
		return f.Close()
	})
}

// createNew fails with fs.ErrExist for all callers but one, on NFS too.
func createNew(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
}

// createJSON is createNew for a file of one line. It reports whether the file is ours.
func createJSON[T any](path string, v *T) (won bool, err error) {
	err = retry(path, func() error {
		open := createNew
		if won {
			open = func(path string) (*os.File, error) { return os.OpenFile(path, os.O_WRONLY, 0) }
		}
		f, err := open(path)
		if err != nil {
			return err
		}
		won = true
		return errors.Join(fillWith(appendLine(nil, v))(f), f.Close())
	})
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return won, err
}

// names lists a directory, in no order. One that is missing is empty.
func names(dir string) (files []string, err error) {
	err = retryRead(dir, func() error {
		f, err := os.Open(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		defer f.Close()
		files, err = f.Readdirnames(0)
		return err
	})
	return files, err
}

var lineReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 64<<10) }}

// eachLine calls fn for the whole lines from offset on, until it returns
// false, and returns the offset of the first line that was not accepted. The
// line is valid only during the call.
//
// The file is opened anew each time, which is what makes NFS show new data.
func eachLine(path string, offset int64, fn func(line []byte, offset int64) bool) (int64, error) {
	f := &reader{path: path}
	defer f.close()
	r := lineReaders.Get().(*bufio.Reader)
	defer lineReaders.Put(r)
	r.Reset(io.NewSectionReader(f, offset, math.MaxInt64-offset))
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
