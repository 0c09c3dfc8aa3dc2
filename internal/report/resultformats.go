package report

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/internal/record"
)

// widestCell is where a table for a terminal cuts a text.
const widestCell = 120

// each gives fn the titles and then each row, with every cell as show makes it.
func (r *Results) each(show func(text string) string, fn func(cells []string) error) error {
	fields := r.fields()
	cells := make([]string, len(fields))
	for i, f := range fields {
		cells[i] = show(f.title)
	}
	err := fn(cells)
	for _, row := range r.Rows {
		if err != nil {
			break
		}
		for i, f := range fields {
			text, _ := f.of(row)
			cells[i] = show(text)
		}
		err = fn(cells)
	}
	return err
}

// WriteTable writes the results for a person at a terminal.
func (r *Results) WriteTable(w io.Writer) error {
	buffer := bufio.NewWriter(w)
	t := table{tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)}
	_ = r.each(func(text string) string { return cmp.Or(brief(text, widestCell), "-") }, func(cells []string) error {
		t.row(cells...)
		return nil
	})
	_ = t.Flush() // the buffer keeps the first error
	return buffer.Flush()
}

// WriteCSV writes the results for a spreadsheet.
func (r *Results) WriteCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	err := r.each(func(text string) string {
		if _, isNumber := Number(text); isNumber {
			return text
		}
		return textCell(text)
	}, out.Write)
	out.Flush()
	return cmp.Or(err, out.Error())
}

// rowJSON keeps inputs and metrics apart, so that each has its own name.
type rowJSON struct {
	Stage   string          `json:"stage,omitempty"`
	Task    int             `json:"task"`
	Inputs  json.RawMessage `json:"inputs"`
	State   record.State    `json:"state"`
	Metrics json.RawMessage `json:"metrics"`
}

// WriteJSON writes a line with one object for each row.
func (r *Results) WriteJSON(w io.Writer) error {
	buffer := bufio.NewWriter(w)
	var inputs, metrics []byte
	textual := r.textualInputs()
	for _, row := range r.Rows {
		inputs, metrics = row.appendObject(inputs[:0], r.Inputs, textual), row.appendObject(metrics[:0], r.Metrics, nil)
		line, _ := json.Append(buffer.AvailableBuffer(), &rowJSON{row.Stage, row.Task, inputs, row.State, metrics}, json.TrustRawMessage) // no such value fails
		if _, err := buffer.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return buffer.Flush()
}

// textualInputs returns the ids of the inputs that hold some text. The rest of such a column
// is text too: among hashes, 1234e56 is no number, and nor is 10 among ids such as 007.
func (r *Results) textualInputs() map[int]bool {
	textual := map[int]bool{}
	for _, c := range r.Inputs {
		textual[c.id] = slices.ContainsFunc(r.Rows, func(row Row) bool {
			text, _ := row.Cell(c)
			_, isNumber := Number(text)
			return text != "" && (!isNumber || isPadded(text))
		})
	}
	return textual
}

func isPadded(number string) bool {
	digits := strings.TrimLeft(number, "+-")
	return len(digits) > 1 && digits[0] == '0' && '0' <= digits[1] && digits[1] <= '9'
}

func (r Row) appendObject(object []byte, columns []Column, textual map[int]bool) []byte {
	object = append(object, '{')
	for _, c := range columns {
		if text, has := r.Cell(c); has {
			if object[len(object)-1] != '{' {
				object = append(object, ',')
			}
			object = appendValue(append(json.AppendEscape(object, c.Name, 0), ':'), text, textual[c.id])
		}
	}
	return append(object, '}')
}

// appendValue writes as a string what JSON has no number for, and an id such as 007.
func appendValue(out []byte, text string, asText bool) []byte {
	n, isNumber := Number(text)
	switch {
	case asText, !isNumber, math.IsNaN(n), math.IsInf(n, 0), isPadded(text):
		return json.AppendEscape(out, text, 0)
	case json.Valid([]byte(text)): // with all its digits
		return append(out, text...)
	}
	return strconv.AppendFloat(out, n, 'g', -1, 64)
}
