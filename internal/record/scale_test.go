package record_test

import (
	"flag"
	"os"
	"strconv"
	"testing"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

var (
	largeDir   = flag.String("large.dir", "", "make a large run in this directory, for scripts/bench.sh")
	largeTasks = flag.Int("large.tasks", 2000, "the number of its tasks")
)

// TestLargeRun records a run whose last task failed, without the minutes that
// running them would take. That task is the one a resume finds last.
func TestLargeRun(t *testing.T) {
	dir, n := *largeDir, *largeTasks
	if dir == "" {
		dir = t.TempDir()
	}
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	run, err := record.Create(dir, "")
	check(err)
	lead, err := run.Lead(t.Context())
	check(err)
	check(lead.SaveCommand(record.Command{}))
	host, _ := os.Hostname()
	for i := 1; i <= n; i++ {
		input := "inputs/sample-" + strconv.Itoa(i) + ".csv"
		task, state, cause := record.Task{Args: []string{"/bin/true", input}, Labels: []string{input}}, record.Succeeded, executor.Cause("")
		if i == n {
			task.Args, state, cause = []string{"date", "+%s.%N"}, record.Failed, executor.CauseExit
		}
		id, _, err := lead.Add(task)
		check(err)
		start := record.Attempt{Task: id, Try: record.Try{Attempt: 1}, At: record.Now(), Host: host, Slot: 1 + i%8}
		check(lead.Append(record.Entry{Start: &start}, record.Entry{End: &record.End{
			Attempt: start, State: state, Cause: cause, Elapsed: 1234567, CPU: 1200000, MaxRSS: 48 << 20,
		}}))
	}
	lead.Complete()
	check(lead.Close())

	status, err := run.Status()
	check(err)
	if got, want := status.Counts(), (record.Counts{Succeeded: n - 1, Failed: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
