package pipeline_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/pipeline"
)

func TestMain(m *testing.M) {
	executor.Main()
	goleak.VerifyTestMain(m)
}

const (
	withFiles = `version: 2
params: {mark: "!"}
stages:
  - {name: copy, inputs: [a, b], reads: "{}", writes: "{}.copy", shell: "grep -v bad {} > {out}"}
  - {name: join, from: copy, gather: true, writes: all, shell: "cat {} > {out}; echo {mark} >> {out}"}
`
	withoutFiles = `stages:
  - {name: copy, inputs: [a, b], shell: "grep -v bad {} > {}.copy"}
  - {name: join, shell: "cat a.copy b.copy > all"}
`
)

// project makes the working directory one with a pipeline file and two inputs.
func project(t *testing.T, file string) {
	t.Chdir(t.TempDir())
	t.Setenv("JOBFAN_DIR", t.TempDir())
	put(t, "p.yaml", file)
	put(t, "a", "1\n")
	put(t, "b", "2\n")
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// run checks the stages of the tasks that ran, and returns the error.
func run(t *testing.T, opts pipeline.Options, want string) error {
	t.Helper()
	var ran []string
	opts.OnResult = func(stage string, r executor.Result) {
		if !r.Skipped && r.Attempts > 0 {
			ran = append(ran, stage)
		}
	}
	err := pipeline.Run(t.Context(), "p.yaml", opts)
	if got := strings.Join(ran, " "); got != want {
		t.Fatalf("ran %q with the error %v, want %q", got, err, want)
	}
	return err
}

func succeed(t *testing.T, opts pipeline.Options, ran, all string) {
	t.Helper()
	err := run(t, opts, ran)
	if got, _ := os.ReadFile("all"); err != nil || string(got) != all {
		t.Fatalf("the result is %q with the error %v, want %q", got, err, all)
	}
}

func TestRunDoesWhatIsOutOfDate(t *testing.T) {
	project(t, withFiles)
	succeed(t, pipeline.Options{Until: "copy"}, "copy copy", "")
	succeed(t, pipeline.Options{}, "join", "1\n2\n!\n")
	succeed(t, pipeline.Options{}, "", "1\n2\n!\n")
	put(t, "b", "33\n")
	succeed(t, pipeline.Options{}, "copy join", "1\n33\n!\n")
	succeed(t, pipeline.Options{Params: map[string]string{"mark": "end"}}, "join", "1\n33\nend\n")
	succeed(t, pipeline.Options{}, "join", "1\n33\n!\n")
	succeed(t, pipeline.Options{Redo: []string{"copy"}}, "copy copy", "1\n33\n!\n")
	succeed(t, pipeline.Options{Force: true}, "copy copy join", "1\n33\n!\n")
	succeed(t, pipeline.Options{Dir: "elsewhere", Adopt: true}, "", "1\n33\n!\n")
}

func TestFileWithNoVersionGoesOnByItsName(t *testing.T) {
	project(t, withoutFiles)
	succeed(t, pipeline.Options{Name: "nightly", Until: "copy"}, "copy copy", "")
	succeed(t, pipeline.Options{Name: "nightly"}, "join", "1\n2\n")
	succeed(t, pipeline.Options{Name: "nightly"}, "", "1\n2\n")
	succeed(t, pipeline.Options{Name: "nightly", Redo: []string{"join"}}, "join", "1\n2\n")
	succeed(t, pipeline.Options{Name: "nightly", Force: true}, "copy copy join", "1\n2\n")
	succeed(t, pipeline.Options{}, "copy copy join", "1\n2\n")
}

func TestFailureIsFoundInTheError(t *testing.T) {
	for _, file := range []string{withFiles, withoutFiles} {
		project(t, file)
		put(t, "b", "bad\n")
		err := run(t, pipeline.Options{Name: "once"}, "copy copy")
		if failure, ok := errors.AsType[*executor.TaskError](err); !ok || failure.ExitCode != 1 || !errors.Is(err, pipeline.ErrIncomplete) {
			t.Fatalf("got %v", err)
		}
		put(t, "b", "2\n")
		if err := run(t, pipeline.Options{Name: "once"}, "copy join"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDefaultsReachTheStages(t *testing.T) {
	project(t, `version: 2
stages:
  - {name: try, writes: all, shell: 'test $JOBFAN_ATTEMPT = 2; echo "$WORD" $OMP_NUM_THREADS > {out}'}
`)
	succeed(t, pipeline.Options{Defaults: executor.Config{
		Strategy: "sequential", Retries: 1, RetryDelay: time.Millisecond, Timeout: time.Hour, Grace: -1,
		Setup: []string{"export WORD='a, b'"}, Resources: map[string]string{"cpus-per-task": "1", "mem": "10M"},
	}}, "try", "a, b 1\n")
}

func TestEndOfTheContextCancelsTheRun(t *testing.T) {
	for _, version := range []string{"", "version: 2\n"} {
		project(t, version+"stages: [{name: nap, inputs: ['0', '600'], jobs: 2, command: [sleep, '{}']}]")
		ctx, cancel := context.WithCancelCause(t.Context())
		cause := errors.New("enough")
		err := pipeline.Run(ctx, "p.yaml", pipeline.Options{OnResult: func(string, executor.Result) { cancel(cause) }})
		if cancel(nil); !errors.Is(err, executor.ErrCancelled) || !errors.Is(err, cause) {
			t.Errorf("got %v", err)
		}
	}
}

func TestMistakesAreInvalidAndRunNothing(t *testing.T) {
	for _, c := range []struct {
		file string
		opts pipeline.Options
		want string
	}{
		{"stages: 3", pipeline.Options{}, "p.yaml"},
		{strings.Replace(withFiles, "[a, b]", "[a, c]", 1), pipeline.Options{}, "missing"},
		{withFiles, pipeline.Options{Params: map[string]string{"other": "1"}}, "other"},
		{withFiles, pipeline.Options{Until: "last"}, "last"},
		{withFiles, pipeline.Options{Defaults: executor.Config{RunDir: "run"}}, "RunDir"},
		{withFiles, pipeline.Options{Defaults: executor.Config{Retries: -1}}, "Config.Retries"},
		{withFiles, pipeline.Options{Defaults: executor.Config{Strategy: "slurm"}}, "not linked in"},
		{withFiles + "  - {name: far, distribution-strategy: slurm, shell: 'true'}", pipeline.Options{}, "not linked in"},
		{withoutFiles, pipeline.Options{Adopt: true}, "version: 2"},
	} {
		project(t, c.file)
		_, explainErr := pipeline.Explain(t.Context(), "p.yaml", c.opts)
		for _, err := range []error{run(t, c.opts, ""), explainErr} {
			if !errors.Is(err, executor.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an invalid call that names %s", err, c.want)
			}
		}
	}
	if err := pipeline.Run(t.Context(), "absent.yaml", pipeline.Options{}); !errors.Is(err, executor.ErrInvalid) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestExplainForetellsAndChangesNothing(t *testing.T) {
	project(t, withFiles)
	explain := func(want ...string) {
		t.Helper()
		stale, err := pipeline.Explain(t.Context(), "p.yaml", pipeline.Options{})
		var got []string
		for _, s := range stale {
			got = append(got, s.Stage+" "+strings.Join(s.Task.Writes, " ")+": "+s.Why)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q with the error %v, want %q", got, err, want)
		}
	}
	explain("copy a.copy: it has never run", "copy b.copy: it has never run", "join all: it has never run")
	if runs, _ := os.ReadDir(os.Getenv("JOBFAN_DIR")); len(runs) > 0 {
		t.Errorf("it has made %s", runs[0].Name())
	}
	succeed(t, pipeline.Options{}, "copy copy join", "1\n2\n!\n")
	explain()
	put(t, "b", "33\n")
	explain("copy b.copy: b has changed", "join all: b.copy will be written again, and may change")

	put(t, "p.yaml", withoutFiles)
	if _, err := pipeline.Explain(t.Context(), "p.yaml", pipeline.Options{}); !errors.Is(err, executor.ErrInvalid) {
		t.Errorf("a file with no version gave %v", err)
	}
}
