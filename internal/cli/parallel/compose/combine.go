package compose

import (
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// factors returns a reader for each set of sources that are paired. Their product is the inputs.
// An empty source among others counts as one empty value, and filled reports whether one was not empty.
func (p *Plan) factors() (factors []reader[[]string], filled bool, err error) {
	var sets [][]reader[[]string]
	var empty *source
	for i, s := range p.sources {
		read := p.inputs(s)
		first, err := read()
		if errors.Is(err, io.EOF) {
			first, empty, read = []string{""}, s, readSlice[[]string](nil)
		} else if err != nil {
			return nil, false, err
		} else {
			filled = true
		}
		if i == 0 || !s.linked && !p.options.link {
			sets = append(sets, nil)
		}
		sets[len(sets)-1] = append(sets[len(sets)-1], unread(first, read))
	}
	if p.options.link && filled && empty != nil {
		return nil, false, usage.Errorf("--link is not supported with an empty source, and %s has no inputs: leave that one out", empty.name())
	}
	for _, set := range sets {
		switch {
		case len(set) == 1:
			factors = append(factors, set[0])
		case p.options.link:
			factors = append(factors, pairAround(set))
		default:
			factors = append(factors, pair(set))
		}
	}
	return factors, filled, nil
}

func unread(first []string, rest reader[[]string]) reader[[]string] {
	return func() (next []string, err error) {
		if next, first = first, nil; next != nil {
			return next, nil
		}
		return rest()
	}
}

// pair ends with the shortest of the sources.
func pair(sources []reader[[]string]) reader[[]string] {
	return func() (row []string, err error) {
		for _, read := range sources {
			values, err := read()
			if err != nil {
				return nil, err
			}
			row = append(row, values...)
		}
		return row, nil
	}
}

// pairAround ends with the longest of the sources, and starts the others again. None may be empty.
func pairAround(sources []reader[[]string]) reader[[]string] {
	seen, n, held := make([][][]string, len(sources)), 0, 0
	return func() (row []string, err error) {
		more := false
		for i, read := range sources {
			if len(seen[i]) == n {
				values, err := read()
				if err == nil {
					seen[i], held, more = append(seen[i], values), held+sizeOfValues(values), true
				} else if !errors.Is(err, io.EOF) {
					return nil, err
				}
			}
			row = append(row, seen[i][n%len(seen[i])]...)
		}
		if !more {
			return nil, io.EOF
		}
		if n++; held > maxHeld {
			return nil, usage.Errorf("--link keeps its sources in memory, and they take more than %d MiB: pair them with ::::+", maxHeld>>20)
		}
		return row, nil
	}
}

// combined reads the values of each input. The last source varies fastest, and only the first one streams.
func (p *Plan) combined() (reader[[]string], error) {
	factors, filled, err := p.factors()
	if !filled {
		return readSlice[[]string](nil), err
	}
	read := factors[0]
	for _, factor := range factors[1:] {
		rows, err := hold(factor, sizeOfValues, "a source other than the first")
		if err != nil {
			return nil, err
		}
		read = times(read, rows)
	}
	if !p.options.Shuffle {
		return read, nil
	}
	all, err := hold(read, sizeOfValues, "--shuf")
	rand.New(rand.NewPCG(p.seed, 0)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return readSlice(all), err
}

func times(outer reader[[]string], inner [][]string) reader[[]string] {
	var start []string
	i := 0
	return func() (row []string, err error) {
		if i == 0 {
			if start, err = outer(); err != nil {
				return nil, err
			}
		}
		row, i = slices.Concat(start, inner[i]), (i+1)%len(inner)
		return row, nil
	}
}

// countInputs returns errUnknown if there is a pipe, unless it may wait for that.
func (p *Plan) countInputs(wait bool) (int, error) {
	if p.setting.Pipe {
		return 0, errUnknown
	}
	for _, s := range p.sources {
		if s.stream != nil && !wait {
			return 0, errUnknown
		}
		if err := s.keep(); err != nil {
			return 0, err
		}
	}
	factors, filled, err := p.factors()
	if !filled {
		return 0, err
	}
	total := 1
	for _, read := range factors {
		n := 0
		for _, err = read(); err == nil; _, err = read() {
			n++
		}
		if !errors.Is(err, io.EOF) {
			return 0, err
		}
		if total > math.MaxInt/n {
			return 0, usage.Errorf("the sources make more combinations than can be counted: pair some with :::+ or --link")
		}
		total *= n
	}
	return total, nil
}
