package record

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// list has a new coordinator list the tasks, and returns the labels that a reader then finds.
func list(t *testing.T, r *Run, n int, task func(i int) Task) *Labels {
	t.Helper()
	l := lead(t, r)
	for i := 1; i <= n; i++ {
		_, _, err := l.Add(task(i))
		check(t, err)
	}
	l.Complete()
	check(t, l.Close())
	return r.Labels(must(r.Status()))
}

func TestSeekingFindsEachTask(t *testing.T) {
	r := newRun(t)
	word := func(i int) string { // some lines are longer than a block
		if i%97 == 0 {
			return fmt.Sprint(i, strings.Repeat(`{"task":1`, blockSize/4))
		}
		return fmt.Sprint(i)
	}
	for _, n := range []int{700, 701, 1500} { // a file for each coordinator
		list(t, r, n, func(i int) Task { return task(word(i)) })
	}
	for id := 1500; id > 0; id-- {
		if got, err := r.SeekTasks().Task(id); err != nil || got.Args[0] != word(id) {
			t.Fatalf("task %d: got %.20q and error %v", id, got.Args, err)
		}
	}
	if _, err := r.SeekTasks().Task(1501); !errors.Is(err, ErrTaskGone) {
		t.Errorf("a task past the end gives %v", err)
	}
}

func TestALongListIsLabelledFromASample(t *testing.T) {
	const n = wholeList + 2000
	labels := list(t, newRun(t), n, func(i int) Task {
		inputs := []string{fmt.Sprintf("data/s%d/reads.fq", (i-1)/6000), fmt.Sprint((i - 1) % 6000), fmt.Sprint("note ", i)}
		return Task{Args: inputs, Labels: inputs}
	})
	for id, want := range map[int]string{1: "s0 0", 6500: "s1 499", n: "s1 5999", n + 1: ""} {
		if got := labels.Of(id); got != want {
			t.Errorf("task %d: got %q, want %q", id, got, want)
		}
	}
}

func TestALabelChangesWithoutItsTask(t *testing.T) {
	r := newRun(t)
	long := strings.Repeat("é", maxLabel)
	for _, step := range [][2]string{{"", "in"}, {"a\xff\n", "a\xff\n"}, {long, long[:maxLabel] + "…"}, {"", "in"}} {
		labels := list(t, r, 1, func(int) Task { return Task{Args: []string{"true"}, Labels: []string{"in"}, Label: step[0]} })
		if got := labels.Of(1); got != step[1] || labels.Of(2) != "" {
			t.Errorf("given %q: got %q, and %q for a second task", step[0], got, labels.Of(2))
		}
	}
}
