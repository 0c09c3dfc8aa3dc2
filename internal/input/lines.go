package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/jobfan/jobfan/internal/text/charset"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// maxLine bounds a line of a list and a row of a table.
const maxLine = 1 << 20

// A lineReader reads numbered lines. It never waits for more than it returns,
// so tasks start while a pipe is still open.
type lineReader struct {
	name    string
	scanner *bufio.Scanner
	// number is that of the last line returned.
	number int
}

func newLineReader(r io.Reader, name string, split bufio.SplitFunc) *lineReader {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, 64<<10), maxLine+len("\r\n"))
	scanner.Split(skipSearched(split))
	return &lineReader{name: name, scanner: scanner}
}

// skipSearched calls split again for an unfinished line only when a byte has come
// that could end it. A long line would else be searched from its start after every read.
func skipSearched(split bufio.SplitFunc) bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (advance int, line []byte, err error) {
		if searched == 0 || atEOF || len(data) > maxLine || bytes.ContainsAny(data[searched:], "\r\n\x00") {
			advance, line, err = split(data, atEOF)
		}
		if searched = 0; advance == 0 {
			searched = len(data)
		}
		return advance, line, err
	}
}

func (r *lineReader) next() (string, error) {
	ok := r.scanner.Scan()
	// After a failed read the scanner offers the torn rest as a line.
	switch err := r.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong) || ok && len(r.scanner.Bytes()) > maxLine:
		return "", tooLong(r.name, r.number+1)
	case errors.Is(err, usage.Err):
		return "", err
	case err != nil:
		return "", unreadable(r.name, err)
	case !ok:
		return "", io.EOF
	}
	r.number++
	return r.scanner.Text(), nil
}

func tooLong(name string, line int) error {
	return lineError(name, line, "is longer than the limit of %d MiB: is this the right file?", maxLine>>20)
}

func lineError(name string, line int, format string, args ...any) error {
	return usage.Errorf("%s: line %d %s", name, line, fmt.Sprintf(format, args...))
}

// readList returns the inputs of a plain list, but for those that it is to skip.
func readList(r io.Reader, name string, nul bool, skip func(string) bool, warn func(string)) nextRow {
	lines := newLineReader(r, name, splitAtNUL)
	if !nul {
		lines = newLineReader(&textReader{raw: r, name: name}, name, splitList())
	}
	row := make([]string, 1)
	warned := false
	return func() (_ []string, err error) {
		for {
			if row[0], err = lines.next(); err == nil && skip(row[0]) && !strings.Contains(row[0], "\x00") {
				continue
			} else if err != nil || nul {
				return row, err
			}
			line := row[0]
			if strings.Contains(line, "\x00") {
				return nil, lineError(name, lines.number, "holds a NUL: if NULs separate the inputs, as from find -print0, add -0")
			}
			trimmed := strings.TrimRight(line, " \t\r")
			if trimmed == "" {
				continue
			}
			if !warned && (trimmed != line || strings.Contains(line, "\r")) {
				warned = true
				warn(fmt.Sprintf("%s: line %d ends in white space or holds a CR, which stays part of the input", name, lines.number))
			}
			return row, nil
		}
	}
}

func splitAtNUL(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexByte(data, 0); i >= 0 {
		return i + 1, data[:i], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// splitList ends lines at LF or CRLF. A file name may hold a CR, so that alone
// ends lines only in a text that has no LF.
func splitList() bufio.SplitFunc {
	var split bufio.SplitFunc
	return func(data []byte, atEOF bool) (int, []byte, error) {
		switch {
		case split != nil:
		case bytes.IndexByte(data, '\n') >= 0:
			split = bufio.ScanLines
		case bytes.IndexByte(data, 0) >= 0:
			return len(data), data, nil // to be refused now, not after a megabyte
		case atEOF || len(data) > maxLine:
			split = new(anyEnds).split
		default:
			return 0, nil, nil
		}
		return split(data, atEOF)
	}
}

// anyEnds ends lines at LF, CRLF or CR. It does not wait to see whether LF follows a CR.
type anyEnds struct {
	// before is how the line before the latest one ended, and last is the start of the latest one's end.
	before, last string
}

func (e *anyEnds) split(data []byte, atEOF bool) (int, []byte, error) {
	start, before := 0, e.last
	if before == "\r" && len(data) > 0 && data[0] == '\n' {
		start, before = 1, "\r\n"
	}
	if i := bytes.IndexAny(data[start:], "\r\n"); i >= 0 {
		e.before, e.last = before, string(data[start+i:][:1])
		return start + i + 1, data[start : start+i], nil
	}
	if atEOF && len(data) > start {
		e.before = before
		return len(data), data[start:], nil
	}
	return 0, nil, nil
}

// zipMark starts an archive, and so an .xlsx workbook.
const zipMark = "PK\x03\x04"

// A textReader drops a byte order mark and turns UTF-16 into UTF-8. All other
// bytes pass unchanged.
type textReader struct {
	raw  io.Reader
	name string
	// unmarked also takes UTF-16 without a mark, which in a list would look
	// like the output of find -print0.
	unmarked bool
	text     io.Reader
}

func (t *textReader) Read(p []byte) (n int, err error) {
	if t.text == nil {
		if t.text, err = t.decode(); err != nil {
			return 0, err
		}
	}
	return t.text.Read(p)
}

func (t *textReader) decode() (io.Reader, error) {
	r := bufio.NewReader(t.raw)
	if _, err := r.Peek(1); err != nil {
		return nil, err
	}
	switch {
	case starts(r, zipMark):
		return nil, usage.Errorf("%s is a spreadsheet or an archive, not text: save it as CSV, or if it is an .xlsx workbook, give it to --table", t.name)
	case starts(r, "\xd0\xcf\x11\xe0"):
		return nil, usage.Errorf("%s is an old Excel file (.xls), or one with a password: save it as CSV, or as .xlsx with no password", t.name)
	case starts(r, "\x1f\x8b"):
		return nil, usage.Errorf("%s is compressed: unpack it, or pipe it in through zcat", t.name)
	}
	return charset.Decode(r, t.unmarked), nil
}

// starts reports whether prefix comes next in r. It waits for a further byte
// only while those so far match, so a slow pipe is not held up.
func starts(r *bufio.Reader, prefix string) bool {
	for n := 1; n <= len(prefix); n++ {
		if head, _ := r.Peek(n); string(head) != prefix[:n] {
			return false
		}
	}
	return true
}
