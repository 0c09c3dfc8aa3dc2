package roster

import (
	"reflect"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func drawGang(t *rapid.T) (g Gang) {
	for i, count := range rapid.SliceOfN(rapid.IntRange(1, 20), 1, 4).Draw(t, "counts") {
		role, err := ParseRole("role" + strconv.Itoa(i) + "=" + strconv.Itoa(count))
		if err != nil {
			t.Fatal(err)
		}
		g.Roles = append(g.Roles, role)
	}
	return g
}

func TestEveryNodeGetsMembersAndNoneTooMany(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGang(t)
		nodes := rapid.IntRange(1, g.Size()).Draw(t, "nodes")
		held := make([]int, nodes)
		for rank, m := range g.Members(nodes) {
			if m.Rank != rank || m.Local != held[m.Node] {
				t.Fatalf("rank %d is %#v, after %d on its node", rank, m, held[m.Node])
			}
			held[m.Node]++
		}
		if slices.Min(held) == 0 || slices.Max(held) != g.PerNode(nodes) {
			t.Fatalf("the nodes hold %v, and PerNode is %d", held, g.PerNode(nodes))
		}
	})
}

func TestUnwrapUndoesWrap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, command := drawGang(t), rapid.SliceOfN(rapid.String(), 1, 5).Draw(t, "command")
		if got, words, ok := Unwrap(g.Wrap(command)); !ok || !reflect.DeepEqual(got, g) || !slices.Equal(words, command) {
			t.Fatalf("got %v, %q, %t", got, words, ok)
		}
		if got := Command(command); !slices.Equal(got, command) {
			t.Fatalf("a task that is no gang became %q", got)
		}
	})
}
