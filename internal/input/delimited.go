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
	// comment is set if it starts with the sign of one.
	comment bool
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

// separators returns those that the table may have, the likeliest first. If
// first, the next line, says which it has, that line is passed.
func (t *table) separators(lines *tableLines, first string) (separators []string, stated bool) {
	if match := separatorLine().FindStringSubmatch(first); match != nil {
		lines.number++
		return match[1:], true
	} else if first == "sep=" { // its tab was trimmed
		lines.number++
		return []string{"\t"}, true
	} else if t.hasExtension(".tsv", ".tab") {
		return []string{"\t", ",", ";"}, false
	}
	return []string{",", "\t", ";"}, false
}

// readDelimited reads CSV or TSV.
func (t *table) readDelimited(lines *tableLines, separators []string) (nextRow, error) {
	header, err := t.readHeader(lines, separators)
	if errors.Is(err, io.EOF) {
		return noRows, nil
	} else if err != nil {
		return nil, err
	}
	names := make([]string, len(header.cells))
	if !t.NoHeader {
		names = header.filled()
	}
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	if err := t.setColumns(names, header.line); err != nil {
		return nil, err
	}
	empty := true
	return func() ([]string, error) {
		row, err := t.readRow(lines, header.separator)
		if empty && !t.NoHeader && header.matches == 0 && (t.byNumber || errors.Is(err, io.EOF)) {
			lines.warnOnce(header.line, "is taken as the header; if it is a row, add "+t.setting("no-header")+", which makes {1} the first column")
		}
		switch empty = false; {
		case errors.Is(err, io.EOF) && lines.inSection:
			return nil, t.warnOfLaterSections(lines, separators)
		case err != nil:
			return nil, err
		case !row.fits(len(names)):
			return nil, t.ragged(row, header.line)
		}
		cells := row.cells[:len(names)]
		t.warnOfOddCells(lines, row.line, cells)
		return cells, nil
	}, nil
}

// readRow returns the next record that is neither blank nor a comment. Unless
// the user has said what starts one, a line that would do as a row is a row.
func (t *table) readRow(lines *tableLines, separator string) (record, error) {
	columns := len(t.columns)
	for {
		lines.forget()
		start := lines.number
		line, err := lines.peek()
		if err != nil {
			return record{}, err
		}
		comment := lines.isComment(line.text, separator)
		if comment && t.Comment != nil {
			lines.number++
			continue
		}
		row, err := readRecord(lines, separator)
		switch {
		case comment && (err != nil || !row.fits(columns)):
			lines.number = start + 1
			continue
		case err != nil:
			return record{}, err
		case len(row.filled()) == 0 || columns > 1 && row.isNote(lines.sign):
			continue
		case comment:
			lines.warnOnce(row.line, "starts with #, but is a full row, so it and others like it are taken as rows; to skip them add "+
				t.setting("comment", "#")+", and to keep them "+t.setting("comment", ""))
		case t.Comment != nil && t.grid == nil && lines.isComment(row.cells[0], separator):
			lines.warnOnce(row.line, "has its "+lines.sign+" inside quotes, so it is taken as a row; to skip it, put the sign before them")
		case columns > 1 && sectionTitle(line.text) != "":
			lines.warnOnce(row.line, "looks like the title of a section, and is taken as a row, as the table is in none: put a title above the header too")
		}
		return row, nil
	}
}

// isNote reports whether r is a comment in prose, which a spreadsheet has quoted or padded with empty cells.
func (r record) isNote(sign string) bool {
	text, signed := strings.CutPrefix(r.cells[0], sign)
	return sign != "" && signed && len(r.filled()) == 1 && (text == "" || text[0] == ' ' || strings.HasPrefix(text, sign))
}

// warnOfOddCells points to a row that may not be what it looks like in a spreadsheet.
func (t *table) warnOfOddCells(lines *tableLines, line int, cells []string) {
	if t.grid != nil && t.grid.Rows[line-1].Hidden {
		lines.warnOnce(line, "is hidden or filtered out, and such rows are taken like the others; to leave one out, delete it, or start it with # and add "+t.setting("comment", "#"))
	}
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

func (t *table) ragged(row record, headerLine int) error {
	cells, columns := len(row.cells), len(t.columns)
	header, cure := "the header", "name every column"
	if t.NoHeader {
		header, cure = "the first row", "give each row as many"
	}
	if cells < columns {
		cure = "add the missing cells, or remove the line"
	} else if cells = len(row.filled()); t.grid == nil {
		cure += fmt.Sprintf(", and put double quotes around a cell that holds %q", row.separator)
	}
	return lineError(t.name, row.line, "(%s) does not fit %s on line %d, which has %d columns, not %d: %s",
		excerpt(strings.Join(row.cells, row.separator)), header, headerLine, columns, cells, cure)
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
	line, err := lines.peek()
	if err != nil {
		return record{}, err
	} else if lines.inSection && sectionTitle(line.text) != "" {
		return record{}, io.EOF
	}
	lines.number++
	rest := line.text
	r := record{separator: separator, line: lines.number, comment: lines.isComment(rest, separator)}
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
			line, err := lines.next()
			if errors.Is(err, io.EOF) {
				return "", "", lines.errorf(start, `opens a quote that is never closed: close it, and write "" for a quote inside a quoted cell`)
			} else if err != nil {
				return "", "", err
			}
			b.WriteString(line.before)
			text = line.text
		case strings.HasPrefix(rest, `"`):
			b.WriteByte('"')
			text = rest[1:]
		default:
			return b.String(), rest, nil
		}
	}
	return "", "", lines.errorf(start, "opens a quote that is not closed within the limit of %d MiB to a row", maxLine>>20)
}
