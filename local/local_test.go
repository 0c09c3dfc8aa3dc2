package local_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/local"
)

func open(t *testing.T, cfg executor.Config) executor.Executor {
	t.Helper()
	ex, err := local.New(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ex.Close() })
	return ex
}

// repeat yields the task n times, or for ever if n is negative, and counts how often.
func repeat(task executor.Task, n int64, pulled *atomic.Int64) func(func(executor.Task, error) bool) {
	return func(yield func(executor.Task, error) bool) {
		for pulled.Load() != n && yield(task, nil) {
			pulled.Add(1)
		}
	}
}

func TestThePoolSaysItsSize(t *testing.T) {
	for _, c := range []struct {
		cfg  executor.Config
		want int
	}{
		{executor.Config{}, machine.CPUs()},
		{executor.Config{Strategy: "multiprocessing", Jobs: 7}, 7},
		{executor.Config{Strategy: "debug_sequential", Jobs: 7}, 1},
		{executor.Config{Pack: 3, Resources: map[string]string{"cpus_per_task": "9999", "partition": "x"}}, 1},
	} {
		var log strings.Builder
		ex, err := executor.New(zerolog.New(&log).WithContext(t.Context()), c.cfg)
		if err != nil {
			t.Fatal(err)
		}
		if want := fmt.Sprintf("Using pool of %d workers.", c.want); ex.Close() != nil || !strings.Contains(log.String(), want) {
			t.Errorf("%+v logged %s, want %q", c.cfg, &log, want)
		}
	}
}

func TestNewRefusesAnotherStrategy(t *testing.T) {
	if _, err := local.New(t.Context(), executor.Config{Strategy: "slurm"}); !errors.Is(err, executor.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
}

func TestDelaySpacesStarts(t *testing.T) {
	const delay = 50 * time.Millisecond
	ex, began := open(t, executor.Config{Jobs: 4, Delay: delay}), time.Now()
	for r, err := range ex.Stream(t.Context(), repeat(executor.Command("true"), 4, new(atomic.Int64))) {
		if took := time.Since(began); err != nil || took < time.Duration(r.Index)*delay {
			t.Errorf("task %d ended after %v with error %v", r.Number, took, err)
		}
	}
}

func TestAnEndlessInputIsReadOnlySoFarAhead(t *testing.T) {
	var pulled atomic.Int64
	for r, err := range open(t, executor.Config{Jobs: 2}).Stream(t.Context(), repeat(executor.Command("true"), -1, &pulled)) {
		if ahead := int(pulled.Load()) - r.Index; err != nil || ahead > 2000 {
			t.Fatalf("the input is %d tasks ahead, with error %v", ahead, err)
		}
		if r.Index >= 600 {
			break
		}
	}
}

func TestALimitOnFailuresEndsAnEndlessInput(t *testing.T) {
	for _, cfg := range []executor.Config{{Jobs: 1, FailFast: true}, {Jobs: 1, MaxFailures: 3}} {
		failures, last := 0, error(nil)
		for r, err := range open(t, cfg).Stream(t.Context(), repeat(executor.Command("false"), -1, new(atomic.Int64))) {
			if last = err; r.Attempts > 0 {
				failures++
			}
		}
		if failures != max(1, cfg.MaxFailures) || !errors.Is(last, executor.ErrCancelled) {
			t.Errorf("%+v: %d tasks ran, and the stream ended with %v", cfg, failures, last)
		}
	}
}

func TestCloseDoesNotWaitForResultsToBeRead(t *testing.T) {
	var pulled atomic.Int64
	ex, results := open(t, executor.Config{Jobs: 2, RunDir: t.TempDir()}), 0
	for _, err := range ex.Stream(t.Context(), repeat(executor.Command("true"), 3000, &pulled)) {
		for pulled.Load() < 3000 {
			time.Sleep(time.Millisecond)
		}
		if err := ex.Close(); err != nil {
			t.Fatal(err)
		}
		if err == nil {
			results++
		}
	}
	if results != 3000 {
		t.Errorf("got %d results", results)
	}
}

func TestOutputThatCannotBeKeptEndsTheRun(t *testing.T) {
	cfg := executor.Config{RunDir: t.TempDir()}
	ex := open(t, cfg)
	if err := os.WriteFile(filepath.Join(cfg.RunDir, "output"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var last error
	for r, err := range ex.Stream(t.Context(), repeat(executor.Command("echo", "lost"), 1, new(atomic.Int64))) {
		if last = err; err == nil && !errors.Is(r.Err, executor.ErrCancelled) {
			t.Errorf("the task ended with %v", r.Err)
		}
	}
	for _, err := range []error{last, ex.Close()} {
		if _, ok := errors.AsType[*record.WriteError](err); !ok {
			t.Errorf("got %v, want a WriteError", err)
		}
	}
}

func TestARequestInTheRecordCancelsTheRun(t *testing.T) {
	cfg := executor.Config{RunDir: t.TempDir()}
	ex := open(t, cfg)
	futures, err := ex.Submit(t.Context(), executor.Command("sleep", "30"))
	run, openErr := record.Open(cfg.RunDir)
	if err := errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	if err := run.RequestCancel(record.Coordinator{Number: 1}); err != nil {
		t.Fatal(err)
	}
	if _, err := futures[0].Wait(t.Context()); !errors.Is(err, record.ErrCancelRequested) || ex.Close() != nil {
		t.Errorf("the task ended with %v, and Close with %v", err, ex.Close())
	}
}
