package xlsx

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	// These are Excel's own limits.
	maxRows, maxColumns = 1 << 20, 1 << 14
	// maxCells counts the empty cells between others too, and maxText is the bytes in all.
	maxCells, maxText = 4_000_000, 64 << 20
)

var errTooLarge = errors.New("has more than the limit of 4 million cells, or 64 MiB of text, to a sheet: save the sheet as CSV")

// A Grid is the cells of a sheet.
type Grid struct {
	// Rows starts at the sheet's row 1. Each ends at its last cell with text.
	Rows []Row
	// Width is that of the widest row.
	Width int
	// Doubts are phrases about cells whose text may not be what the user expects, one of each kind.
	Doubts []string

	doubted     map[doubt]bool
	cells, text int
}

// A Row is one of a Grid.
type Row struct {
	Cells  []string
	Hidden bool
}

// A doubt is said of a cell, and its text.
type doubt string

const (
	localDate  doubt = "has a date or time that each country's Excel shows in its own way, so such cells are read like %q; for another form, give them a custom format"
	manyDigits doubt = "is a number too long for Excel, which keeps 15 digits, and is read as %q; if it is an identifier, format it as Text and enter it again"
	errorValue doubt = "holds the error %s, which is passed on as it is"
)

// A place is that of a cell, counted from 1.
type place struct{ row, column int }

func (p place) String() string {
	var letters string
	for n := p.column; n > 0; n = (n - 1) / 26 {
		letters = string(rune('A'+(n-1)%26)) + letters
	}
	return letters + strconv.Itoa(p.row)
}

// parsePlace reads a name such as B7. What is no such name gives a place that is not valid.
func parsePlace(name string) (p place) {
	for ; name != "" && 'A' <= name[0] && name[0] <= 'Z' && p.column <= maxColumns; name = name[1:] {
		p.column = p.column*26 + int(name[0]-'A') + 1
	}
	p.row, _ = strconv.Atoi(name)
	return p
}

func (p place) valid() bool {
	return 1 <= p.row && p.row <= maxRows && 1 <= p.column && p.column <= maxColumns
}

// IsEmpty reports whether no cell of a sheet holds anything.
func (b *Book) IsEmpty(s Sheet) (bool, error) {
	err := b.walk(s.part, func(e *element) error {
		if e.parent.name == "c" {
			return io.EOF
		}
		return nil
	})
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return true, err
}

// A cell is what the file has for one.
type cell struct {
	kind, style, value string
	formula            bool
}

// Read returns the cells of a sheet. One that is merged over several rows counts in each of them.
func (b *Book) Read(s Sheet) (*Grid, error) {
	g := &Grid{doubted: map[doubt]bool{}}
	at := place{row: 1} // a row or a cell need not say where it is
	var c cell
	var value strings.Builder
	return g, b.walk(s.part, func(e *element) error {
		switch {
		case e.name == "v" && e.parent.name == "c" || e.isText():
			value.Write(e.text)
		case e.name == "f" && e.parent.name == "c":
			c.formula = true
		case e.name == "c":
			if name := e.attr("r"); name != "" {
				at = parsePlace(name)
			} else if at.column++; e.parent.attr("r") != "" {
				at.row = parsePlace(e.parent.attr("r")).row
			}
			if !at.valid() {
				return damaged(errors.New("a cell lies outside the sheet"))
			}
			c.kind, c.style, c.value = e.attr("t"), e.attr("s"), value.String()
			text, d, err := b.show(c)
			if err != nil {
				return fmt.Errorf("has in cell %v %w", at, err)
			}
			if d != "" && !g.doubted[d] {
				g.doubted[d], g.Doubts = true, append(g.Doubts, fmt.Sprintf("cell %v "+string(d), at, text))
			}
			c = cell{}
			value.Reset()
			return g.set(at, text, e.parent.is("hidden"))
		case e.name == "row":
			at = place{row: max(at.row, parsePlace(e.attr("r")).row) + 1}
		case e.name == "mergeCell":
			first, last, _ := strings.Cut(e.attr("ref"), ":")
			return g.merge(parsePlace(first), parsePlace(last))
		}
		return nil
	})
}

func (g *Grid) set(at place, text string, hidden bool) error {
	if text == "" {
		return nil
	}
	g.Rows = append(g.Rows, make([]Row, max(0, at.row-len(g.Rows)))...)
	row := &g.Rows[at.row-1]
	added := max(0, at.column-len(row.Cells))
	if g.cells, g.text = g.cells+added, g.text+len(text); g.cells > maxCells || g.text > maxText {
		return errTooLarge
	}
	row.Cells = append(row.Cells, make([]string, added)...)
	row.Cells[at.column-1], row.Hidden, g.Width = text, hidden, max(g.Width, at.column)
	return nil
}

// merge copies a cell down to those of its rows that have cells of their own.
func (g *Grid) merge(first, last place) error {
	if !first.valid() || first.row > len(g.Rows) || first.column > len(g.Rows[first.row-1].Cells) {
		return nil
	}
	for n := first.row + 1; n <= min(last.row, len(g.Rows)); n++ {
		if g.cells++; g.cells > maxCells { // ranges may overlap, and so take any time
			return errTooLarge
		}
		if row := g.Rows[n-1]; len(row.Cells) > 0 {
			if err := g.set(place{n, first.column}, g.Rows[first.row-1].Cells[first.column-1], row.Hidden); err != nil {
				return err
			}
		}
	}
	return nil
}

// show returns the text of a cell.
func (b *Book) show(c cell) (string, doubt, error) {
	// Programs that write formulas without working them out leave no result, or 0.
	if c.formula && (c.value == "" && c.kind != "str" || c.value == "0" && b.uncalculated) {
		return "", "", errors.New("a formula that has not been calculated: open the file in a spreadsheet program, recalculate and save it")
	}
	if c.value == "" {
		return "", "", nil
	}
	f := &format{code: "General"}
	if style, _ := strconv.Atoi(c.style); 0 <= style && style < len(b.formats) {
		f = b.formats[style]
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(c.value), 64)
	switch c.kind {
	case "s":
		if err != nil || !(0 <= number && number < float64(len(b.strings))) {
			return "", "", errors.New("a text that the file lacks: " + saveAgain)
		}
		return f.showText(b.strings[int(number)]), "", nil
	case "str", "inlineStr":
		return f.showText(unescape(c.value)), "", nil
	case "e":
		return c.value, errorValue, nil
	case "b":
		return strings.ToUpper(strconv.FormatBool(number != 0 || c.value == "true")), "", nil
	case "d":
		number, err = b.days(c.value)
	}
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return "", "", fmt.Errorf("%.40q, which is no number or date: %s", c.value, saveAgain)
	}
	text, d, ok := f.showNumber(number, b.epoch())
	if !ok {
		return "", "", fmt.Errorf("the number %s in the format %.60q, which jobfan cannot be sure to show as Excel does: give it a plainer format, or save the sheet as CSV", general(number), f.code)
	}
	return text, d, nil
}

// epoch returns the day that dates count from.
func (b *Book) epoch() time.Time {
	if b.from1904 {
		return time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
}

// days returns the number for a date or time in ISO 8601, as strict workbooks store them.
func (b *Book) days(text string) (float64, error) {
	if !strings.Contains(text, ":") {
		text += "T00:00:00"
	} else if !strings.Contains(text, "-") {
		text = b.epoch().Format("2006-01-02T") + text
	}
	t, err := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(text, "Z"))
	return float64(t.UnixMilli()-b.epoch().UnixMilli()) / (1000 * secondsPerDay), err
}
