package report

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

const second = record.Micros(1_000_000)

// at returns a time of day, in seconds from the start of each story.
func at(seconds int) record.Micros { return (1_700_000_000 + record.Micros(seconds)) * second }

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func newRun(t *testing.T) *record.Run {
	run, err := record.Create(t.TempDir(), "")
	check(t, err)
	return run
}

// lead starts the run's next coordinator, with a list of so many tasks.
func lead(t *testing.T, run *record.Run, tasks int) *record.Lead {
	l, err := run.Lead(t.Context())
	check(t, err)
	t.Cleanup(func() { _ = l.Leave() }) // most have been closed
	for i := range tasks {
		_, _, err := l.Add(record.Task{Args: []string{"work", fmt.Sprint(i + 1)}})
		check(t, err)
	}
	l.Complete()
	check(t, l.Flush())
	return l
}

func ended(task, attempt, from, length int, state record.State) record.End {
	return record.End{
		Attempt: record.Attempt{Task: task, Try: record.Try{Attempt: attempt}, At: at(from), Slot: 1},
		State:   state, Elapsed: record.Micros(length) * second,
	}
}

func entries(ends ...record.End) (all []record.Entry) {
	for _, e := range ends {
		all = append(all, record.Entry{Start: &e.Attempt}, record.Entry{End: &e})
	}
	return all
}

func read(t *testing.T, run *record.Run) *Report {
	status, err := run.Status()
	check(t, err)
	r, err := Read(run, status)
	check(t, err)
	return r
}

func TestPausesAndSkipsTakeNoTime(t *testing.T) {
	run := newRun(t)
	for _, ends := range [][]record.End{
		{ended(1, 1, 0, 10, record.Succeeded), ended(2, 1, 12, 3, record.Failed)},
		{ended(2, 2, 5000, 20, record.Succeeded)},
		nil,
	} {
		l := lead(t, run, 2)
		check(t, l.Append(entries(ends...)...))
		check(t, l.Close())
	}
	r := read(t, run)
	s := r.Stages[0]
	equal(t, "wall, stage, busy", []time.Duration{r.Wall, s.Wall, s.Busy}, []time.Duration{35 * time.Second, 35 * time.Second, 33 * time.Second})
	equal(t, "the retry's place", s.Tasks[1].Attempts[1].At, 15*time.Second)
	equal(t, "the retry's time of day", s.Tasks[1].Attempts[1].Began, at(5000).Time())
	equal(t, "slowest", s.Slowest, []int{1, 0})
	equal(t, "state", s.State, record.Succeeded)
}

func TestSlurmJobs(t *testing.T) {
	run := newRun(t)
	l := lead(t, run, 3)
	batch := record.BatchID{Coordinator: l.Number, Series: 1, Number: 1}
	check(t, l.WriteBatch(record.Batch{ID: batch, Worker: record.Worker{Resources: map[string]string{"mem": "1G", "cpus-per-task": "2"}}}))
	job := func(index, entered int, more ...record.Entry) {
		j, err := run.NewJournal(fmt.Sprintf("my_job.1_%d_0", index))
		check(t, err)
		check(t, j.Append(append([]record.Entry{{Enter: &record.Enter{Job: fmt.Sprint(index), At: at(entered)}}}, more...)...))
		check(t, j.Close())
	}
	undecided, killed, early := ended(1, 1, 30, 10, record.Undecided), ended(2, 1, 60, 0, record.Failed), ended(3, 1, -500, 10, record.Succeeded)
	undecided.CPU = 10 * second
	job(0, 30, entries(undecided)...)
	job(1, 60, record.Entry{Start: &killed.Attempt})
	job(2, -500, entries(early)...) // its node's clock is behind
	verdict := undecided
	verdict.State, verdict.Cause, killed.Cause = record.Failed, executor.CauseOutOfMemory, executor.CauseNodeFailure
	check(t, l.Append(
		record.Entry{Submission: &record.Submission{Name: "my_job.1", Batch: batch, At: at(0), Settled: true}},
		record.Entry{End: &verdict}, record.Entry{End: &killed}))
	check(t, l.Close())

	s := read(t, run).Stages[0]
	equal(t, "attempts with a verdict", len(s.Tasks[0].Attempts), 1)
	equal(t, "its cause", s.Tasks[0].Attempts[0].Cause, executor.CauseOutOfMemory)
	equal(t, "wall, busy, median and longest wait", []time.Duration{s.Wall, s.Busy, s.QueueWait, s.MaxQueueWait},
		[]time.Duration{time.Minute, 20 * time.Second, 30 * time.Second, time.Minute})
	equal(t, "the early job's wait and start", []time.Duration{s.Waits[0].Elapsed, s.Tasks[2].Attempts[0].At}, []time.Duration{0, 0})
	equal(t, "efficiency", s.Efficiency, 0.5) // the early one has no CPU time on record
	equal(t, "asked", s.AskedMemory, 1<<30)
	equal(t, "suggested", s.Suggested, "cpus-per-task=2,mem=2G,time=0:05:00")
}

