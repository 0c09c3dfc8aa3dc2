package input

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/latebound"
	"github.com/jobfan/jobfan/internal/text/lazyregexp"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

var (
	innermostBraces = lazyregexp.New(`\{[^{}]*\}`)
	sourceNumber    = lazyregexp.New(`^[1-9][0-9]*$`)
	// columnWord is what must name a column when there is a table. Other text
	// in braces may name one, and is otherwise left for awk or the shell.
	columnWord = lazyregexp.New(`^[\pL_][\pL\pM\pN_-]*( [\pL\pM\pN_-]+)*$`)
)

// marks holds the placeholders that are filled in only when a task starts, by their inside.
var marks = map[string]string{"#": latebound.Number, "%": latebound.Slot, "%cpus": latebound.CPUs, "%mem": latebound.Memory}

// defaultSign stands between a column and what fills its empty cells.
const defaultSign = ":-"

// HasPlaceholder reports whether text needs filling in for some choice of
// sources, so it is true for {2} and {word} too.
func HasPlaceholder(text string) bool {
	for b := range bracesIn(text) {
		name, _ := cutEnding(b.inside)
		name, _, _ = strings.Cut(name, defaultSign)
		if name == "" || marks[b.inside] != "" || sourceNumber().MatchString(name) || columnWord().MatchString(name) {
			return true
		}
	}
	return false
}

// holdsAllValues reports whether text holds {}, with or without an ending.
func holdsAllValues(text string) bool {
	for b := range bracesIn(text) {
		if name, _ := cutEnding(b.inside); name == "" && !b.doubled {
			return true
		}
	}
	return false
}

// braces is text[start:end], which may be a placeholder.
type braces struct {
	start, end int
	inside     string
	// doubled is set for {{inside}}, which stands for the text {inside}.
	doubled bool
}

// bracesIn yields the innermost braces of text, but not the shell's own ${…}.
func bracesIn(text string) iter.Seq[braces] {
	return func(yield func(braces) bool) {
		for _, at := range innermostBraces().FindAllStringIndex(text, -1) {
			b := braces{start: at[0], end: at[1], inside: text[at[0]+1 : at[1]-1]}
			if strings.HasSuffix(text[:b.start], "{") && strings.HasPrefix(text[b.end:], "}") {
				b.start, b.end, b.doubled = b.start-1, b.end+1, true
			}
			if !strings.HasSuffix(text[:b.start], "$") && !yield(b) {
				return
			}
		}
	}
}

