package engine

import (
	"testing"

	"pgregory.net/rapid"
)

func TestABacklogIsFirstInFirstOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b backlog
		var model []stretch
		last := stretch{count: 1}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				last.id += rapid.IntRange(1, 2).Draw(t, "id")
				last.index += rapid.IntRange(1, 2).Draw(t, "index")
				b.add(last)
				model = append(model, last)
			},
			"take": func(t *rapid.T) {
				got, ok := b.take()
				if ok != (len(model) > 0) || (ok && got != model[0]) {
					t.Fatalf("got %+v and %v from %+v", got, ok, model)
				}
				model = model[min(1, len(model)):]
			},
		})
	})
}

func TestRecordedTasksInOrderAreOneEntry(t *testing.T) {
	var b backlog
	for i := range 1000 {
		b.add(stretch{id: i + 1, index: i, count: 1})
	}
	if b.len() != 1 {
		t.Errorf("they are %d entries", b.len())
	}
}
