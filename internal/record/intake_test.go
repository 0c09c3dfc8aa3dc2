package record

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// anyBytes favours what could be taken for an escape.
var anyBytes = rapid.Map(rapid.SliceOf(rapid.OneOf(
	rapid.SampledFrom([]string{"\x00", "x", "\x00x", "ff", "\xff", "\ufffd", "\u2028", "\n", `\`, `"`, "é", "\xed\xa0\x80"}),
	rapid.Map(rapid.Byte(), func(b byte) string { return string([]byte{b}) }),
)), func(pieces []string) string { return strings.Join(pieces, "") })

func TestAnyBytesSurvive(t *testing.T) {
	root := Root(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		s := anyBytes.Draw(t, "text")
		r := must(root.Named(s, true))
		l, want := lead(t, r), Task{Args: []string{s, "", s}, Env: []string{s}, Dir: s, Labels: []string{s}}
		_, _, err := l.Add(want)
		check(t, err)
		entries := attempt(l.Segment(), 1, Succeeded, s)
		entries[1].End.Detail = s
		check(t, l.Append(entries...))
		check(t, l.SaveCommand(Command{Words: []Text{Text(s)}, Flags: [][2]Text{{"env", Text(s)}}}))
		check(t, l.Close())

		r = must(Open(r.Path))
		l, want.ID = lead(t, r), 1
		if got := must(l.Past.Reader().Task(1)); !reflect.DeepEqual(got, want) {
			t.Errorf("the task is %#v", got)
		}
		end, command := must(l.Past.Last(1)).End, must(r.Command())
		stdout, _ := r.Outputs(end.Printed)
		for i, got := range []string{end.Detail, must(text(stdout)), string(r.Name), string(command.Words[0]), string(command.Flags[0][1])} {
			if got != s {
				t.Errorf("copy %d is %q", i, got)
			}
		}
		if id, done, err := l.Add(want); id != 1 || !done || err != nil {
			t.Errorf("added again, it is task %d, done: %v, with error %v", id, done, err)
		}
	})
}

func TestRepeatsMatchInOrder(t *testing.T) {
	r := newRun(t)
	l := lead(t, r)
	add(t, l, "aaba")
	check(t, l.Append(append(attempt(l.Segment(), 1, Failed, ""), attempt(l.Segment(), 2, Succeeded, "")...)...))
	check(t, l.Close())

	l = lead(t, r)
	if ids, done := add(t, l, "caaaa"); !slices.Equal(ids, []int{5, 1, 2, 4, 6}) || done != "a" {
		t.Errorf("got the ids %v, and %q is done", ids, done)
	}
	if got := must(r.Status()).Counts(); got != (Counts{Pending: 4, Succeeded: 1}) {
		t.Errorf("the counts are %+v", got)
	}
}

func TestIdentityIsArgsEnvAndDir(t *testing.T) {
	r, first := newRun(t), Task{Args: []string{"a", "b"}}
	l := lead(t, r)
	_, _, err := l.Add(first)
	check(t, err)
	end := End{Attempt: Attempt{Task: 1, Try: Try{Attempt: 2, Retries: 1, Grown: map[string]string{"time": "9"}}}, State: Failed}
	check(t, l.Append(Entry{End: &end}))
	check(t, l.Close())

	l = lead(t, r)
	same := Task{Args: first.Args, Labels: []string{"new"}, Resources: map[string]string{"mem": "2G"}}
	for i, task := range []Task{task("ab"), {Args: []string{"a"}, Env: []string{"b"}}, {Args: first.Args, Dir: "d"}, same} {
		if id, _, err := l.Add(task); id != []int{2, 3, 4, 1}[i] || err != nil {
			t.Errorf("%+v is task %d, with error %v", task, id, err)
		}
	}
	check(t, l.Leave())

	l = lead(t, r)
	got := must(l.Task(l.Past.Reader(), 1))
	if !maps.Equal(got.Resources, same.Resources) || !reflect.DeepEqual(got.Try, Try{Attempt: 3, Grown: end.Grown}) {
		t.Errorf("got %+v, want the new resources, fresh retries and the grown size", got)
	}
}

func TestAnInterruptedResumeForgetsNothing(t *testing.T) {
	r := newRun(t)
	l := lead(t, r)
	add(t, l, "abc")
	check(t, l.Leave())
	l = lead(t, r)
	_, _, err := l.Add(task("a"))
	check(t, err)
	check(t, l.Leave())

	h, names := must(r.History()), ""
	for task, err := range h.Stored() {
		check(t, err)
		task, err = h.Reader().Task(task.ID)
		check(t, err)
		names += task.Args[0]
	}
	if names != "abc" || !h.Complete() {
		t.Errorf("the list is %q, complete: %v", names, h.Complete())
	}
}

func TestABatchFindsTasksAcrossBlocksAndFiles(t *testing.T) {
	name := func(id int) string { return strings.Repeat(strconv.Itoa(id), 1+id*id*30%(3*blockSize)) }
	r := newRun(t)
	var l *Lead
	for _, count := range []int{30, 60} {
		if l != nil {
			check(t, l.Leave())
		}
		l = lead(t, r)
		for id := 1; id <= count; id++ {
			_, _, err := l.Add(task(name(id)))
			check(t, err)
		}
	}
	id := BatchID{2, 1, 1}
	check(t, l.WriteBatch(Batch{ID: id, Parts: [][]Span{{{First: 5, Count: 50, Try: Try{Attempt: 3}}}}}))
	next := 5
	for _, span := range must(r.Batch(must(ParseBatchID(id.String())))).Parts[0] {
		check(t, r.EachTask(span, func(task Task) bool {
			if task.ID != next || task.Args[0] != name(next) || task.Try.Attempt != 3 {
				t.Errorf("got task %d at %+v, want task %d", task.ID, task.Try, next)
			}
			next++
			return true
		}))
	}
	if next != 55 {
		t.Errorf("the batch ends before task %d", next)
	}

	a, b, part := must(r.NewJournal("a")), must(r.NewJournal("b")), Claim{Batch: id}
	defer a.Close()
	defer b.Close()
	if !must(a.Claim(part)) || must(b.Claim(part)) {
		t.Error("the first claim must win, and only that")
	}
	if writer, taken := r.Claimed(part); writer != "a" || !taken {
		t.Errorf("the part is taken: %v, by %q", taken, writer)
	}
}
