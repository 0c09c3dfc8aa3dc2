package input

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A list is an open source.
type list struct {
	name string
	// width is the number of values in a row, and count that of rows, or -1
	// until they have been read.
	width, count int
	offset       int // of its first value among those of an input
	// rows may reuse its slice. That of a pipe can be ranged over only once.
	rows   iter.Seq2[[]string, error]
	table  *table
	file   *file
	paired bool
	// objects says that each row is followed by itself as a JSON object.
	objects bool
}

func (l *list) rowLength() int {
	if l.objects {
		return l.width + 1
	}
	return l.width
}

func (l *list) numbersColumns() bool { return l.table != nil && l.table.NoHeader && l.width > 0 }

// A nextRow returns the rows of a file one by one, and then io.EOF.
type nextRow func() ([]string, error)

// A file is where a list's rows come from.
type file struct {
	*os.File
	// borrowed is set for stdin, which is not ours to close.
	borrowed bool
	// start is the offset of the text in a regular file, and otherwise -1.
	start int64
	// read returns the rows in r. It is called again once they have been checked.
	read func(r io.Reader, warn func(string)) (nextRow, error)
}

// open opens one of spec's sources and, of a table, reads the header.
func (s Source) open(spec Spec) (*list, error) {
	l := &list{width: 1, paired: s.paired}
	switch s.kind {
	case wordSource:
		if i := slices.IndexFunc(s.words, func(w string) bool { return strings.Contains(w, "\x00") }); i >= 0 {
			return nil, usage.Errorf("the input %q holds a NUL, which no command can be given", s.words[i])
		}
		l.name, l.count, l.rows = "the ::: list", len(s.words), singles(slices.Values(s.words))
		if spec.Warm {
			return l, checkUTF8(l.name, s.words)
		}
		return l, nil
	case rangeSource:
		l.name, l.count, l.rows = "the range", s.count, singles(numbers(s.spans))
		return l, nil
	case lineSource, tableSource:
	}

	f, err := openFile(s.path, spec.Stdin)
	if err != nil {
		return nil, err
	}
	l.name, l.count, l.file = s.path, -1, f
	if f.borrowed {
		l.name = "stdin"
	}
	f.read = func(r io.Reader, warn func(string)) (nextRow, error) {
		return readList(r, l.name, s.nul, spec.skips, warn), nil
	}
	if s.kind == tableSource {
		l.table = &table{Reading: spec.Reading, name: l.name, needed: map[int]bool{}}
		if !spec.Reading.NoHeader {
			l.table.wanted = spec.columnNames()
		}
		if sections := spec.Reading.Sections; len(sections) > 0 {
			l.table.section = sections[0]
		}
		f.read = l.table.read
	}
	if spec.Warm {
		l.readForWorker()
	}
	next, err := f.read(f, spec.Warn)
	if err != nil {
		f.close()
		return nil, err
	}
	if l.table != nil {
		l.width = len(l.table.columns)
	}
	l.rows = next.all
	return l, nil
}

func openFile(path string, stdin *os.File) (*file, error) {
	f := &file{File: stdin, borrowed: path == "-", start: -1}
	if !f.borrowed {
		var err error
		if f.File, err = os.Open(path); err != nil {
			return nil, unreadable(fmt.Sprintf("%q", path), err)
		}
	} else if stdin == nil {
		return nil, usage.Errorf("there is no stdin to read inputs from here: name a file")
	}
	info, err := f.Stat()
	if err == nil && info.IsDir() {
		err = errors.New("it is a directory; for the files in it, write ::: DIR/*")
	}
	if err == nil && info.Mode().IsRegular() {
		f.start, err = f.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		f.close()
		return nil, unreadable(fmt.Sprintf("%q", path), err)
	}
	return f, nil
}

func (f *file) close() {
	if f != nil && !f.borrowed {
		f.Close()
	}
}

func unreadable(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return usage.Errorf("cannot read inputs from %s: %w", name, err)
}

// validate reads a regular file to its end, so that a fault in any line shows
// before a task runs, and lets its rows be ranged over again. What tasks append
// later is not input. It gives up on a huge file once admit refuses the rows so far.
func (l *list) validate(admit func() error) error {
	f := l.file
	if f == nil || f.start < 0 {
		return nil
	}
	l.count = 0
	for _, err := range l.rows {
		if l.count++; err == nil && l.count%(1<<16) == 0 {
			err = admit()
		}
		if err != nil {
			return err
		}
	}
	end, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return unreadable(l.name, err)
	}
	l.rows = func(yield func([]string, error) bool) {
		if next, err := f.read(io.NewSectionReader(f, f.start, end-f.start), func(string) {}); err != nil {
			yield(nil, err)
		} else {
			next.all(yield)
		}
	}
	return nil
}

const (
	// maxHeld bounds the memory for text that is needed more than once, and for one task.
	maxHeld = 64 << 20
	// stringHeader is what a string costs besides its bytes.
	stringHeader = 16
)

// hold reads a file into memory, so that its rows can be ranged over again.
func (l *list) hold() error {
	if l.file == nil {
		return nil
	}
	var values []string
	size := 0
	l.count = 0
	for row, err := range l.rows {
		if err != nil {
			return err
		}
		for _, value := range row {
			size += stringHeader + len(value)
		}
		if size > maxHeld {
			return usage.Errorf("%s is too long for a source after the first, which is held in memory (%d MiB at most): make it the first", l.name, maxHeld>>20)
		}
		values = append(values, row...)
		l.count++
	}
	l.rows = func(yield func([]string, error) bool) {
		for i := range l.count {
			if !yield(values[i*l.rowLength():(i+1)*l.rowLength()], nil) {
				return
			}
		}
	}
	return nil
}

func (next nextRow) all(yield func([]string, error) bool) {
	for {
		row, err := next()
		if errors.Is(err, io.EOF) || !yield(row, err) || err != nil {
			return
		}
	}
}

// singles makes a row of each value.
func singles(values iter.Seq[string]) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		row := make([]string, 1)
		for row[0] = range values {
			if !yield(row, nil) {
				return
			}
		}
	}
}
