package printer

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/record"
)

// The attempts of a Slurm task lie in several journals, which are read in no
// order. Each round names them anew, and so gets another.
func TestStreamPrintsEveryAttemptWhole(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, names := range [][3]string{{"a", "b", "c"}, {"a", "c", "b"}, {"b", "a", "c"}, {"b", "c", "a"}, {"c", "a", "b"}, {"c", "b", "a"}} {
		dir := t.TempDir()
		run, err := record.Create(filepath.Join(dir, "run"), "")
		check(err)
		lead, err := run.Lead(t.Context())
		check(err)
		out, err := os.Create(filepath.Join(dir, "out"))
		check(err)
		p := NewStream(console.New(out, os.Stderr), lead.View(), Options{}, time.Hour, nil)

		journals := map[string]*record.Journal{}
		for _, name := range []string{"a", "b", "c"} {
			journals[name], err = run.NewJournal(name)
			check(err)
		}
		first, verdicts, second := journals[names[0]], journals[names[1]], journals[names[2]]
		say := func(c *record.Capture, text string) record.Printed {
			stdout, _ := c.Writers()
			_, err := io.WriteString(stdout, text)
			check(err)
			printed, _ := c.Finish()
			return printed
		}
		capture := first.Segment.Capture(nil)
		check(first.Append(record.Entry{Output: &record.Progress{Task: 1, Attempt: 1, Printed: say(capture, "early\n")}}))
		check(verdicts.Append(record.Entry{End: &record.End{
			Attempt: record.Attempt{Task: 1, Try: record.Try{Attempt: 1}}, State: record.Failed,
			Printed: say(capture, "last words\n"), Next: &record.Try{Attempt: 2},
		}}))
		again := say(second.Segment.Capture(nil), "again\n")
		check(second.Append(record.Entry{Output: &record.Progress{Task: 1, Attempt: 2, Printed: again}}))

		result := executor.Result{Number: 1, Attempts: 2}
		result.Stdout, result.Stderr = run.Outputs(again)
		for _, err := range []error{p.Print(result), p.Close(), out.Close(), first.Close(), verdicts.Close(), second.Close(), lead.Close()} {
			check(err)
		}
		if got, err := os.ReadFile(out.Name()); err != nil || string(got) != "early\nlast words\nagain\n" {
			t.Errorf("with the journals %q, got %q, %v", names, got, err)
		}
	}
}
