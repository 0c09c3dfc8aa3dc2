package input

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/jobfan/jobfan/internal/text/xlsx"
)

// maxColumns is as many as a spreadsheet can have.
const maxColumns = 16384

// A table is a file of rows whose cells have names.
type table struct {
	Reading
	name string
	// section is the one that the user has named, and part the section or sheet that is read.
	section, part string
	// firstSection says that its title is the first in the file, and so may be any title.
	firstSection bool
	// wanted holds the names that the templates may mean for columns.
	wanted  []string
	columns []string
	// index holds the numbers of the columns that each key finds.
	index map[columnKey][]int
	// needed marks the columns that the templates use, and wholeRows that one
	// placeholder stands for several of them.
	needed    map[int]bool
	wholeRows bool
	// byNumber says that the templates have only {1} for it, which may be meant as its first column.
	byNumber bool
	// last is the row that was read last, if the table is JSON Lines.
	last object
	// grid holds the cells, if it is the sheet of a workbook.
	grid *xlsx.Grid
}

// A columnKey is a column's name, exact or folded.
type columnKey struct {
	name   string
	folded bool
}

// keysOf returns the keys for a name, the better first.
func keysOf(name string) [2]columnKey { return [2]columnKey{{name, false}, {foldName(name), true}} }

// need notes that a placeholder stands for the columns from:to.
func (t *table) need(from, to int) {
	for i := from; i < to; i++ {
		t.needed[i] = true
	}
	t.wholeRows = t.wholeRows || to-from > 1
}

// read sets the columns from the start of r, and returns the rows after it.
// The content decides the format, since pipes have no name and names mislead.
func (t *table) read(r io.Reader, warn func(string)) (nextRow, error) {
	lines := &tableLines{name: t.name, warn: warn, sign: t.commentSign()}
	buffered := bufio.NewReader(r)
	if _, err := buffered.Peek(1); errors.Is(err, io.EOF) && t.grid == nil {
		return noRows, nil
	} else if t.grid != nil || starts(buffered, zipMark) {
		return t.readWorkbook(buffered, lines)
	}
	lines.readText(buffered)
	first, err := lines.skipComments()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if startOfJSON().MatchString(first) || t.hasExtension(".jsonl", ".ndjson", ".json") {
		return t.readJSON(lines)
	}
	separators, stated := t.separators(lines, first)
	if !stated {
		lines.number = 0 // a comment may be the header
	}
	return t.readDelimited(lines, separators)
}

func noRows() ([]string, error) { return nil, io.EOF }

func (t *table) hasExtension(extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(t.name)))
}

// setColumns checks the names on the given line and makes them the columns.
func (t *table) setColumns(names []string, line int) error {
	if t.columns != nil {
		if !slices.Equal(t.columns, names) {
			return lineError(t.name, line, "changed while it was being read")
		}
		return nil
	}
	if err := t.checkNames(names, line); err != nil {
		return err
	}
	t.columns, t.index = names, make(map[columnKey][]int, 2*len(names))
	for i, name := range names {
		for _, key := range keysOf(name) {
			t.index[key] = append(t.index[key], i)
		}
	}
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
			cure := "rename one"
			if t.last.line == "" && len(t.wanted) == 0 {
				cure += ", or if it is a row, add " + t.setting("no-header")
			}
			return lineError(t.name, line, "has two columns named %q: %s", sorted[i], cure)
		}
	}
	return nil
}

// foldName removes what people vary in a column's name: case, spacing, the form
// of accents, an underscore for a space, and the # that starts some headers.
func foldName(name string) string {
	name = strings.Join(strings.Fields(strings.TrimPrefix(name, "#")), "_")
	// Going through upper case makes σ and ς equal. ß matches SS, its upper case.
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
