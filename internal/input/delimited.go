package input

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// A record is one row of delimited text.
type record struct {
	cells     []string
	separator string
	// line is the number of its first line, and end that of its last.
	line, end int
}

// filled returns the cells without the empty ones at the end.
func (r record) filled() []string {
	n := len(r.cells)
	for n > 0 && r.cells[n-1] == "" {
		n--
	}
	return r.cells[:n]
}

// fits reports whether r has a cell for each of so many columns, and no more.
func (r record) fits(columns int) bool {
	return len(r.filled()) <= columns && columns <= len(r.cells)
}

// separatorLine is how a file tells Excel its separator.
var separatorLine = lazyregexp.New(`^"?(?i:sep)=(.)"?[,;]*$`)

// readDelimited reads CSV or TSV, of which first is the first line with text.
func (t *table) readDelimited(lines *tableLines, first string) (nextRow, error) {
	separators := []string{",", "\t", ";"}
	if t.hasExtension(".tsv", ".tab") {
		separators = []string{"\t", ",", ";"}
	}
	if match := separatorLine().FindStringSubmatch(first); match != nil {
		separators = match[1:]
		lines.number++
	} else if first == "sep=" { // its tab was trimmed
		separators = []string{"\t"}
		lines.number++
	}
	header, err := t.findHeader(lines, separators)
	if errors.Is(err, io.EOF) {
		return noRows, nil
	} else if err != nil {
		return nil, err
	}
	names := header.filled()
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	if err := t.setColumns(names, header.line); err != nil {
		return nil, err
	}
	lines.number, lines.forget = header.end, true
	return func() ([]string, error) {
		row, err := readFilledRecord(lines, header.separator)
		if err != nil {
			return nil, err
		}
		if !row.fits(len(names)) {
			return nil, ragged(lines, row, header)
		}
		cells := row.cells[:len(names)]
		t.warnOfOddCells(lines, row.line, cells)
		return cells, nil
	}, nil
}

// warnOfOddCells points to a row that may not be what it looks like in a spreadsheet.
func (t *table) warnOfOddCells(lines *tableLines, line int, cells []string) {
	if slices.Equal(cells, t.columns) {
		lines.warnOnce(line, "repeats the header, and is taken as a row")
	}
	for i, cell := range cells {
		switch {
		case strings.Contains(cell, "\u00a0"):
			lines.warnOnce(line, "has a no-break space in a cell, which looks like a space and is passed on as it is")
		case cell == "" && t.needed[i] && !t.wholeRows: // out/{sample} would be all of out/
			lines.warnOnce(line, "has an empty cell for a placeholder, and is taken as a row; if it holds units, a total or a note, remove it")
		}
	}
}

func ragged(lines *tableLines, row, header record) error {
	cells, columns := len(row.cells), len(header.filled())
	cure := "add the missing cells, or remove the line"
	if cells > columns {
		cells = len(row.filled())
		cure = fmt.Sprintf("name every column, and put double quotes around a cell that holds %q", row.separator)
	}
	return lines.errorf(row.line, "(%s) does not fit the header on line %d, which has %d columns, not %d: %s",
		excerpt(strings.Join(row.cells, row.separator)), header.line, columns, cells, cure)
}

// readFilledRecord returns the next record that has any text.
func readFilledRecord(lines *tableLines, separator string) (record, error) {
	for {
		if r, err := readRecord(lines, separator); err != nil || len(r.filled()) > 0 {
			return r, err
		}
	}
}

// readRecord returns the next record. Spaces around a cell are dropped, and
// those inside its quotes kept. A quote that does not start a cell is text, as
// in 5" disk. Package encoding/csv can do neither without also letting an
// unclosed quote swallow the file.
func readRecord(lines *tableLines, separator string) (record, error) {
	rest, err := lines.next()
	if err != nil {
		return record{}, err
	}
	r := record{separator: separator, line: lines.number}
	room := maxLine
	for more := true; more; {
		var cell, after string
		if quoted, ok := strings.CutPrefix(strings.TrimLeft(rest, " "), `"`); ok && !strings.HasPrefix(rest, separator) {
			if cell, rest, err = readQuoted(lines, quoted, room); err != nil {
				return record{}, err
			}
			if after, rest, more = strings.Cut(rest, separator); strings.TrimSpace(after) != "" {
				return record{}, lines.errorf(lines.number, `has %s after the closing quote of a cell that starts on line %d: quote the whole cell, and write "" for a quote inside it`, excerpt(after), r.line)
			}
		} else {
			cell, rest, more = strings.Cut(rest, separator)
			cell = strings.TrimSpace(cell)
		}
		room -= len(cell)
		if r.cells = append(r.cells, cell); len(r.cells) > maxColumns {
			return record{}, lines.errorf(r.line, "has more than the limit of %d columns", maxColumns)
		}
	}
	r.end = lines.number
	return r, nil
}

// readQuoted returns the cell whose opening quote came just before text, and
// what follows the closing quote on its line.
func readQuoted(lines *tableLines, text string, room int) (cell, rest string, err error) {
	start := lines.number
	var b strings.Builder
	for b.Len() <= room {
		part, rest, found := strings.Cut(text, `"`)
		b.WriteString(part)
		switch {
		case !found:
			b.WriteByte('\n')
			if text, err = lines.next(); errors.Is(err, io.EOF) {
				return "", "", lines.errorf(start, `opens a quote that is never closed: close it, and write "" for a quote inside a quoted cell`)
			} else if err != nil {
				return "", "", err
			}
		case strings.HasPrefix(rest, `"`):
			b.WriteByte('"')
			text = rest[1:]
		default:
			return b.String(), rest, nil
		}
	}
	return "", "", lines.errorf(start, "opens a quote that is not closed within the limit of %d MiB to a row", maxLine>>20)
}
