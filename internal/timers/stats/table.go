package stats

import "time"

// Others is the name of the row for all names past a table's limit.
const Others = "(other timers)"

// A Table keeps durations by name. The zero value is empty and ready.
type Table struct {
	// Rows are in the order in which their names first came.
	Rows  []Row
	index map[string]int
}

// A Row is the durations of one name.
type Row struct {
	Name      string
	Durations Durations
}

// Add counts v under name, or under Others if name is new and there are
// maxNames already. It returns the index of the row.
func (t *Table) Add(name string, v time.Duration, maxNames int) int {
	i, known := t.index[name]
	if !known && len(t.Rows) >= maxNames {
		name = Others
		i, known = t.index[name]
	}
	if !known {
		if t.index == nil {
			t.index = map[string]int{}
		}
		i = len(t.Rows)
		t.index[name], t.Rows = i, append(t.Rows, Row{Name: name})
	}
	t.Rows[i].Durations.Add(v)
	return i
}
