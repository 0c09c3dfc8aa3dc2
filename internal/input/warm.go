package input

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/text/latebound"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// Worker returns the arguments of a warm worker, as a [Spec] would make them.
func Worker(command []string, shell bool) ([]string, error) {
	s := Spec{Command: command, Shell: shell, Warm: true}
	if err := s.check(); err != nil {
		return nil, err
	}
	p, err := newPlan(s, s.scope(oneValue))
	if err != nil {
		return nil, err
	}
	task, err := p.task(nil)
	return task.Args, err
}

// checkWorker refuses the placeholders that change from task to task.
func (p *plan) checkWorker() error {
	templates := append(slices.Clone(p.command), p.dir, p.container)
	for _, v := range p.env {
		templates = append(templates, v.value)
	}
	for _, piece := range slices.Concat(templates...) {
		if piece.hole != nil && piece.hole.mark != latebound.Slot && !piece.isSetting() {
			return usage.Errorf("a warm worker starts once for many tasks, so %s has no value: "+
				`each input comes as "data" in a request, and only {%%} is filled in; for the text itself write {%[1]s}`, piece.text)
		}
	}
	return nil
}

// request returns the task that asks a worker about the inputs in values. With
// several, its data is a list even of one input, so that its type never varies.
func (p *plan) request(sources product, values []string, several bool) (executor.Task, error) {
	labels, inputs := splitRequest(sources, values)
	task, err := p.task(labels)
	task.Input = json.RawMessage(jsonList(inputs, several))
	return task, err
}

// splitRequest returns the cells among values, and each input as JSON.
func splitRequest(sources product, values []string) (labels, inputs []string) {
	for len(values) > 0 {
		parts := make([]string, len(sources))
		for i, l := range sources {
			labels = append(labels, values[:l.width]...)
			if l.objects {
				parts[i] = values[l.width]
			} else {
				parts[i] = jsonString(values[0])
			}
			values = values[l.rowLength():]
		}
		inputs = append(inputs, jsonList(parts, len(parts) > 1))
	}
	return labels, inputs
}

// readForWorker makes the rows of l's file fit for JSON: a table's come with
// their objects, and lines that are not UTF-8 are refused.
func (l *list) readForWorker() {
	read := l.file.read
	l.objects = l.table != nil
	l.file.read = func(r io.Reader, warn func(string)) (nextRow, error) {
		next, err := read(r, warn)
		return func() ([]string, error) {
			row, err := next()
			switch {
			case err != nil:
				return nil, err
			case l.objects:
				return append(slices.Clip(row), l.table.rowJSON(row)), nil
			}
			return row, checkUTF8(l.name, row)
		}, err
	}
}

func checkUTF8(source string, values []string) error {
	for _, value := range values {
		if !utf8.ValidString(value) {
			return usage.Errorf("%s holds %s, which is not UTF-8, and a warm worker gets JSON: convert or rename it, or leave out --warm", source, excerpt(value))
		}
	}
	return nil
}

// rowJSON returns the row that was read last as JSON. One from JSON Lines stays
// as it was typed, with its types and all its keys. One with no header is a list.
func (t *table) rowJSON(cells []string) string {
	if t.last.line != "" {
		return t.last.line
	}
	var members []string
	for i, name := range t.columns {
		if t.NoHeader {
			members = append(members, jsonString(cells[i]))
		} else if name != "" {
			members = append(members, jsonString(name)+":"+jsonString(cells[i]))
		}
	}
	if t.NoHeader {
		return jsonList(members, true)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func jsonString(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return `"` + s + `"` // an encoder for each cell would cost more than all the rest
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // every string can be encoded
	return strings.TrimSuffix(b.String(), "\n")
}

// jsonList joins items into a list if one is wanted, and else returns the only item.
func jsonList(items []string, wanted bool) string {
	if !wanted {
		return items[0]
	}
	return "[" + strings.Join(items, ",") + "]"
}
