package input

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/jobfan/jobfan/internal/savedtext"
)

// maxColumns is as many as a spreadsheet can have.
const maxColumns = 16384

// A table is a file of rows whose cells have names.
type table struct {
	name string
	// wanted holds the names that the templates may mean for columns.
	wanted  []string
	columns []string
	// needed marks the columns that the templates use, and wholeRows that one
	// placeholder stands for several of them.
	needed    map[int]bool
	wholeRows bool
	// last is the row that was read last, if the table is JSON Lines.
	last object
}

func (t *table) need(from, to int) {
	if t.needed == nil {
		t.needed = map[int]bool{}
	}
	for i := from; i < to; i++ {
		t.needed[i] = true
	}
	t.wholeRows = t.wholeRows || to-from > 1
}

// read sets the columns from the start of r, and returns the rows after it.
// The content decides the format, since pipes have no name and names mislead.
func (t *table) read(r io.Reader, warn func(string)) (nextRow, error) {
	lines := &tableLines{
		reader: newLineReader(&textReader{raw: r, name: t.name, unmarked: true}, t.name, splitAnyEnd()),
		warn:   warn,
	}
	first, err := lines.nextFilled()
	if errors.Is(err, io.EOF) {
		return noRows, nil
	} else if err != nil {
		return nil, err
	}
	lines.number--
	if startOfJSON().MatchString(first) || t.hasExtension(".jsonl", ".ndjson", ".json") {
		return t.readJSON(lines)
	}
	return t.readDelimited(lines, first)
}

func noRows() ([]string, error) { return nil, io.EOF }

func (t *table) hasExtension(extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(t.name)))
}

// setColumns checks the names on the given line and makes them the columns.
func (t *table) setColumns(names []string, line int) error {
	if t.columns != nil && !slices.Equal(t.columns, names) {
		return lineError(t.name, line, "changed while it was being read")
	}
	if err := t.checkNames(names, line); err != nil {
		return err
	}
	t.columns = names
	return nil
}

func (t *table) checkNames(names []string, line int) error {
	if len(names) > maxColumns {
		return lineError(t.name, line, "has more than the limit of %d columns", maxColumns)
	}
	sorted := slices.Clone(names)
	slices.Sort(sorted)
	for i := 1; i < len(sorted); i++ {
		if sorted[i] != "" && sorted[i] == sorted[i-1] {
			return lineError(t.name, line, "has two columns named %q: rename one", sorted[i])
		}
	}
	return nil
}

// foldName removes what people vary in a column's name: case, spacing, the form
// of accents, an underscore for a space, and the # that starts some headers.
func foldName(name string) string {
	name = strings.Join(strings.Fields(strings.TrimPrefix(name, "#")), "_")
	// By way of upper case, both forms of sigma become one. That of ß is SS.
	return norm.NFC.String(strings.ReplaceAll(strings.ToLower(strings.ToUpper(name)), "ß", "ss"))
}

// listNames writes column names for a message.
func listNames(names []string) string {
	const most = 40
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, excerpt(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// excerpt quotes the start of text for a message.
func excerpt(text string) string {
	if short := fmt.Sprintf("%.60s", text); short != text {
		text = short + "…"
	}
	return strconv.Quote(text)
}

// tableLines reads the lines of a table as UTF-8. Until it is told to forget,
// it keeps them, and setting number goes back to an earlier one.
type tableLines struct {
	reader *lineReader
	warn   func(string)
	// number is that of the last line returned.
	number int
	kept   []string
	size   int
	forget bool
	// err is the fault after the kept lines. Going back does not undo it.
	err    error
	warned []string
}

func (l *tableLines) next() (string, error) {
	if l.number < len(l.kept) {
		l.number++
		return l.kept[l.number-1], nil
	}
	var line string
	if l.err == nil {
		line, l.err = l.read()
	}
	if l.err != nil {
		return "", l.err
	}
	l.number++
	if !l.forget {
		l.kept = append(l.kept, line)
		if l.size += stringHeader + len(line); l.size > maxHeld {
			l.err = l.errorf(l.number, "comes after the limit of %d MiB for finding the header: is this the right file?", maxHeld>>20)
		}
	}
	return line, nil
}

func (l *tableLines) read() (string, error) {
	line, err := l.reader.next()
	switch {
	case err != nil:
		return "", err
	case strings.Contains(line, "\x00"):
		return "", l.errorf(l.reader.number, "holds a NUL, which no command can be given: remove it, or save the table again as CSV")
	case !utf8.ValidString(line):
		l.warnOnce(l.reader.number, "is not UTF-8, so such lines are read as Windows-1252; if that is wrong, save the table as UTF-8")
		return savedtext.Line(line), nil
	}
	return line, nil
}

// warnOnce reports the first line of which message is true.
func (l *tableLines) warnOnce(line int, message string) {
	if !slices.Contains(l.warned, message) {
		l.warned = append(l.warned, message)
		l.warn(fmt.Sprintf("%s: line %d %s", l.reader.name, line, message))
	}
}

// nextFilled returns the next line that is not blank, without its outer spaces.
func (l *tableLines) nextFilled() (string, error) {
	for {
		line, err := l.next()
		if line = strings.TrimSpace(line); line != "" || err != nil {
			return line, err
		}
	}
}

func (l *tableLines) errorf(line int, format string, args ...any) error {
	return lineError(l.reader.name, line, format, args...)
}
