package input

import (
	"slices"
	"strconv"
)

// This file names the values of an input, which are the columns of a run's results.

// cellNames returns a name of its own for each value of one input: that of its
// column, or else one with the number by which a placeholder means its source.
func (p product) cellNames() (names []string) {
	add := func(name string) {
		unique := name
		for n := 2; slices.Contains(names, unique); n++ {
			unique = name + "_" + strconv.Itoa(n)
		}
		names = append(names, unique)
	}
	number := 0
	for _, l := range p {
		if number++; l.numbersColumns() {
			number += l.width - 1
		}
		switch {
		case l.table != nil:
			for j, name := range l.table.columns {
				if name == "" {
					name = "column" + strconv.Itoa(j+1)
				}
				add(name)
			}
		case len(p) == 1:
			add("input")
		default:
			add("input" + strconv.Itoa(number))
		}
	}
	return names
}

// Names returns the names of the Labels of the same rows. If there are fewer names, they repeat.
func (f *Form) Names(rows []Row) (names []string) {
	if f.scope.grouped {
		return f.key(f.names)
	}
	if !slices.ContainsFunc(rows, func(r Row) bool { return slices.Contains(r.Cells[:len(f.names)], differs) }) {
		return slices.Clip(f.names)
	}
	for _, row := range rows {
		for i, name := range f.names {
			if row.Cells[i] != differs {
				names = append(names, name)
			}
		}
	}
	return names
}
