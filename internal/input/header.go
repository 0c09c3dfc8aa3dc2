package input

import (
	"cmp"
	"slices"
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

// findHeader returns the row of column names, which titles and notes may precede.
//
// It is the first row that has the wanted names and fits the row after it, or
// failing that the row with most of them, whose fault is then reported. Where no
// row has any, only titles of one cell are skipped: a wider row might be data.
func (t *table) findHeader(lines *tableLines, separators []string) (record, error) {
	// best has the most wanted names. unnamed is the first row of several cells,
	// if the row after it fits.
	var first, best, unnamed candidate
	titlesOnly := true // no row so far has had several cells
	// Without a name that must be a column, there is nothing to search further for.
	required := slices.ContainsFunc(t.wanted, columnWord().MatchString)
	for row := range maxHeaderRow {
		c, err := t.readCandidate(lines, separators)
		if err != nil && first.cells == nil {
			return record{}, err
		} else if err != nil {
			break // the fault is met again among the rows, if it is one
		}
		if first.cells == nil {
			first = c
		}
		fits := (c.matches > 0 || titlesOnly) && nextFits(lines, c.record, separators)
		lines.number = c.end
		if c.matches > 0 && c.complete && fits {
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
	}
	header := first
	if best.matches > 0 {
		header = best
	} else if unnamed.cells != nil {
		header = unnamed
	}
	if header.matches == 0 && !required && slices.Contains(header.filled()[1:], "") {
		return record{}, lines.errorf(header.line, "has columns with no name, so it may not be the header: name them, or use {column} in the command")
	}
	if header.line > first.line {
		lines.warnOnce(header.line, "is taken as the header, and the text above it is skipped")
	}
	return header.record, nil
}

// readCandidate reads the next row with text, split by the separator that gives
// the most wanted names, and among those the most cells.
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

// nextFits reports whether header has a row after it that could be one of its
// rows. One cell shows no separator, so the row must then be whole under each.
func nextFits(lines *tableLines, header record, separators []string) bool {
	columns := len(header.filled())
	if len(header.cells) > 1 {
		separators = []string{header.separator}
	}
	for _, separator := range separators {
		lines.number = header.end
		row, err := readFilledRecord(lines, separator)
		if err != nil || !row.fits(columns) {
			return false
		}
	}
	return true
}