// namesIn returns what the templates have in braces that may name a column.
func namesIn(templates []string) (names []string) {
	for _, text := range templates {
		for b := range bracesIn(text) {
			name, _ := cutEnding(b.inside)
			if name != "" && !b.doubled && marks[name] == "" && !sourceNumber().MatchString(name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// oneValue serves to parse templates for which no source has been opened.
var oneValue = product{{width: 1}}

// parse finds the holes in text.
func (p *scope) parse(text string) (template, error) {
	var t template
	var literal strings.Builder
	endLiteral := func() {
		if literal.Len() > 0 {
			t = append(t, piece{text: literal.String()})
			literal.Reset()
		}
	}
	done := 0
	for b := range bracesIn(text) {
		h, err := p.resolve(b.inside)
		if h == nil && err == nil {
			continue
		}
		literal.WriteString(text[done:b.start])
		done = b.end
		if b.doubled {
			literal.WriteString("{" + b.inside + "}")
			continue
		}
		if err != nil {
			return nil, err
		}
		endLiteral()
		t = append(t, p.use(text[b.start:b.end], h))
	}
	literal.WriteString(text[done:])
	endLiteral()
	return t, nil
}

// allValues returns the template {}.
func (p *scope) allValues() template { return template{p.use("{}", p.wholeInput(unchanged))} }

// wholeInput returns the hole for {}.
func (p *scope) wholeInput(cut func(string) string) *hole {
	h := p.names["from"]
	if !h.list {
		h = hole{to: p.width()}
	}
	h.cut = cut
	return &h
}

// use completes a hole, and tells the tables which of their cells it needs.
func (p *scope) use(text string, h *hole) piece {
	h.quote, h.between, h.inLabel = unchanged, " ", p.inLabel
	for _, l := range p.product {
		if from, to := max(h.from-l.offset, 0), min(h.to-l.offset, l.width); l.table != nil && from < to && h.fallback == nil && !h.inLabel {
			l.table.need(from, to)
		}
	}
	if h.mark == "" && len(p.product) == 0 && !h.once && !h.list {
		return piece{text: text}
	}
	shared := h.from < h.to
	for cell := h.from; cell < h.to; cell++ {
		shared = shared && p.shared[cell]
	}
	h.once, p.holes = h.once || shared, append(p.holes, piece{text, h})
	return piece{text: text, hole: h}
}

// resolve returns the hole for what is inside a pair of braces, or nil if the
// braces are ordinary text.
func (p *scope) resolve(inside string) (*hole, error) {
	if m := marks[inside]; m != "" && (p.dialect != Basic || !latebound.HoldsSize(m)) {
		return &hole{mark: m}, nil
	}
	name, cut := cutEnding(inside)
	if name == "" {
		return p.wholeInput(cut), nil
	}
	n, err := strconv.Atoi(name)
	isNumber := err == nil && sourceNumber().MatchString(name)
	if isNumber {
		if h := p.numbered(n, cut); h != nil {
			if t := p.product[0].table; t != nil && len(p.product) == 1 && !p.placesCells() {
				t.byNumber = true
			}
			return h, nil
		}
		if n == 1 { // {{1}} reads the same with no source as with one
			return &hole{cut: cut}, nil
		}
	}
	// A column may itself be named "No." or "km/".
	if h, err := p.column(inside, unchanged); h != nil || err != nil {
		return h, err
	}
	if h, err := p.column(name, cut); h != nil || err != nil {
		return h, err
	}
	if isNumber {
		return nil, p.checkSpareNumber(n, inside)
	}
	if column, fallback, ok := strings.Cut(inside, defaultSign); ok && p.dialect != Basic {
		return p.withDefault(column, fallback)
	}
	if h, err := p.named(name, cut); h != nil || err != nil || !columnWord().MatchString(name) {
		return h, err
	}
	switch columns := p.columnsText(); {
	case p.hasEmptyTable():
		return &hole{cut: cut}, nil
	case p.dialect == Strict && name == "out":
		return nil, usage.Errorf("{%s} is what the task writes: say what that is, with writes", inside)
	case columns != "":
		return nil, usage.Errorf("{%s} names no column: %s%s; for the text itself write {{%[1]s}}", inside, columns, p.otherNames())
	case p.dialect == Strict:
		return nil, usage.Errorf("{%s} names no parameter, and there is no table%s; for the text itself write {{%[1]s}}", inside, p.otherNames())
	}
	return nil, nil
}

// placesCells reports whether the templates take cells by {} or by a column's name.
func (p *scope) placesCells() bool {
	return slices.ContainsFunc(p.templates, holdsAllValues) || slices.ContainsFunc(namesIn(p.templates), func(name string) bool {
		h, _ := p.column(name, unchanged)
		return h != nil
	})
}

// checkSpareNumber refuses a number that names no source, if it was meant for a column. Any other is text, as in A{12}.
func (p *scope) checkSpareNumber(n int, inside string) error {
	if p.hasEmptyTable() {
		return nil
	}
	if slices.ContainsFunc(p.product, (*list).numbersColumns) {
		return usage.Errorf("{%s} names no column: %s; for the text itself write {{%[1]s}}", inside, p.columnsText())
	}
	isWord := slices.Contains(strings.Fields(strings.Join(p.templates, " ")), "{"+inside+"}")
	at := slices.IndexFunc(p.product, func(l *list) bool { return l.table != nil && l.width > 1 })
	if at < 0 || n > p.width() || p.placesCells() && !isWord {
		return nil
	}
	cure := "name the column"
	if t := p.product[at].table; t.last.line == "" {
		cure = "if its first line is a row, add " + t.setting("no-header") + ", which numbers the columns, and otherwise name the column"
	}
	return usage.Errorf("{%s} names no source, and %s: %s; for the text itself write {{%[1]s}}", inside, p.columnsText(), cure)
}

// hasEmptyTable reports whether there can be no tasks, whatever the templates name.
func (p product) hasEmptyTable() bool {
	return slices.ContainsFunc(p, func(l *list) bool { return l.table != nil && l.width == 0 })
}

// columnsText lists the columns of each table for a message.
func (p product) columnsText() string {
	var known []string
	for _, l := range p {
		switch {
		case l.table == nil:
		case l.table.NoHeader:
			known = append(known, l.name+" is read with no header, and has "+units.Count(l.width, "numbered column"))
		case l.table.part != "":
			known = append(known, "["+l.table.part+"] of "+l.name+" has "+listNames(l.table.columns))
		default:
			known = append(known, l.name+" has "+listNames(l.table.columns))
		}
	}
	return strings.Join(known, "; ")
}

// column returns the hole for the column of that name, if there is one.
func (p product) column(name string, cut func(string) string) (*hole, error) {
	if name != strings.TrimSpace(name) {
		return nil, nil
	}
	for _, key := range keysOf(name) {
		var found *hole
		var places []string
		for _, l := range p {
			if l.table == nil || key.name == "" {
				continue
			}
			for _, j := range l.table.index[key] {
				found = &hole{from: l.offset + j, to: l.offset + j + 1, cut: cut}
				places = append(places, strconv.Quote(l.table.columns[j])+" of "+l.name)
			}
		}
		if len(places) > 1 {
			return nil, usage.Errorf("{%s} could be %s: write it exactly, or rename one", name, strings.Join(places, " or "))
		}
		if found != nil {
			return found, nil
		}
	}
	return nil, nil
}
