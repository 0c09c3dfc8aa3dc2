package input

import (
	"maps"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/latebound"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A Dialect says which placeholders a Spec has.
type Dialect int

const (
	// Usual is that of the command line.
	Usual Dialect = iota
	// Basic lacks {column:-default}, {%cpus} and {%mem}, as pipeline files with no version do.
	Basic
	// Strict refuses a name in braces that means nothing, and has shell text stop at a failing line.
	Strict
)

// A scope is all that placeholders can name. An input is a slice of values: the
// cells of its sources, and after them one for each of the other names.
type scope struct {
	product
	dialect Dialect
	warn    func(string)
	size    int
	// templates are all texts that will be parsed, but for the label.
	templates []string
	// names holds the holes of parameters, and of written files.
	names map[string]hole
	// grouped says that a task has several inputs, which agree in the shared cells.
	grouped bool
	shared  map[int]bool
	// holes holds each placeholder that has been parsed.
	holes []piece
	// inLabel is set while a label is parsed.
	inLabel bool
}

func (s Spec) scope(sources product) *scope {
	sc := &scope{product: sources, dialect: s.Dialect, warn: s.Warn, size: sources.width(), templates: s.templates(), names: map[string]hole{}}
	if s.From != nil {
		sc.addFiles("from", s.From.outputs(), false)
	}
	if len(s.Writes) > 0 {
		var names []string
		for _, w := range s.Writes {
			names = append(names, w.Name)
		}
		sc.addFiles("out", names, true)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Params)) {
		sc.names[name] = hole{from: sc.size, to: sc.size + 1, once: true, param: name}
		sc.size++
	}
	return sc
}

// addFiles adds a list of files for each output. The stem stands for them all.
func (sc *scope) addFiles(stem string, outputs []string, once bool) {
	sc.names[stem] = hole{from: sc.size, to: sc.size + len(outputs), list: true, once: once}
	for _, name := range outputs {
		if name != "" {
			sc.names[stem+"."+name] = hole{from: sc.size, to: sc.size + 1, list: true, once: once}
		}
		sc.size++
	}
}

// named returns the hole for a name that is no column, or nil.
func (sc *scope) named(name string, cut func(string) string) (*hole, error) {
	if h, ok := sc.names[name]; ok {
		h.cut = cut
		return &h, nil
	}
	stem, _, dotted := strings.Cut(name, ".")
	if _, known := sc.names[stem]; !dotted || (stem != "out" && stem != "from") || (!known && sc.dialect != Strict) {
		return nil, nil
	}
	return nil, usage.Errorf("{%s} names no written file%s; name each in a map, as in writes: {bam: a.bam, index: a.bai}", name, sc.otherNames())
}

// parseLabel is parse for a label, which asks nothing of a table's rows.
func (sc *scope) parseLabel(text string) (template, error) {
	sc.inLabel = true
	t, err := sc.parse(text)
	sc.inLabel = false
	switch {
	case err != nil:
		return nil, err
	case slices.ContainsFunc(t, func(p piece) bool { return p.isMark() && p.hole.mark != latebound.Number }):
		return nil, usage.Errorf("the label %s: a task has its label before it starts, so that cannot hold {%%}, {%%cpus} or {%%mem}", text)
	case t.String() == text && slices.ContainsFunc(t, func(p piece) bool { return p.hole == nil && HasPlaceholder(p.text) }):
		return nil, usage.Errorf("the label %s names an input that the tasks do not have: a column needs a table, and {2} a second source", text)
	}
	return t, nil
}

// otherNames lists for a message what there is besides columns.
func (sc *scope) otherNames() string {
	if len(sc.names) == 0 {
		return ""
	}
	return "; there is {" + strings.Join(slices.Sorted(maps.Keys(sc.names)), "}, {") + "}"
}

// checkParams refuses a parameter that has the name of a column.
func (sc *scope) checkParams() error {
	for _, name := range slices.Sorted(maps.Keys(sc.names)) {
		if h, err := sc.column(name, unchanged); sc.names[name].param != "" && (h != nil || err != nil) {
			return usage.Errorf("%s is both a parameter and a column: rename one", name)
		}
	}
	return nil
}

// withDefault returns the hole for {name:-fallback}, or nil if that is ordinary text.
func (sc *scope) withDefault(name, fallback string) (*hole, error) {
	h, err := sc.column(name, unchanged)
	if h == nil && err == nil && sc.names[name].param != "" {
		h, err = sc.named(name, unchanged)
	}
	if h == nil && err == nil && sc.dialect == Strict && columnWord().MatchString(name) {
		if sc.warn != nil {
			sc.warn("there is no column " + name + ", so {" + name + ":-" + fallback + "} is always " + fallback)
		}
		h = &hole{cut: unchanged, once: true, param: "-"}
	}
	if h != nil {
		h.fallback = &fallback
	}
	return h, err
}
