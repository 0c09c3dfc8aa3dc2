package input

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/internal/text/xlsx"
)

// readWorkbook reads a sheet of an .xlsx file. Each row becomes a line of TSV,
// so that titles, comments and sections mean what they mean in any other table.
func (t *table) readWorkbook(r io.Reader, lines *tableLines) (nextRow, error) {
	if t.grid == nil { // the rows are read twice
		data, err := io.ReadAll(io.LimitReader(r, xlsx.MaxFile+1))
		if err != nil {
			return nil, unreadable(t.name, err)
		}
		if t.grid, err = t.readSheet(data); err != nil {
			return nil, usage.Errorf("%s %w", t.name, err)
		}
	}
	for _, doubt := range t.grid.Doubts {
		lines.warn(t.name + ": " + doubt)
	}
	margin := t.grid.Width // the empty columns at the left
	for _, row := range t.grid.Rows {
		if len(row.Cells) > 0 {
			margin = min(margin, slices.IndexFunc(row.Cells, func(cell string) bool { return cell != "" }))
		}
	}
	number := 0
	lines.read = func() (tableLine, error) {
		if number++; number > len(t.grid.Rows) {
			return tableLine{}, io.EOF
		}
		row := t.grid.Rows[number-1]
		if len(row.Cells) == 0 {
			return tableLine{}, nil
		}
		cells := make([]string, t.grid.Width-margin)
		for i, cell := range row.Cells[margin:] {
			// An error such as #N/A is no comment.
			isError := strings.HasPrefix(cell, "#") && (cell == "#N/A" || strings.ToUpper(cell) == cell && strings.ContainsAny(cell, "!?"))
			if cells[i] = strings.TrimSpace(cell); isError || strings.Contains(cell, "\t") || strings.HasPrefix(cells[i], `"`) {
				cells[i] = `"` + strings.ReplaceAll(cells[i], `"`, `""`) + `"`
			}
		}
		text := strings.Join(cells, "\t")
		if len(text) > maxLine {
			return tableLine{}, tooLong(t.name, number)
		}
		return tableLine{text: text}, nil
	}
	return t.readDelimited(lines, []string{"\t"})
}

// readSheet returns the sheet that the user has named, or else the only one that shows any cells.
func (t *table) readSheet(data []byte) (*xlsx.Grid, error) {
	book, err := xlsx.Open(data)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(book.Sheets, func(s xlsx.Sheet) bool { return t.section != "" && foldName(s.Name) == foldName(t.section) }); i >= 0 {
		t.section, t.part = "", book.Sheets[i].Name
		return book.Read(book.Sheets[i])
	}
	var shown []xlsx.Sheet
	var names []string
	for _, s := range book.Sheets[:min(len(book.Sheets), maxSheets)] {
		if empty, err := book.IsEmpty(s); err != nil {
			return nil, err
		} else if !empty && !s.Hidden {
			names = slices.Insert(names, len(shown), s.Name)
			shown = append(shown, s)
		} else if !empty {
			names = append(names, s.Name)
		}
	}
	switch {
	case len(book.Sheets) > maxSheets:
		return nil, fmt.Errorf("has more than %d sheets: choose one, as with %s", maxSheets, t.setting("section", book.Sheets[0].Name))
	case len(names) == 0:
		return &xlsx.Grid{}, nil
	case len(shown) == 1:
		grid, err := book.Read(shown[0])
		hasTitle := func(r xlsx.Row) bool { return sectionTitle(strings.Join(r.Cells, "")) != "" }
		if err != nil || t.section == "" || slices.ContainsFunc(grid.Rows, hasTitle) {
			return grid, err
		}
	case t.section == "":
		return nil, fmt.Errorf("has the sheets %s: choose one, as with %s", listNames(names), t.setting("section", names[0]))
	}
	return nil, fmt.Errorf("has no sheet %q: it has %s", t.section, listNames(names))
}

// maxSheets is how many are looked into, to find the only one with cells.
const maxSheets = 100
