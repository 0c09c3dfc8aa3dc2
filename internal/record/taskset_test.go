package record

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func drawSet(t *rapid.T, name string) (set TaskSet, model []int) {
	model = rapid.SliceOf(rapid.IntRange(1, 30)).Draw(t, name)
	for _, n := range model {
		set.Add(n)
	}
	slices.Sort(model)
	return set, slices.Compact(model)
}

func TestTaskSetsActAsSets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, inA := drawSet(t, "a")
		b, inB := drawSet(t, "b")
		union, minus := a.Union(b), a.Minus(b)
		for n := range 32 {
			hasA, hasB := slices.Contains(inA, n), slices.Contains(inB, n)
			if a.Has(n) != hasA || union.Has(n) != (hasA || hasB) || minus.Has(n) != (hasA && !hasB) {
				t.Fatalf("%d in %v and %v: their union is %v, and their difference %v", n, a, b, union, minus)
			}
		}
		if a.Count() != len(inA) || !slices.Equal(slices.Collect(a.All()), inA) {
			t.Fatalf("%v holds other numbers than %v", a, inA)
		}
		if again, err := ParseTaskSet(a.String()); len(a) > 0 && (err != nil || !slices.Equal(again, a)) {
			t.Fatalf("%v is read back as %v, with error %v", a, again, err)
		}
	})
}

func TestListsOfTasks(t *testing.T) {
	for text, want := range map[string]string{
		"5,7-9": "5,7-9", " 9 , 3 - 4,4-8": "3-9", "007": "7", "1-2000000000": "1-2000000000",
		"": "", "0": "", "5,": "", "9-7": "", "-3": "", "3-": "", "1-2-3": "", "+1": "", "x": "", "99999999999": "",
	} {
		if got, err := ParseTaskSet(text); got.String() != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q with error %v, want %q", text, got, err, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		set, err := ParseTaskSet(rapid.StringMatching(`[0-9,\- ]{0,12}`).Draw(t, "text"))
		if err == nil && (set.Count() < 1 || set.Has(0)) {
			t.Fatalf("got %v", set)
		}
	})
}
