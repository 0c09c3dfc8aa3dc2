package live_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report/live"
)

func check(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	if t.Helper(); !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// A fixture is a live run with one worker, and a watcher of it.
type fixture struct {
	*testing.T
	lead    *record.Lead
	worker  *record.Journal
	watcher *live.Watcher
}

func newFixture(t *testing.T, tasks int) fixture {
	run, err := record.Create(t.TempDir(), "")
	check(t, err)
	f := fixture{T: t, watcher: live.Watch(run)}
	f.lead, err = run.Lead(t.Context())
	check(t, err)
	f.worker, err = run.NewJournal("7_0_n1")
	check(t, err)
	t.Cleanup(func() { _, _ = f.worker.Close(), f.lead.Close() })
	f.add(1, tasks)
	return f
}

func (f fixture) add(first, last int) {
	for i := first; i <= last; i++ {
		_, _, err := f.lead.Add(record.Task{Args: []string{"true", fmt.Sprint(i)}, Label: fmt.Sprint("t", i)})
		check(f.T, err)
	}
}

func (f fixture) start(task, slot int, ago time.Duration) record.Attempt {
	a := record.Attempt{Task: task, Try: record.Try{Attempt: 1}, At: record.Now() - record.Micros(ago.Microseconds()), Host: "n1", Job: "7_0", Slot: slot}
	check(f.T, f.worker.Append(record.Entry{Start: &a}))
	return a
}

func (f fixture) end(e record.End) { check(f.T, f.worker.Append(record.Entry{End: &e})) }

func (f fixture) look() (v *live.View, running []string) {
	check(f.T, f.lead.Flush())
	v, err := f.watcher.Look()
	check(f.T, err)
	for _, t := range v.Running {
		running = append(running, t.Label)
	}
	return v, running
}

func TestNoMoreRunThanThereAreSlots(t *testing.T) {
	f := newFixture(t, 600)
	for task := 1; task <= 599; task++ { // their ends wait for a sync
		f.start(task, 1+task%2, 0)
	}
	v, running := f.look()
	equal(t, "running", running, []string{"t598", "t599"})
	equal(t, "waits", v.Waits, []live.Wait{{Tasks: 1, For: []string{"a free slot"}}})

	want := record.TaskSet{{598, 599}}
	check(t, f.lead.Poll(func(record.Entry) {}))
	equal(t, "the coordinator's", f.lead.Working(), want)
	for summarised := false; !summarised; time.Sleep(10 * time.Millisecond) {
		_, err := os.Stat(filepath.Join(f.lead.Path, "summary.json"))
		status, statusErr := f.lead.Run.Status()
		check(t, statusErr)
		if summarised = err == nil; !slices.Equal(status.Working(), want) {
			t.Fatalf("an onlooker sees %v, and with a summary: %v", status.Working(), summarised)
		}
	}
}

func TestWatcherReadsOn(t *testing.T) {
	f := newFixture(t, 6)
	slow := f.start(1, 1, time.Minute)
	v, _ := f.look()
	equal(t, "a straggler with nothing to go by", v.Running[0].Straggler, false)

	for task := 2; task <= 4; task++ {
		f.end(record.End{Attempt: f.start(task, 2, 0), State: record.Succeeded, Elapsed: 15e6})
	}
	f.add(7, 9)
	for task, code := range map[int]int{5: 3, 6: 4, 7: 4} {
		f.end(record.End{Attempt: f.start(task, 2, 0), State: record.Failed, Cause: executor.CauseExit, ExitCode: code, Detail: "first\nlast\n"})
	}
	f.start(8, 2, 30*time.Second)
	check(t, f.worker.Append(record.Entry{Memory: &record.Memory{Task: 1, Attempt: 1, Bytes: 5 << 20}}))
	v, running := f.look()
	equal(t, "running", running, []string{"t1", "t8"})
	equal(t, "stragglers", []bool{v.Running[0].Straggler, v.Running[1].Straggler}, []bool{true, false})
	equal(t, "memory", v.Running[0].Memory, 5<<20)
	equal(t, "counts", v.Counts, record.Counts{Pending: 1, Running: 2, Succeeded: 3, Failed: 3})
	var failures []string
	for _, g := range v.Failures {
		failures = append(failures, fmt.Sprint(g.Title(), " ", g.Tasks, " ", g.First[0].Label, " ", g.First[0].Detail))
	}
	equal(t, "failures", failures, []string{"exit 4 6-7 t6 last", "exit 3 5 t5 last"})

	f.lead.Complete()
	if v, _ = f.look(); v.Stages[0].Left <= 0 {
		t.Errorf("no time is left for a whole list: %v", v.Stages[0].Left)
	}

	f.end(record.End{Attempt: slow, State: record.Undecided, Cause: executor.CauseOutOfMemory})
	_, running = f.look()
	equal(t, "running, without one that awaits a verdict", running, []string{"t8"})
}

func TestStoredRunsLookAsTheirStatus(t *testing.T) {
	runs, err := filepath.Glob("../../../testdata/runs/*")
	if err != nil || len(runs) == 0 {
		t.Fatal("no stored runs", err)
	}
	for _, path := range runs {
		if _, err := os.Stat(filepath.Join(path, "run")); err == nil { // it lies beside its files
			path = filepath.Join(path, "run")
		}
		run, err := record.Open(path)
		check(t, err)
		status, err := run.Status()
		check(t, err)
		run.Foresee(status)
		v, err := live.Watch(run).Look()
		check(t, err)
		equal(t, path, v.Counts, status.Counts())
		equal(t, path, v.State, status.State(status.Counts()))
	}
}
