// Package apart finds a short text that tells each row of a table from the others.
package apart

import (
	"hash/maphash"
	"slices"
	"strings"
)

// A Rule says what to keep of a row. The zero Rule keeps all.
type Rule struct{ columns []column }

// A column is cut at its separator alone, so no name is ever halved.
type column struct {
	index     int
	separator string
	// head and tail are what all cells begin and end with.
	head, tail string
	// last, unless it is 0, is how many elements of a path are kept of what lies between.
	last int
	// usual is set if all cells were the same. Only one that is not is then shown.
	usual *string
}

// longCell is the length from which a column is of little use as a name.
const longCell = 40

// Learn returns the rule for rows. Unless they are whole, they are a sample,
// and the rule keeps more, so that it also serves for the others.
func Learn(rows [][]string, whole bool) Rule {
	var columns, long []column
	all := make(hashes, len(rows))
	for i, width := 0, widthOf(rows); i < width; i++ {
		c := newColumn(i, rows)
		all.add(c, rows, 1)
		if slices.ContainsFunc(rows, func(row []string) bool { return len(c.text(row)) > longCell && c.separator != "/" }) {
			long = append(long, c)
		} else {
			columns = append(columns, c)
		}
	}
	// People put names first, so the first columns that do are better than the shortest.
	var kept []column
	sofar, want := make(hashes, len(rows)), all.distinct()
	for _, c := range append(columns, long...) {
		if sofar.distinct() == want {
			break
		}
		sofar.add(c, rows, 1)
		kept = append(kept, c)
	}
	switch {
	case want == 1 && whole && len(columns)+len(long) > 0:
		kept = []column{{separator: "/", last: 1}}
		kept[0].index = max(0, slices.IndexFunc(rows[0], func(cell string) bool { return cell != "" }))
	case whole:
		kept = sofar.shorten(kept, rows)
	}
	slices.SortFunc(kept, func(a, b column) int { return a.index - b.index })
	return Rule{kept}
}

// Text returns what the rule keeps of a row, with spaces between the cells.
func (r Rule) Text(row []string) string {
	var parts []string
	for _, c := range r.columns {
		if text := c.text(row); text != "" {
			parts = append(parts, text)
		} else if c.usual == nil && c.index < len(row) { // or it would not show which cell is empty
			parts = append(parts, "-")
		}
	}
	if len(parts) == 0 {
		parts = row
	}
	return strings.Join(parts, " ")
}

func widthOf(rows [][]string) (width int) {
	for _, row := range rows {
		width = max(width, len(row))
	}
	return width
}

func cell(row []string, index int) string {
	if index < len(row) {
		return row[index]
	}
	return ""
}

func newColumn(index int, rows [][]string) column {
	c, first := column{index: index, separator: " "}, cell(rows[0], index)
	if !slices.ContainsFunc(rows, func(row []string) bool { return cell(row, index) != first }) {
		c.usual = &first
		return c
	}
	var cells []string
	for _, row := range rows {
		if text := cell(row, index); text != "" {
			if cells = append(cells, text); strings.Contains(text, "/") {
				c.separator = "/"
			}
		}
	}
	// Each cell keeps something between the two.
	c.head = cells[0][:strings.LastIndex(cells[0], c.separator)+1]
	for _, text := range cells {
		for !strings.HasPrefix(text[:len(text)-1], c.head) {
			c.head = c.head[:strings.LastIndex(c.head[:len(c.head)-1], c.separator)+1]
		}
	}
	c.tail = c.fromSeparator(cells[0][len(c.head):])
	for _, text := range cells {
		for !strings.HasSuffix(text[len(c.head)+1:], c.tail) {
			c.tail = c.fromSeparator(c.tail[1:])
		}
	}
	return c
}

func (c column) fromSeparator(text string) string {
	if i := strings.Index(text, c.separator); i >= 0 {
		return text[i:]
	}
	return ""
}

func (c column) text(row []string) string {
	whole := cell(row, c.index)
	if c.usual != nil && whole == *c.usual {
		return ""
	}
	text, hasHead := strings.CutPrefix(whole, c.head)
	text, hasTail := strings.CutSuffix(text, c.tail)
	if !hasHead || !hasTail || text == "" { // the sample had none like it
		return whole
	}
	trimmed := strings.TrimRight(text, "/")
	if c.last == 0 || trimmed == "" {
		return text
	}
	from := len(trimmed)
	for range c.last {
		if from = strings.LastIndexByte(trimmed[:from], '/'); from <= 0 {
			return trimmed
		}
	}
	return trimmed[from+1:]
}

// hashes holds for each row a sum over some of its cells, so that a column can be taken out again.
type hashes []int64

var seed = maphash.MakeSeed()

func (h hashes) add(c column, rows [][]string, sign int64) {
	type indexed struct {
		index int
		text  string
	}
	for i, row := range rows {
		h[i] += sign * int64(maphash.Comparable(seed, indexed{c.index, c.text(row)}))
	}
}

func (h hashes) distinct() int { return len(slices.Compact(slices.Sorted(slices.Values(h)))) }

// shorten leaves out the columns, and the directories, without which as many rows differ. h is the sum of all.
func (h hashes) shorten(columns []column, rows [][]string) (kept []column) {
	const deepest = 8
	want := h.distinct()
	for _, c := range slices.Backward(columns) {
		if h.add(c, rows, -1); h.distinct() == want {
			continue
		}
		for shorter := c; c.separator == "/" && c.last == 0 && shorter.last < deepest; {
			shorter.last++
			trial := slices.Clone(h)
			if trial.add(shorter, rows, 1); trial.distinct() == want {
				c = shorter
			}
		}
		h.add(c, rows, 1)
		kept = append(kept, c)
	}
	return kept
}
