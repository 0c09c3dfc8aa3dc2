package input

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxHeaderRow is how far down a header may be that is found by its names.
	maxHeaderRow = 100
	// maxTitles is how many rows may precede any other. It is small because a
	// piped table of one column makes no task until they have come.
	maxTitles = 5
)

// A candidate is a row that may be the header.
type candidate struct {
	record
	// matches counts the wanted names in it, and complete is set if it has all
	// those that must be columns.
	matches  int
	complete bool
}

func (c candidate) hasNames() bool { return c.matches > 0 && c.complete }

// requiresNames reports whether the templates have a name that must be a column.
func (t *table) requiresNames() bool { return slices.ContainsFunc(t.wanted, columnWord().MatchString) }

// readHeader stops before the first row, and returns the header. With NoHeader, that row stands in for it.
func (t *table) readHeader(lines *tableLines, separators []string) (candidate, error) {
	find := t.findHeader
	if t.NoHeader {
		find = t.findFirstRow
	}
	if t.section != "" {
		if err := t.enterNamedSection(lines, separators); err != nil {
			return candidate{}, err
		}
	}
	start := lines.number
	header, doubt, err := find(lines, separators)
	if err == nil && !lines.inSection && lines.hasTitle(header.line) {
		lines.number = start
		var chosen bool
		if chosen, err = t.chooseSection(lines, separators); chosen {
			start = lines.number
			header, doubt, err = find(lines, separators)
		}
	}
	switch lines.number = header.end; {
	case err != nil:
		return candidate{}, err
	case t.NoHeader:
		lines.number = start
	case header.matches == 0 && !t.requiresNames() && slices.Contains(header.filled()[1:], ""):
		return candidate{}, lines.errorf(header.line, "has columns with no name, so it may not be the header: name them, use {column} in the command, or add %s", t.setting("no-header"))
	}
	if doubt != "" {
		lines.warnOnce(header.line, doubt)
	}
	return header, nil
}

// findFirstRow returns the first row that is no comment, which says what the columns are, and any doubt about it.
// Cells often hold commas and semicolons, so a tab wins over these, and the next row has a say.
func (t *table) findFirstRow(lines *tableLines, separators []string) (first candidate, doubt string, err error) {
	start := lines.number
	if _, err := lines.skipComments(); err != nil && t.Comment == nil {
		lines.number = start // they are all rows, such as colours
	}
	start = lines.number
	if first, err = t.readCandidate(lines, separators); err != nil || len(separators) == 1 {
		return first, "", err
	}
	var splits []candidate
	for _, separator := range []string{"\t", ";", ","} {
		lines.number = start
		if r, err := readFilledRecord(lines, separator); err == nil && len(r.cells) > 1 {
			splits = append(splits, candidate{record: r})
		}
	}
	if len(splits) > 1 {
		splits = slices.DeleteFunc(splits, func(c candidate) bool { return !t.nextFits(lines, c.record, c.end, nil) })
	}
	if len(splits) > 1 && splits[0].separator != "\t" {
		doubt = "is cut at its semicolons; if commas separate the cells, put the line sep=, above it"
	}
	return append(splits, first)[0], doubt, nil
}

// findHeader returns the row of column names, which titles and comments may precede, and any doubt about it.
//
// It is the first row that has the wanted names and fits the row after it, or
// failing that the row with most of them, whose fault is then reported. Where no
// row has any, only titles of one cell are skipped: a wider row might be data.
func (t *table) findHeader(lines *tableLines, separators []string) (header candidate, doubt string, err error) {
	// best has the most wanted names. unnamed is the first row of several cells,
	// if the row after it fits. skipped is a comment that would have done.
	var first, best, unnamed, skipped candidate
	titlesOnly := true // no row so far has had several cells
	// lastComment ends the latest run of comments, unless that is endless: those may be the rows.
	lastComment, endless := 0, false
	// Without a name that must be a column, there is nothing to search further for.
	required := t.requiresNames()
	for row := 0; row < maxHeaderRow; {
		c, err := t.readCandidate(lines, separators)
		if err != nil && first.cells == nil {
			return candidate{}, "", err
		} else if err != nil {
			break // the fault is met again among the rows, if it is one
		}
		if c.comment && c.line > lastComment && !endless {
			if _, err := lines.skipComments(); err != nil {
				endless = true
			} else {
				lastComment = lines.number
			}
		}
		after := max(c.end, lastComment)
		if c.comment && !t.mayBeHeader(lines, c, after, separators) {
			lines.number = c.line
			continue
		} else if c.comment && c.matches == 0 && t.Comment != nil {
			skipped, lines.number = c, c.line
			continue
		}
		if first.cells == nil {
			first = c
		}
		fits := (c.matches > 0 || titlesOnly) && t.nextFits(lines, c.record, after, separators)
		lines.number = c.end
		if c.hasNames() && fits {
			best = c
			break
		}
		if c.matches > best.matches {
			best = c
		}
		if titlesOnly && len(c.filled()) > 1 {
			titlesOnly = false
			if fits {
				unnamed = c
			}
		}
		if !required && (!titlesOnly || row == maxTitles) {
			break
		}
		if !c.comment {
			row++
		}
	}
	header = first
	if best.matches > 0 {
		header = best
	} else if unnamed.cells != nil {
		header = unnamed
	}
	switch {
	case header.matches == 0 && header.comment:
		doubt = "starts with #, and is taken as the header; if it is a comment, add " + t.setting("comment", "#")
	case header.matches == 0 && len(skipped.filled()) > 1:
		doubt = fmt.Sprintf("is taken as the header, and line %d as a comment; if that is the header, use {column} in the command, or add %s", skipped.line, t.setting("no-header"))
	case header.line > first.line:
		doubt = "is taken as the header, and the text above it is skipped"
	}
	return header, doubt, nil
}

