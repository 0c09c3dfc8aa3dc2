// Package conformance tests the promises of [executor.Executor] that hold on
// every strategy. A strategy's own tests call [Run].
//
// A promise gets a Config that runs two tasks at once, or one if the strategy
// is sequential, and changes what it needs. Tasks and tests meet through files.
package conformance

import (
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/jobfan/jobfan/executor"
)

// patience bounds every wait, so that a broken promise fails and does not hang.
const patience = 2 * time.Minute

type promise struct {
	name string
	test func(t *testing.T, cfg executor.Config)
}

// Run tests every promise with each of the named configurations, and then that
// no goroutine is left. If one has a RunDir, each promise gets its own below it.
func Run(t *testing.T, configs map[string]executor.Config) {
	t.Setenv("JOBFAN_DIR", t.TempDir())
	t.Setenv("CONFORMANCE_INHERITED", "inherited")
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	// All run at once, as they mostly wait; t.Parallel would allow only one per CPU.
	var tests sync.WaitGroup
	defer tests.Wait()
	for name, base := range configs {
		for i, p := range slices.Concat(promises, funcPromises, steerPromises, filePromises, reportPromises) {
			cfg := base
			cfg.Jobs = 2
			if cfg.RunDir != "" {
				cfg.RunDir = filepath.Join(cfg.RunDir, strconv.Itoa(i))
			}
			tests.Go(func() { t.Run(name+"/"+p.name, func(t *testing.T) { p.test(t, cfg) }) })
		}
	}
}

// oneAtATime reports whether two tasks never run together.
func oneAtATime(cfg executor.Config) bool { return cfg.Strategy == "sequential" }

// jobPerTask reports whether Slurm starts the tasks, and so may start one more
// before it hears that the run is over.
func jobPerTask(cfg executor.Config) bool { return cfg.Strategy == "slurm" && cfg.Pack == 0 }

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(func() {
		cancel()
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			t.Errorf("the test took longer than %v", patience)
		}
	})
	return ctx
}

// open returns an executor that must close without an error.
func open(t *testing.T, cfg executor.Config) executor.Executor {
	t.Helper()
	ex, err := executor.New(patient(t), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { shut(t, ex) })
	return ex
}

func shut(t *testing.T, ex executor.Executor) {
	t.Helper()
	if err := ex.Close(); err != nil {
		t.Errorf("Close: %v", err)
	}
}

func submit(ctx context.Context, t *testing.T, ex executor.Executor, tasks ...executor.Task) []*executor.Future {
	t.Helper()
	futures, err := ex.Submit(ctx, tasks...)
	if err != nil || len(futures) != len(tasks) {
		t.Fatalf("Submit of %d tasks gave %d futures and error %v", len(tasks), len(futures), err)
	}
	return futures
}

func wait(t *testing.T, futures ...*executor.Future) (results []executor.Result) {
	t.Helper()
	ctx := patient(t)
	for i, f := range futures {
		r, err := f.Wait(ctx)
		if ctx.Err() != nil || !errors.Is(err, r.Err) {
			t.Fatalf("waiting for future %d: %v", i, err)
		}
		results = append(results, r)
	}
	return results
}

// run returns the results of the tasks on a new executor.
func run(t *testing.T, cfg executor.Config, tasks ...executor.Task) []executor.Result {
	t.Helper()
	return wait(t, submit(t.Context(), t, open(t, cfg), tasks...)...)
}

// sequence yields the tasks, and then calls last, if there is one, for an error to end with.
func sequence(last func() error, tasks ...executor.Task) iter.Seq2[executor.Task, error] {
	return func(yield func(executor.Task, error) bool) {
		for _, task := range tasks {
			if !yield(task, nil) {
				return
			}
		}
		if last != nil {
			if err := last(); err != nil {
				yield(executor.Task{}, err)
			}
		}
	}
}

