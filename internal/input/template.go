package input

import (
	"slices"
	"strings"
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
}

func (p piece) isMark() bool  { return p.hole != nil && p.hole.mark != "" }
func (p piece) isInput() bool { return p.hole != nil && p.hole.mark == "" }

func (t template) takesInput() bool { return slices.ContainsFunc(t, piece.isInput) }
func (t template) hasHole() bool    { return t.takesInput() || slices.ContainsFunc(t, piece.isMark) }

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
	for input := range slices.Chunk(values, width) {
		if len(t) > 1 {
			args = append(args, t.fill(input))
			continue
		}
		h := t[0].hole
		for _, value := range input[h.from:h.to] {
			args = append(args, h.cut(value))
		}
	}
	return args
}

// text returns t filled for each input, with spaces between.
func (t template) text(values []string, width int) string {
	if len(values) == width || !t.takesInput() {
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
			for i, value := range input[h.from:h.to] {
				if i > 0 {
					b.WriteString(h.between)
				}
				b.WriteString(h.quote(h.cut(value)))
			}
		}
	}
	return b.String()
}
