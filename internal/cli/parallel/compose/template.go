package compose

import (
	"slices"
	"strings"
)

// A template is the words of a command, or one other text with replacement strings.
type template struct {
	words []word
	// quoting is what the template gets as a command.
	quoting quoting
}

type word []span

// A span is a part of a word. If it has a hole for all values, it is written once for each.
type span struct {
	pieces  []piece
	repeats bool
}

// A piece is a hole, or else text.
type piece struct {
	text string
	hole *hole
}

type quoting int

const (
	quoteValues quoting = iota
	// quoteNothing is for a command whose name comes from the input, which is then shell text.
	quoteNothing
	// quoteWords is -q.
	quoteWords
)

// parseText is parse for one text, which may still have the names of columns.
func (p *Plan) parseText(text string, u *uses) (*template, error) {
	text, err := p.putPositions(text)
	if err != nil {
		return nil, err
	}
	return p.parse([]string{text}, u)
}

func (p *Plan) parse(words []string, u *uses) (*template, error) {
	t := &template{}
	for i, text := range words {
		pieces, err := p.pieces(text, u)
		if err != nil {
			return nil, err
		}
		if i == 0 && len(pieces) > 1 && !strings.ContainsAny(pieces[0].text, " \t\n=") {
			t.quoting = quoteNothing
		}
		t.words = append(t.words, spans(pieces, p.options.repeats() && !p.setting.Pipe, u))
	}
	if p.options.quote {
		t.quoting = quoteWords
	}
	return t, nil
}

// pieces returns texts, which may be empty, with a hole between each two.
func (p *Plan) pieces(text string, u *uses) (pieces []piece, err error) {
	start := 0
	for i := 0; i < len(text); i++ {
		h, length, err := p.holeAt(text[i:], u)
		if err != nil {
			return nil, err
		}
		if h != nil {
			pieces = append(pieces, piece{text: text[start:i]}, piece{hole: h})
			start = i + length
			i = start - 1
		}
	}
	return append(pieces, piece{text: text[start:]}), nil
}

// spans groups the pieces. With context a span reaches from space to space, and else it is one piece.
func spans(pieces []piece, context bool, u *uses) word {
	w := word{{}}
	add := func(p piece) {
		last := &w[len(w)-1]
		last.pieces, last.repeats = append(last.pieces, p), last.repeats || p.hole.takesAll()
	}
	for _, p := range pieces {
		first, last := strings.IndexByte(p.text, ' '), strings.LastIndexByte(p.text, ' ')
		switch {
		case !context:
			add(p)
			w = append(w, span{})
		case first < 0:
			add(p)
		default:
			add(piece{text: p.text[:first]})
			w = append(w, span{pieces: []piece{{text: p.text[first : last+1]}}}, span{pieces: []piece{{text: p.text[last+1:]}}})
		}
	}
	for _, s := range w {
		if s.repeats && slices.ContainsFunc(s.pieces, func(p piece) bool { return strings.ContainsAny(p.text, space) }) {
			u.repeatedBreak = true
		}
	}
	return w
}

func (w word) has(is func(*hole) bool) bool {
	return slices.ContainsFunc(w, func(s span) bool {
		return slices.ContainsFunc(s.pieces, func(p piece) bool { return p.hole != nil && is(p.hole) })
	})
}

func (t *template) hasHole() bool {
	return slices.ContainsFunc(t.words, func(w word) bool { return w.has(func(*hole) bool { return true }) })
}

// hasNumbers reports whether a hole has a position, or stands for a fact.
func (t *template) hasNumbers() bool {
	return slices.ContainsFunc(t.words, func(w word) bool { return w.has(func(h *hole) bool { return h.numbered || h.fact != nil }) })
}

func (t *template) command(j Job) string { return t.fill(j, t.quoting) }

func (t *template) fill(j Job, q quoting) string {
	out := make([]byte, 0, 128)
	start := 0 // of the word that is being written
	endWord := func() {
		if q == quoteWords {
			out = append(out[:start], quote(string(out[start:]))...)
		}
		out = append(out, ' ')
		start = len(out)
	}
	for _, w := range t.words {
		for _, s := range w {
			if !s.repeats || len(j.Inputs) == 0 {
				out = s.write(out, j, nil, q)
				for i := 1; s.repeats && i < j.unused; i++ {
					out = s.write(append(out, ' '), j, nil, q)
				}
				continue
			}
			for i := range j.Inputs {
				if i > 0 {
					endWord()
				}
				out = s.write(out, j, &j.Inputs[i], q)
			}
		}
		// Where an input goes unused, -q does not make an empty word of it.
		if q != quoteWords || len(out) > start || len(j.Inputs) > 0 || !w.has(j.leavesUnused) {
			endWord()
		}
	}
	return string(out[:max(0, len(out)-1)])
}

// leavesUnused reports whether a hole stands for the input that a job of -N0 takes and does not use.
func (j Job) leavesUnused(h *hole) bool {
	return h.takesAll() || (h.position != 0 && at(make([]string, j.unused), h.position) != nil)
}

// write appends the span for one value, which may be nil.
func (s span) write(out []byte, j Job, current *string, q quoting) []byte {
	for _, p := range s.pieces {
		text, value := p.text, current
		switch {
		case p.hole == nil:
			value = nil
		case p.hole.fact != nil:
			text, value = p.hole.fact(j), nil
		case p.hole.position != 0:
			value = at(j.Inputs, p.hole.position)
		}
		if value != nil {
			if text = p.hole.edit(*value); q == quoteValues {
				text = quote(text)
			}
		}
		out = append(out, text...)
	}
	return out
}

// at returns nil if there is no such value. From the end, GNU parallel counts round twice.
func at(values []string, position int) *string {
	i := position - 1
	if position < 0 {
		if i = position + len(values); i < 0 {
			i += len(values)
		}
	}
	if i < 0 || i >= len(values) {
		return nil
	}
	return &values[i]
}

// growth returns how many bytes further values add to a job's command. It is
// exact unless there is -q or a hole with a position.
func (t *template) growth(j Job, values []string) (bytes int) {
	var scratch [128]byte
	for _, w := range t.words {
		for _, s := range w {
			for i := 0; s.repeats && i < len(values); i++ {
				text := s.write(scratch[:0], j, &values[i], t.quoting)
				if bytes += len(" ") + len(text); t.quoting == quoteWords {
					bytes += len(quote(string(text))) - len(text)
				}
			}
		}
	}
	return bytes
}

// quote writes s as one word for the shell, in GNU parallel's way. A mark of package latebound counts as digits.
func quote(s string) string {
	plain := s != ""
	for i := 0; plain && i < len(s); i++ {
		if s[i] == 0 {
			i++
		} else {
			plain = isAlphanumeric(s[i]) || strings.IndexByte("-_.+/", s[i]) >= 0
		}
	}
	if plain {
		return s
	}
	quoted := "'" + strings.ReplaceAll(s, "'", `'"'"'`) + "'"
	if strings.HasPrefix(s, "'") {
		quoted = quoted[len("''"):]
	}
	if strings.HasSuffix(s, "'") {
		quoted = quoted[:len(quoted)-len("''")]
	}
	return quoted
}
