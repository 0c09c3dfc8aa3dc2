package input

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jobfan/jobfan/internal/text/charset"
)

// tableLines reads the lines of a table as UTF-8. Finding the header takes
// several tries, also on a pipe, so until forget is set it keeps the lines, and
// setting number goes back to an earlier one.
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
		return charset.Line(line), nil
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
