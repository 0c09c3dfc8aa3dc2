package input

import (
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/latebound"
)

// A template is text with holes in it.
type template []piece

// A piece is literal text, or a hole and the text that it was written as.
type piece struct {
	text string
	hole *hole
}

// A hole stands for a mark, or else for values[from:to] of an input.
type hole struct {
	mark     string
	from, to int
	// cut takes the wanted part of a path, and quote makes shell text of it.
	cut, quote func(string) string
	// before precedes the values, and between separates them.
	before, between string

	// list says that each value is a list of files, and fallback stands in for an empty one.
	list     bool
	fallback *string
	// once says that it is the same for all inputs of a task, and single that it has to be.
	once, single bool
	// param names the parameter that it stands for.
	param string
	// inLabel says that it is no part of what a task does.
	inLabel bool
}

// listSeparator joins the files of a list in one value. No path can hold it.
const listSeparator = "\x00"

// values returns what the hole stands for in one input.
func (h *hole) values(input []string) []string {
	values := input[h.from:h.to]
	switch {
	case h.fallback != nil && (len(values) == 0 || values[0] == ""):
		return []string{*h.fallback}
	case !h.list || (len(values) == 1 && values[0] != "" && !strings.Contains(values[0], listSeparator)):
		return values
	}
	return slices.DeleteFunc(strings.Split(strings.Join(values, listSeparator), listSeparator), func(path string) bool { return path == "" })
}

// empty reports whether the hole lacks a value, or a part of one.
func (h *hole) empty(input []string) bool {
	values := h.values(input)
	return len(values) == 0 || slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(h.cut(value)) == "" })
}

func (p piece) isMark() bool  { return p.hole != nil && p.hole.mark != "" }
func (p piece) isInput() bool { return p.hole != nil && p.hole.mark == "" }

// varies reports whether the piece is repeated for each input of a task.
func (p piece) varies() bool { return p.isInput() && !p.hole.once && !p.hole.single }

// isSetting reports whether the piece is a parameter or a size, which says nothing of where the input goes.
func (p piece) isSetting() bool { return p.hole.param != "" || latebound.HoldsSize(p.hole.mark) }

func (t template) takesInput() bool { return slices.ContainsFunc(t, piece.isInput) }
func (t template) varies() bool     { return slices.ContainsFunc(t, piece.varies) }

func (t template) namesFiles() bool {
	return slices.ContainsFunc(t, func(p piece) bool { return p.hole != nil && p.hole.list })
}

func (t template) placesInput() bool {
	return slices.ContainsFunc(t, func(p piece) bool { return p.hole != nil && !p.isSetting() && (!p.hole.list || !p.hole.once) })
}

// String shows the holes as they were written.
func (t template) String() string {
	var b strings.Builder
	for _, p := range t {
		b.WriteString(p.text)
	}
	return b.String()
}

// appendArgs appends the arguments that t gives for inputs of width values each.
func (t template) appendArgs(args, values []string, width int) []string {
	if !t.takesInput() {
		return append(args, t.fill(nil))
	}
	if width == 0 { // all that it has are defaults
		return append(args, t.fill(nil))
	} else if !t.varies() {
		values = values[:width]
	}
	for input := range slices.Chunk(values, width) {
		if len(t) > 1 {
			args = append(args, t.fill(input))
			continue
		}
		h := t[0].hole
		for _, value := range h.values(input) {
			args = append(args, h.cut(value))
		}
	}
	return args
}

// text returns t filled for each input, with spaces between.
func (t template) text(values []string, width int) string {
	if len(values) == width || !t.varies() {
		return t.fill(values)
	}
	var words []string
	for input := range slices.Chunk(values, width) {
		words = append(words, t.fill(input))
	}
	return strings.Join(words, " ")
}

// fill returns t for one input.
func (t template) fill(input []string) string {
	if len(t) == 1 && t[0].hole == nil {
		return t[0].text
	}
	var b strings.Builder
	for _, p := range t {
		switch h := p.hole; {
		case h == nil:
			b.WriteString(p.text)
		case h.mark != "":
			b.WriteString(h.before + h.quote(h.mark))
		default:
			b.WriteString(h.before)
			for i, value := range h.values(input) {
				if i > 0 {
					b.WriteString(h.between)
				}
				b.WriteString(h.quote(h.cut(value)))
			}
		}
	}
	return b.String()
}
