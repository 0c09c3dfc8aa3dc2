package input

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jobfan/jobfan/internal/text/charset"
)

// A tableLine is a line of a table, as UTF-8.
type tableLine struct {
	text string
	// before is how the line before it ended, which a quoted cell keeps.
	before string
}

// tableLines reads the lines of a table. Finding the header takes several tries,
// also on a pipe, so it keeps them: setting number goes back, as far as the last forget.
type tableLines struct {
	name string
	read func() (tableLine, error)
	warn func(string)
	// sign starts a comment, unless it is empty.
	sign string
	// inSection makes the title of a section the end of the records.
	inSection bool

	// number is that of the last line returned, and forgotten that of the one before the kept ones.
	number, forgotten int
	kept              []tableLine
	size              int
	// err is the fault after the kept lines. Going back does not undo it.
	err    error
	warned []string
}

// readText makes the text in r the source of the lines.
func (l *tableLines) readText(r io.Reader) {
	var ends anyEnds
	reader := newLineReader(&textReader{raw: r, name: l.name, unmarked: true}, l.name, ends.split)
	l.read = func() (tableLine, error) {
		text, err := reader.next()
		if !utf8.ValidString(text) {
			l.warnOnce(reader.number, "is not UTF-8, so such lines are read as Windows-1252; if that is wrong, save the table as UTF-8")
			text = charset.Line(text)
		}
		return tableLine{text, ends.before}, err
	}
}

// peek returns the next line, and stays before it.
func (l *tableLines) peek() (tableLine, error) {
	if i := l.number - l.forgotten; i < len(l.kept) {
		return l.kept[i], nil
	}
	var line tableLine
	if l.err == nil {
		line, l.err = l.read()
	}
	if l.err == nil && strings.Contains(line.text, "\x00") {
		l.err = l.errorf(l.number+1, "holds a NUL, which no command can be given: remove it, or save the table again as CSV")
	}
	if l.err != nil {
		return tableLine{}, l.err
	}
	l.kept = append(l.kept, line)
	if l.size += stringHeader + len(line.text); l.size > maxHeld {
		l.err = l.errorf(l.number+1, "comes after the limit of %d MiB for finding the header: is this the right file?", maxHeld>>20)
	}
	return line, nil
}

func (l *tableLines) next() (tableLine, error) {
	line, err := l.peek()
	if err == nil {
		l.number++
	}
	return line, err
}

// forget frees the lines that have been returned, once none is kept beyond them.
func (l *tableLines) forget() {
	if l.number == l.forgotten+len(l.kept) {
		l.forgotten, l.kept, l.size = l.number, l.kept[:0], 0
	}
}

// isComment reports whether a line starts with the sign. Before that, a tab that separates cells is no indentation.
func (l *tableLines) isComment(text, separator string) bool {
	indentation := " \t"
	if separator == "\t" {
		indentation = " "
	}
	return l.sign != "" && strings.HasPrefix(strings.TrimLeft(text, indentation), l.sign)
}

// skipComments stops before the next line that has more than separators and
// is no comment, and returns that without its outer spaces.
func (l *tableLines) skipComments() (string, error) {
	for ; ; l.number++ {
		line, err := l.peek()
		if text := strings.TrimSpace(line.text); err != nil || strings.Trim(text, ",; \t") != "" && !l.isComment(line.text, "\t") {
			return text, err
		}
	}
}

// warnOnce reports the first line of which message is true.
func (l *tableLines) warnOnce(line int, message string) {
	if !slices.Contains(l.warned, message) {
		l.warned = append(l.warned, message)
		l.warn(fmt.Sprintf("%s: line %d %s", l.name, line, message))
	}
}

func (l *tableLines) errorf(line int, format string, args ...any) error {
	return lineError(l.name, line, format, args...)
}
