package engine

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/internal/record"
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
			"extract": func(t *rapid.T) {
				first := rapid.IntRange(0, last.id).Draw(t, "first")
				chosen := record.TaskSet{{first, first + rapid.IntRange(0, 3).Draw(t, "more")}}
				model = wantExtracted(t, b.extract(chosen), model, func(s stretch) bool { return chosen.Has(s.id) })
			},
			"extractIndex": func(t *rapid.T) {
				index := rapid.IntRange(0, last.index+1).Draw(t, "index")
				model = wantExtracted(t, b.extractIndex(index), model, func(s stretch) bool { return s.index == index })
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

// wantExtracted checks that got holds the chosen tasks of the model, and returns the others.
func wantExtracted(t *rapid.T, got backlog, model []stretch, chosen func(stretch) bool) (rest []stretch) {
	for _, want := range model {
		if !chosen(want) {
			rest = append(rest, want)
		} else if s, _ := got.take(); s != want {
			t.Fatalf("extracted %+v, want %+v", s, want)
		}
	}
	if s, more := got.take(); more {
		t.Fatalf("extracted %+v too", s)
	}
	return rest
}