// collect returns a Stream's results by index, and its error, which must come last.
// It calls each, if there is one, in the loop.
func collect(t *testing.T, stream iter.Seq2[executor.Result, error], each func()) (results []executor.Result, last error) {
	t.Helper()
	for r, err := range stream {
		if last != nil {
			t.Errorf("the stream went on after its error, %v", last)
		}
		last = err
		if err == nil {
			results = append(results, r)
		}
		if each != nil {
			each()
		}
	}
	slices.SortFunc(results, func(a, b executor.Result) int { return a.Index - b.Index })
	for i, r := range results {
		if r.Index != i {
			t.Fatalf("the stream gave result %d where %d was due", r.Index, i)
		}
	}
	return results, last
}

// blocked returns a read of input that does not end while the test runs.
func blocked(t *testing.T) func() error {
	return func() error {
		<-t.Context().Done()
		return nil
	}
}

// A room is a directory in which a test and its tasks leave files for each other.
type room struct {
	t   *testing.T
	dir string
}

// newRoom must come before open, so that the room outlasts the executor.
func newRoom(t *testing.T) room { return room{t, t.TempDir()} }

// sh returns a task that runs a script in the room. "await FILE" waits for a file.
func (r room) sh(script string) executor.Task {
	task := executor.Command("sh", "-c", `await() { until [ -e "$1" ]; do sleep 0.1; done; }; `+script)
	task.Dir = r.dir
	return task
}

// sleeper returns a task that makes the file name, and after 30 s the file "finished".
func (r room) sleeper(name string) executor.Task {
	return r.sh("touch " + name + "; sleep 30; touch finished")
}

func (r room) has(name string) bool {
	_, err := os.Stat(filepath.Join(r.dir, name))
	return err == nil
}

func (r room) touch(name string) {
	if err := os.WriteFile(filepath.Join(r.dir, name), nil, 0o600); err != nil {
		r.t.Error(err)
	}
}

func (r room) read(name string) string {
	data, err := os.ReadFile(filepath.Join(r.dir, name))
	if err != nil {
		r.t.Error(err)
	}
	return string(data)
}

// await may be called from any goroutine.
func (r room) await(name string) {
	r.t.Helper()
	for began := time.Now(); !r.has(name); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > patience {
			r.t.Errorf("no task made the file %s", name)
			return
		}
	}
}

func (r room) wantNo(names ...string) {
	r.t.Helper()
	for _, name := range names {
		if r.has(name) {
			r.t.Errorf("a task made the file %s", name)
		}
	}
}

func text(t *testing.T, output io.WriterTo) string {
	t.Helper()
	var b strings.Builder
	if n, err := output.WriteTo(&b); err != nil || int(n) != b.Len() {
		t.Errorf("writing %d bytes of output gave %d and error %v", b.Len(), n, err)
	}
	return b.String()
}

func wantSuccess(t *testing.T, r executor.Result, stdout string) {
	t.Helper()
	if got := text(t, r.Stdout); r.Err != nil || got != stdout {
		t.Errorf("task %d printed %.200q with error %v, want %.200q", r.Number, got, r.Err, stdout)
	}
}

func wantFailure(t *testing.T, err error, cause executor.Cause) *executor.TaskError {
	t.Helper()
	failure, ok := errors.AsType[*executor.TaskError](err)
	if !ok || failure.Cause != cause || errors.Is(err, executor.ErrCancelled) {
		t.Fatalf("got %v, want a TaskError with the cause %s", err, cause)
	}
	return failure
}

// wantCancelled checks that each task was cancelled for the reason, and is no failure.
func wantCancelled(t *testing.T, reason error, results ...executor.Result) {
	t.Helper()
	for _, r := range results {
		_, failed := errors.AsType[*executor.TaskError](r.Err)
		if failed || !errors.Is(r.Err, executor.ErrCancelled) || !errors.Is(r.Err, reason) {
			t.Errorf("task %d ended with %v, want it cancelled: %v", r.Number, r.Err, reason)
		}
	}
}
