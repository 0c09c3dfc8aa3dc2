package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A field is any column of the results, a fixed one too.
type field struct {
	title string
	of    func(Row) (string, bool)
}

// fields returns all columns from left to right.
func (r *Results) fields() (fields []field) {
	if slices.ContainsFunc(r.Rows, func(row Row) bool { return row.Stage != "" }) {
		fields = append(fields, field{stageTitle, func(row Row) (string, bool) { return row.Stage, row.Stage != "" }})
	}
	add := func(columns []Column) {
		for _, c := range columns {
			fields = append(fields, field{c.Title, func(row Row) (string, bool) { return row.Cell(c) }})
		}
	}
	fields = append(fields, field{taskTitle, func(row Row) (string, bool) { return strconv.Itoa(row.Task), true }})
	add(r.Inputs)
	fields = append(fields, field{stateTitle, func(row Row) (string, bool) { return string(row.State), true }})
	add(r.Metrics)
	return fields
}

// The kinds of value, in the order that they keep in both directions.
const (
	aNumber = iota
	aText
	notANumber
	noValue
)

// Sort orders the rows by the column with a title, from the greatest if a minus comes before that.
// Equal rows keep their order. The only error is that there is no such column.
func (r *Results) Sort(title string) error {
	fields, direction := r.fields(), 1
	var titles []string
	for _, f := range fields {
		titles = append(titles, f.title)
	}
	if bare, minus := strings.CutPrefix(title, "-"); minus && !slices.Contains(titles, title) {
		title, direction = bare, -1
	}
	column := slices.Index(titles, title)
	if column < 0 {
		if near := usage.Nearest(title, titles); near != "" {
			return usage.Errorf("there is no column %q; did you mean %s?", title, brief(near, nameWidth*4))
		}
		return usage.Errorf("there is no column %q; the columns are %s", title, brief(strings.Join(titles, ", "), 300))
	}
	type key struct {
		kind, row int
		number    float64
		text      string
	}
	keys := make([]key, len(r.Rows))
	for i, row := range r.Rows {
		text, _ := fields[column].of(row)
		switch n, isNumber := Number(text); {
		case text == "":
			keys[i] = key{kind: noValue, row: i}
		case !isNumber:
			keys[i] = key{kind: aText, row: i, text: text}
		case math.IsNaN(n):
			keys[i] = key{kind: notANumber, row: i}
		default:
			keys[i] = key{kind: aNumber, row: i, number: n}
		}
	}
	slices.SortFunc(keys, func(a, b key) int {
		return cmp.Or(a.kind-b.kind, direction*cmp.Compare(a.number, b.number), direction*cmp.Compare(a.text, b.text), a.row-b.row)
	})
	sorted := make([]Row, len(keys))
	for i, k := range keys {
		sorted[i] = r.Rows[k.row]
	}
	r.Rows = sorted
	return nil
}