// mayBeHeader reports whether a line that starts like a comment may be the
// header, as in VCF, where the lines with ## above it are not. The comments that
// follow it end on the line after.
func (t *table) mayBeHeader(lines *tableLines, c candidate, after int, separators []string) bool {
	if c.matches == 0 && c.end < after && strings.HasPrefix(c.cells[0], lines.sign+lines.sign) {
		return false
	}
	lines.number = after
	row, err := t.readCandidate(lines, separators)
	switch {
	case err != nil || row.comment && len(c.filled()) == 1:
		return c.matches > 0
	case c.matches > 0 && row.matches >= c.matches:
		return false
	}
	return c.hasNames() || t.nextFits(lines, c.record, after, separators)
}

// readCandidate reads the next row with text, split by the separator that gives
// the most wanted names, and among those the most cells. It passes a
// comment that cannot be read as a row.
func (t *table) readCandidate(lines *tableLines, separators []string) (candidate, error) {
	for {
		start := lines.number
		var best candidate
		var fault error
		for _, separator := range separators {
			lines.number = start
			r, err := readRecord(lines, separator)
			if err != nil {
				if fault == nil {
					fault = err
				}
				continue
			}
			if c := t.match(r); best.cells == nil || cmp.Or(c.matches-best.matches, len(c.cells)-len(best.cells)) > 0 {
				best = c
			}
		}
		// A separator that is not in a faulty row reads it as one cell, which must not hide the fault.
		if best.cells == nil || fault != nil && len(best.cells) == 1 {
			lines.number = start
			if line, err := lines.next(); err == nil && lines.isComment(line.text, "\t") {
				continue
			}
			return candidate{}, fault
		}
		if lines.number = best.end; len(best.filled()) > 0 {
			return best, nil
		}
	}
}

// match counts the wanted names in r. A name may have lost the dot of a column
// such as "No.", which looks like the ending {.}.
func (t *table) match(r record) candidate {
	c := candidate{record: r, complete: true}
	if len(t.wanted) == 0 {
		return c
	}
	names := make(map[string]bool, len(r.cells))
	for _, cell := range r.cells {
		names[foldName(cell)] = true
	}
	for _, name := range t.wanted {
		if folded := foldName(name); folded != "" && (names[folded] || names[folded+"."]) {
			c.matches++
		} else if columnWord().MatchString(name) {
			c.complete = false
		}
	}
	return c
}

// nextFits reports whether the next row after a line could be one of the header's.
// One cell shows no separator, so the row must then be whole under each.
func (t *table) nextFits(lines *tableLines, header record, after int, separators []string) bool {
	columns := len(header.filled())
	if t.NoHeader {
		columns = len(header.cells)
	}
	if len(header.cells) > 1 {
		separators = []string{header.separator}
	}
	fits := func() bool {
		start := lines.number
		return !slices.ContainsFunc(separators, func(separator string) bool {
			lines.number = start
			row, err := readFilledRecord(lines, separator)
			return err != nil || !row.fits(columns)
		})
	}
	if lines.number = after; fits() {
		return true
	} else if header.comment { // the caller has passed the other comments
		return false
	}
	lines.number = after
	_, _ = lines.skipComments() // fits meets the same fault
	return fits()
}
