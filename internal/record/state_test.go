package record

import (
	"os"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

var anyEntry = rapid.Custom(func(t *rapid.T) Entry {
	a := Attempt{
		Task: rapid.IntRange(1, 4).Draw(t, "task"), Try: Try{Attempt: rapid.IntRange(1, 3).Draw(t, "attempt")},
		Job: rapid.SampledFrom([]string{"", "41_2"}).Draw(t, "job"),
	}
	return rapid.SampledFrom([]Entry{
		{Queue: &a},
		{Start: &a},
		{End: &End{Attempt: a, State: Succeeded}},
		{End: &End{Attempt: a, State: Undecided}},
		{End: &End{Attempt: a, State: Cancelled}},
		{End: &End{Attempt: a, State: Failed, Cause: rapid.SampledFrom(causes).Draw(t, "cause")}},
		{End: &End{Attempt: a, State: Failed, Next: &Try{Attempt: a.Attempt + 1}}},
		{Submission: &Submission{Name: a.Job}},
		{Submission: &Submission{Name: a.Job, ID: "41"}},
		{Submission: &Submission{Name: a.Job, Settled: true}},
	}).Draw(t, "entry")
})

func fold(entries []Entry) *state {
	s := newState()
	for _, e := range entries {
		s.apply(e)
	}
	return s
}

func TestEntriesFoldInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		entries := append(rapid.SliceOf(anyEntry).Draw(t, "entries"),
			Entry{List: &Listing{1, Ranges{{1, 4}}, true, false}}, Entry{List: &Listing{2, Ranges{{2, 3}}, false, false}},
			Entry{Close: &Close{Coordinator: 1}}, Entry{Close: &Close{Job: "41_2"}})
		want, got := fold(entries), fold(rapid.Permutation(entries).Draw(t, "order"))
		got.Slots, want.Slots = nil, nil // which follow the order within one journal
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		for id := 1; id <= 4; id++ {
			has := slices.ContainsFunc(entries, func(e Entry) bool { return e.End != nil && e.End.Task == id && e.End.State == Succeeded })
			if has != (got.cell(id).phase() == succeeded) {
				t.Errorf("task %d has a success: %v, but its phase is %d", id, has, got.cell(id).phase())
			}
		}
	})
}

func TestTheSummaryEqualsAFullRead(t *testing.T) {
	root := Root(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		r := must(root.New())
		l, worker := lead(t, r), must(r.NewJournal("job"))
		defer worker.Close()
		l.stop()
		add(t, l, "abcd")
		for round := range 3 {
			if round == 2 {
				l.unsaved = 1 << 20
				check(t, l.saveSummary())
			}
			check(t, l.Append(rapid.SliceOf(anyEntry).Draw(t, "own")...))
			check(t, worker.Append(rapid.SliceOf(anyEntry).Draw(t, "worker's")...))
			if rapid.Bool().Draw(t, "poll") {
				check(t, l.Poll(func(Entry) {}))
			}
		}
		if len(r.loadSummary().Read) == 0 {
			t.Fatal("the summary is not used")
		}
		quick, full := must(r.Status()), must(r.History())
		if got, want := slices.Collect(quick.Tasks()), slices.Collect(full.Tasks()); len(got) != 4 || !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestStandings(t *testing.T) {
	r := newRun(t)
	l := lead(t, r)
	add(t, l, "abcdef")
	retried := attempt(l.Segment(), 6, Failed, "")
	retried[1].End.Next, retried[1].End.Detail = &Try{Attempt: 2}, "its stderr"
	check(t, l.Append(slices.Concat(
		attempt(l.Segment(), 1, Succeeded, ""), attempt(l.Segment(), 2, Failed, ""), attempt(l.Segment(), 3, Running, "")[:1],
		[]Entry{{Start: &Attempt{Task: 4, Try: Try{Attempt: 1}, Job: "41"}}}, retried)...))
	want := func(when string, want Counts) {
		t.Helper()
		if got := must(r.Status()).Counts(); got != want {
			t.Errorf("%s: got %+v, want %+v", when, got, want)
		}
	}
	want("while led", Counts{Succeeded: 1, Failed: 1, Running: 2, Pending: 2})
	check(t, l.Leave())
	want("with no coordinator", Counts{Succeeded: 1, Failed: 1, Running: 1, Pending: 3})
	check(t, lead(t, r).Close())
	want("once ended", Counts{Succeeded: 1, Failed: 1, Cancelled: 4})

	h := must(r.History())
	if err := must(h.Result(h.Reader(), 6)).Err; err == nil || err.Error() != "cancelled" {
		t.Errorf("a task that was cancelled between two attempts has the error %v", err)
	}
}

func TestAFollowerWaitsForWholeLines(t *testing.T) {
	r := newRun(t)
	j, follower := must(r.NewJournal("job")), r.Follow()
	defer j.Close()
	line, got := appendLine(nil, &Entry{Start: &Attempt{Task: 7}}), ""
	for i, piece := range [][]byte{[]byte("damaged\n"), line[:9], line[9:], nil} {
		must(j.file.Write(piece))
		check(t, follower.Poll(func(e Entry) { got += e.Writer + strconv.Itoa(i) }))
	}
	if got != "job2" {
		t.Errorf("got %q, want the entry once, at poll 2", got)
	}
}

func TestAJournalRefusesWritesAfterAFailedOne(t *testing.T) {
	j := must(newRun(t).NewJournal("job"))
	defer j.Close()
	good := j.file.handle
	j.file.handle = must(os.Open(os.DevNull))
	first := j.Append(Entry{Close: &Close{}})
	check(t, j.file.handle.Close())
	j.file.handle = good
	if second := j.Append(Entry{Close: &Close{}}); first == nil || second == nil {
		t.Errorf("got the errors %v and %v", first, second)
	}
}
