package record

import (
	"bytes"
	"slices"
	"sort"

	"github.com/segmentio/encoding/json"
)

// The names of a task's inputs are stored only where they differ from those of
// the task before it in its file. So they cost a run nothing, and a task keeps
// the right ones when a later command has a table with other columns.

const namesKey = `,"names":`

// A naming holds for the tasks from first on, up to the next.
type naming struct {
	first int
	names []string
}

// withNames puts names into the line that starts at buf[from], after its number.
func withNames(buf []byte, from int, names []string) []byte {
	_, rest := numberAfter(buf[from:], `{"task":`)
	list := appendLine([]byte(namesKey), new(append([]string{}, convertAll(names, escape)...)))
	return slices.Insert(buf, len(buf)-len(rest), list[:len(list)-1]...)
}

// noteNames takes the rest of a task's line, after its number.
func (x *taskIndex) noteNames(id int, rest []byte) {
	if list, found := bytes.CutPrefix(rest, []byte(namesKey)); found {
		var names []string
		_, _ = json.Parse(list, &names, 0) // a damaged line fails when its task is read
		x.namings = append(x.namings, naming{id, convertAll(names, unescape)})
	}
}

// Names returns what Task.Names was for a task that was stored before the reader was made.
func (tr *TaskReader) Names(id int) []string {
	if c, changed := tr.index.labels.latest(id); changed && c.HasColumns() {
		return c.Names
	}
	namings := tr.index.namings
	if i := sort.Search(len(namings), func(i int) bool { return namings[i].first > id }); i > 0 {
		return namings[i-1].names
	}
	return nil
}
