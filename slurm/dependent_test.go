package slurm_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

// A program ends while its first step runs in a job, and is started again.
func TestProgramWithFilesMeetsItsLiveJobs(t *testing.T) {
	slurmtest.Shared(t).Use(t)
	const first = `echo first >> log; cat in > a; until [ -e go ]; do sleep 0.1; done; echo 1 >> a`
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, c := range map[string]struct {
		pack          int
		script, input string
		log, result   string
	}{
		"unchanged":       {1, first, "x", "first", "x 1"},
		"changed command": {1, `echo other >> log; echo 2 >> a`, "x", "first other", "2"},
		"changed input":   {0, first, "new", "first first", "new 1"},
	} {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				dir := t.TempDir()
				patient, stop := context.WithTimeout(t.Context(), 3*time.Minute)
				defer stop()
				path := func(name string) string { return filepath.Join(dir, name) }
				put := func(name, text string) {
					if err := os.WriteFile(path(name), []byte(text+"\n"), 0o600); err != nil {
						t.Fatal(err)
					}
				}
				words := func(name string) string {
					text, _ := os.ReadFile(path(name))
					return strings.Join(strings.Fields(string(text)), " ")
				}
				await := func(name, want string) {
					for ; words(name) != want; time.Sleep(50 * time.Millisecond) {
						if patient.Err() != nil {
							t.Fatalf("%s holds %q, want %q", name, words(name), want)
						}
					}
				}
				start := func(ctx context.Context, script string) (executor.Executor, []*executor.Future) {
					ex, err := executor.New(ctx, executor.Config{Strategy: "slurm", Pack: c.pack, RunDir: path("run"), Resources: map[string]string{"mem": "200M", "time": "5"}})
					if err != nil {
						t.Fatal(err)
					}
					t.Cleanup(func() { _ = ex.Close() })
					futures, err := ex.Submit(ctx,
						executor.Task{Args: []string{"sh", "-c", script}, Dir: dir, Reads: []string{path("in")}, Writes: []string{path("a")}},
						executor.Task{Args: []string{"cp", "a", "b"}, Dir: dir, Reads: []string{path("a")}, Writes: []string{path("b")}})
					if err != nil {
						t.Fatal(err)
					}
					return ex, futures
				}

				put("in", "x")
				ctx, leave := context.WithCancelCause(patient)
				ex, _ := start(ctx, first)
				await("a", "x")
				leave(record.ErrLeaving)
				_ = ex.Close() // it says that it has left

				if c.input != "x" {
					put("in", c.input)
				}
				ex, futures := start(patient, c.script)
				await("log", c.log)
				put("go", "")
				if err := executor.WaitAndEnsureSuccess(patient, futures); err != nil || words("b") != c.result || words("log") != c.log {
					t.Fatalf("the result is %q after %q, with the error %v", words("b"), words("log"), err)
				}
				if err := ex.Close(); err != nil {
					t.Fatal(err)
				}
				_, futures = start(patient, c.script)
				for r, err := range executor.AsCompleted(patient, futures) {
					if err != nil || !r.Skipped {
						t.Errorf("at the next start, task %d was not skipped: %s, %v, %v", r.Number, r.Why, r.Err, err)
					}
				}
			})
		})
	}
}