func TestCriticalPath(t *testing.T) {
	stage := func(name string, end time.Duration, needs ...string) *Stage {
		return &Stage{Name: name, Needs: needs, Wall: min(end, 1), End: end}
	}
	stages := []*Stage{stage("a", 1), stage("quick", 2, "a"), stage("slow", 5, "a"), stage("aside", 6), stage("z", 7, "quick", "slow"), stage("blocked", 0, "z")}
	equal(t, "path", criticalPath(stages), []*Stage{stages[0], stages[2], stages[4]})
}

func TestManyTasks(t *testing.T) {
	const tasks = 100_000
	run := newRun(t)
	l := lead(t, run, tasks)
	ends := make([]record.End, tasks)
	for i := range ends {
		ends[i] = ended(i+1, 1, i/10, 1, record.Succeeded)
	}
	check(t, l.Append(entries(ends...)...))
	check(t, l.Close())
	r := read(t, run)
	equal(t, "wall, busy", []time.Duration{r.Wall, r.Stages[0].Busy}, []time.Duration{tasks / 10 * time.Second, tasks * time.Second})
	equal(t, "rows", strings.Count(written(t, WriteCSV, r), "\n"), tasks+1)
	equal(t, "tracks", strings.Count(written(t, WriteTrace, r), `"slot `), 10)
}

func written(t rapid.TB, write func(io.Writer, *Report) error, r *Report) string {
	var out bytes.Buffer
	check(t, write(&out, r))
	return out.String()
}

// anyReport has odd text everywhere, and attempts and timers that overlap in any way.
func anyReport(t *rapid.T) *Report {
	text := rapid.OneOf(rapid.String(), rapid.StringN(120, 200, -1), rapid.SampledFrom([]string{"=1+1", " @a", "\t-2", "+\n", "\xff\"", "a\r\nb"}))
	length := rapid.Custom(func(t *rapid.T) time.Duration { return time.Duration(rapid.IntRange(0, 20).Draw(t, "")) * time.Second })
	s := &Stage{Name: text.Draw(t, "stage"), State: record.Succeeded, Slowest: []int{0}}
	for i := range rapid.IntRange(1, 8).Draw(t, "tasks") {
		a := Attempt{
			Number: 1, Began: at(0).Time(), At: length.Draw(t, "at"), Elapsed: length.Draw(t, "elapsed"),
			Host: rapid.SampledFrom([]string{"a", "=b"}).Draw(t, "host"), Slot: rapid.IntRange(0, 2).Draw(t, "slot"),
		}
		timer := record.Timer{Name: "t"}
		for range rapid.IntRange(0, 4).Draw(t, "spans") {
			timer.Spans = append(timer.Spans, [2]record.Micros{at(rapid.IntRange(-1, 9).Draw(t, "from")), record.Micros(length.Draw(t, "span").Microseconds())})
		}
		timerSums{}.add(&a, []record.Timer{timer})
		s.Tasks = append(s.Tasks, Task{Number: i + 1, Command: text.Draw(t, "command"), Inputs: text.Draw(t, "input"), Attempts: []Attempt{a}})
	}
	return &Report{Title: text.Draw(t, "title"), Stages: []*Stage{s}, Timers: []Timer{{Name: text.Draw(t, "timer"), Count: 1}}}
}

func TestTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := anyReport(t)
		rows, err := csv.NewReader(strings.NewReader(written(t, WriteCSV, r))).ReadAll()
		check(t, err)
		if len(rows) != len(r.Stages[0].Tasks)+1 {
			t.Fatalf("%d rows", len(rows))
		}
		for _, row := range rows {
			for _, cell := range row {
				if !utf8.ValidString(cell) || strings.ContainsAny(cell, "\r\n\t") || strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
					t.Fatalf("unsafe cell %q", cell)
				}
			}
		}
		for line := range strings.Lines(written(t, WriteTable, r)) {
			if utf8.RuneCountInString(line) > 101 || strings.ContainsRune(line, '\x1b') {
				t.Fatalf("bad line %q", line)
			}
		}
	})
}

func TestTraceEventsNest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := anyReport(t)
		var trace struct{ TraceEvents []event }
		check(t, json.Unmarshal([]byte(written(t, WriteTrace, r)), &trace))
		missing := 0
		for _, task := range r.Stages[0].Tasks {
			missing += 1 + len(task.Attempts[0].Spans)
		}
		for i, a := range trace.TraceEvents {
			if a.Phase != "X" {
				continue
			}
			missing--
			for _, b := range trace.TraceEvents[i+1:] {
				nested := b.Category == "timer" && b.Args.Task == a.Args.Task && a.At <= b.At && b.end() <= a.end()
				if b.Phase == "X" && a.Track == b.Track && b.At < a.end() && !nested {
					t.Fatalf("%+v overlaps %+v", a, b)
				}
			}
		}
		if missing != 0 {
			t.Fatalf("%d events are missing", missing)
		}
	})
}
