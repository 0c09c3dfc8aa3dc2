package input

import (
	"fmt"
	"iter"
	"slices"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A product is the open sources of a Spec. That of no source has one input,
// with no values.
type product []*list

func openProduct(spec Spec) (product, error) {
	readers := 0
	for i, s := range spec.Sources {
		if s.paired && i == 0 {
			return nil, usage.Errorf(":::+ pairs its list with the source before it, and there is none: write ::: for the first")
		}
		if s.path == "-" {
			readers++
		}
	}
	if readers > 1 {
		return nil, usage.Errorf("stdin can be only one of the sources: name a file for the others")
	}
	var p product
	width := 0
	for _, s := range spec.Sources {
		l, err := s.open(spec)
		if err != nil {
			p.close()
			return nil, err
		}
		if l.table != nil && len(spec.Reading.Sections) > 1 { // the next is for the next table
			spec.Reading.Sections = spec.Reading.Sections[1:]
		}
		l.offset, width = width, width+l.width
		p = append(p, l)
	}
	return p, nil
}

// width returns the number of values in one input.
func (p product) width() (n int) {
	for _, l := range p {
		n += l.width
	}
	return n
}

// numbered returns the hole for {n}, or nil. Each source has a number, and so has each column of a table with no header.
func (p product) numbered(n int, cut func(string) string) *hole {
	for _, l := range p {
		if !l.numbersColumns() {
			if n--; n == 0 {
				return &hole{from: l.offset, to: l.offset + l.width, cut: cut}
			}
		} else if n -= l.width; n <= 0 {
			return &hole{from: l.offset + l.width + n - 1, to: l.offset + l.width + n, cut: cut}
		}
	}
	return nil
}

func (p product) close() {
	for _, l := range p {
		l.file.close()
	}
}

// check reads all that need not stream: every source but a pipe that is first.
// It calls admit as their sizes become known.
func (p product) check(admit func() error) error {
	for i, l := range p {
		read := l.hold
		if i == 0 {
			read = func() error { return l.validate(admit) }
		}
		if err := read(); err != nil {
			return err
		}
		if l.paired && p[i-1].count >= 0 && p[i-1].count != l.count {
			return unequal(p[i-1].name, fmt.Sprint(p[i-1].count), l.count)
		}
	}
	return admit()
}

func unequal(name, count string, paired int) error {
	return usage.Errorf(":::+ pairs lists of equal length, but it has %d and %s before it has %s", paired, name, count)
}

// each calls visit with the values of each input, and reports whether it wants more.
func (p product) each(visit func([]string) bool) (more bool, err error) {
	if p.count() == 0 {
		return true, nil
	}
	return combine(p.factors(), make([]string, 0, p.width()), visit)
}

// batches yields the values of each task's inputs, each time in a new slice.
func (p product) batches(g *gauge, f *filler) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		var batch []string
		more, err := p.each(func(input []string) bool {
			if f.overflows(input) {
				if g.next(); !yield(batch, nil) {
					return false
				}
				batch = nil
			}
			if err := g.add(input); err != nil {
				yield(nil, err)
				return false
			}
			if batch = append(batch, input...); g.inputs < g.perTask {
				return true
			}
			full := batch
			batch, g.lenient = nil, true
			return yield(full, nil)
		})
		if err != nil {
			yield(nil, err)
		} else if more && 0 < g.inputs && g.inputs < g.perTask {
			yield(batch, nil)
		}
	}
}

// factors returns the rows of each source, joined with those paired with it.
func (p product) factors() (factors []iter.Seq2[[]string, error]) {
	for i, l := range p {
		if last := len(factors) - 1; l.paired {
			factors[last] = zip(factors[last], p[i-1].name, l)
		} else {
			factors = append(factors, l.rows)
		}
	}
	return factors
}

// combine calls visit with start and one row of each factor, in every
// combination, and reports whether visit wants more.
func combine(factors []iter.Seq2[[]string, error], start []string, visit func([]string) bool) (more bool, err error) {
	if len(factors) == 0 {
		return visit(start), nil
	}
	for row, err := range factors[0] {
		if err != nil {
			return false, err
		}
		if more, err := combine(factors[1:], append(start, row...), visit); !more {
			return false, err
		}
	}
	return true, nil
}

// zip adds the words of l to the rows, whose source has the given name.
func zip(rows iter.Seq2[[]string, error], name string, l *list) iter.Seq2[[]string, error] {
	var words []string
	for row := range l.rows {
		words = append(words, row[0])
	}
	return func(yield func([]string, error) bool) {
		n := 0
		for row, err := range rows {
			if err == nil && n == len(words) {
				err = unequal(name, "more", len(words))
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(append(slices.Clip(row), words[n]), nil) {
				return
			}
			n++
		}
		if n < len(words) {
			yield(nil, unequal(name, fmt.Sprint(n), len(words)))
		}
	}
}
