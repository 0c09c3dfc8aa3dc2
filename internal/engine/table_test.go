package engine

import (
	"errors"
	"testing"

	"pgregory.net/rapid"
)

func TestATableKnowsOnlyOpenTasks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, model := table{pages: map[int]*page{}}, map[int]handle{}
		ids := rapid.SampledFrom([]int{1, 2, pageSize - 1, pageSize, 5 * pageSize})
		for range rapid.IntRange(1, 50).Draw(t, "steps") {
			id, h := ids.Draw(t, "id"), handle(rapid.IntRange(int(ended), int(dropped)).Draw(t, "handle"))
			if old := table.set(id, h); old != model[id] {
				t.Fatalf("task %d was %d, want %d", id, old, model[id])
			}
			if model[id] != ended || h == open {
				model[id] = h
			}
			if got := table.stopped(id); !errors.Is(got, stopReasons[model[id]]) {
				t.Fatalf("task %d with the handle %d is stopped for %v", id, model[id], got)
			}
		}
		for id := range model {
			table.set(id, ended)
		}
		if len(table.pages) > 0 || table.stopping.Load() != 0 {
			t.Fatalf("with no task open, there are %d pages and %d tasks to stop", len(table.pages), table.stopping.Load())
		}
	})
}
