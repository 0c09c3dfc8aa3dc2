package top

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/jobfan/jobfan/internal/record"
)

// A table is rows under a title, and perhaps under the heads of its columns. A column with no text is left out.
type table struct {
	title string
	heads []string
	rows  []row
}

type row struct {
	id    rowID
	cells []span
	// keys names those that press acts on, which may be nil.
	keys  string
	press func(a *app, k key)
}

// A rowID tells a row from the others, from one read to the next.
type rowID struct {
	kind, name string
	number     int
	outcome    record.Outcome
}

// A sheet shows tables one below another, with a cursor that goes through the rows of all.
type sheet struct {
	tables []table
	// The cursor stays with its row while others come and go, and at its place if that goes.
	// Until it is moved, it is on the first row of the kind home, if there is one.
	cursor rowID
	place  int
	moved  bool
	home   string
	// firsts holds the first row that each table shows, by its kind.
	firsts map[string]int
}

func (s *sheet) show(tables ...table) {
	s.tables = slices.DeleteFunc(tables, func(t table) bool { return len(t.rows) == 0 })
	rows := s.rows()
	if at := slices.IndexFunc(rows, func(r row) bool { return r.id == s.cursor }); at >= 0 && (s.moved || s.cursor.kind == s.home) {
		s.place = at
	} else if !s.moved {
		s.place = slices.IndexFunc(rows, func(r row) bool { return r.id.kind == s.home })
	}
	s.goTo(s.place)
}

func (s *sheet) rows() (rows []row) {
	for _, t := range s.tables {
		rows = append(rows, t.rows...)
	}
	return rows
}

func (s *sheet) goTo(place int) {
	if rows := s.rows(); len(rows) > 0 {
		s.place = max(0, min(place, len(rows)-1))
		s.cursor = rows[s.place].id
	}
}

// current returns the row of the cursor, and where the next table begins.
func (s *sheet) current() (r row, next int) {
	for i, t := range s.tables {
		if at := s.place - next; at < len(t.rows) {
			if next += len(t.rows); i == len(s.tables)-1 {
				next = 0
			}
			return t.rows[at], next
		}
		next += len(t.rows)
	}
	return row{}, 0
}

func (s *sheet) press(a *app, k key) {
	const pageRows = 10
	switch r, next := s.current(); {
	case k == keyTab:
		s.moved = true
		s.goTo(next)
	case k.step(pageRows) != 0:
		s.moved = true
		s.goTo(s.place + k.step(pageRows))
	case r.press != nil:
		r.press(a, k)
	}
}

// draw shares the height among the tables, a row to each in turn. It also returns the keys of the cursor's row.
func (s *sheet) draw(width, height int) (lines []line, keys string) {
	shares := make([]int, len(s.tables))
	for _, t := range s.tables {
		height -= 1 + min(1, len(t.heads))
	}
	spaced := height-len(s.tables) >= min(len(s.rows()), 4*len(s.tables))
	if spaced {
		height -= len(s.tables)
	}
	for more := true; more; {
		more = false
		for i, t := range s.tables {
			if shares[i] < len(t.rows) && (height > 0 || shares[i] == 0) {
				shares[i], height, more = shares[i]+1, height-1, true
			}
		}
	}
	if s.firsts == nil {
		s.firsts = map[string]int{}
	}
	cursor := s.place
	for i, t := range s.tables {
		kind := t.rows[0].id.kind
		first := min(s.firsts[kind], len(t.rows)-shares[i])
		if 0 <= cursor && cursor < len(t.rows) {
			first = max(min(first, cursor), cursor-shares[i]+1)
		}
		if s.firsts[kind] = first; spaced {
			lines = append(lines, nil)
		}
		lines = append(lines, t.draw(first, shares[i], cursor, width)...)
		cursor -= len(t.rows)
	}
	r, _ := s.current()
	return lines, r.keys
}

// draw returns so many rows from the first on.
func (t table) draw(first, count, cursor, width int) []line {
	title := line{styled(t.title, bold)}
	if count < len(t.rows) {
		title = append(title, styled(fmt.Sprintf("  rows %d-%d of %d", first+1, first+count, len(t.rows)), dim))
	}
	lines, shown := []line{title}, t.rows[first:first+count]
	widths := t.widths(shown, width)
	if len(t.heads) > 0 {
		heads := make([]span, len(t.heads))
		for i, head := range t.heads {
			heads[i] = styled(head, dim)
		}
		lines = append(lines, join(heads, widths, false))
	}
	for i, r := range shown {
		lines = append(lines, join(r.cells, widths, first+i == cursor))
	}
	return lines
}

const gap = "  "

// widths fits the columns to their text, and then narrows the widest until all fit.
func (t table) widths(rows []row, width int) []int {
	widths := make([]int, len(rows[0].cells))
	for i := range widths {
		for _, r := range rows {
			widths[i] = max(widths[i], min(width, displaywidth.String(r.cells[i].text)))
		}
		if widths[i] > 0 && len(t.heads) > 0 {
			widths[i] = max(widths[i], len(t.heads[i]))
		}
	}
	for _, w := range widths {
		if w > 0 {
			width -= w + len(gap)
		}
	}
	for ; width < 0 && slices.Max(widths) > 1; width++ {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}

// join marks the cursor's row with a sign too, for a terminal that shows no styles.
func join(cells []span, widths []int, cursor bool) (l line) {
	for i, c := range cells {
		if widths[i] > 0 {
			l = append(l, span{gap + pad(c.text, widths[i]), c.style})
		}
	}
	if cursor && len(l) > 0 {
		l[0].text = ">" + strings.TrimPrefix(l[0].text, " ")
		for i := range l {
			l[i].style = reverse
		}
	}
	return l
}
