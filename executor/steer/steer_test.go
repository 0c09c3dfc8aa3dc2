package steer_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/steer"
)

func check[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func TestRequestsReachAProgramThroughItsDirectory(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	tasks := []executor.Task{executor.Command("sleep", "600"), executor.Command("true")}
	ex := check[executor.Executor](t)(executor.New(ctx, executor.Config{RunDir: dir, Jobs: 1}))
	defer ex.Close()
	futures := check[[]*executor.Future](t)(ex.Submit(ctx, tasks...))
	run := check[*steer.Run](t)(steer.Open(dir))

	check[steer.Change](t)(run.Set(ctx, steer.Settings{Jobs: new(2)}))
	check[executor.Result](t)(futures[1].Wait(ctx))
	for name, request := range map[string]func() (steer.Change, error){
		"no settings":        func() (steer.Change, error) { return run.Set(ctx, steer.Settings{}) },
		"negative retries":   func() (steer.Change, error) { return run.Set(ctx, steer.Settings{Retries: new(-1)}) },
		"no tasks":           func() (steer.Change, error) { return run.Cancel(ctx) },
		"none to retry":      func() (steer.Change, error) { return run.Retry(ctx) },
		"task 0":             func() (steer.Change, error) { return run.Drop(ctx, 1, 0) },
		"a stage":            func() (steer.Change, error) { return run.Stage("a").Cancel(ctx, 1) },
		"retry of a success": func() (steer.Change, error) { return run.Retry(ctx, 2) },
	} {
		if _, err := request(); !errors.Is(err, executor.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if change := check[steer.Change](t)(run.Drop(ctx, 2, 1, 1)); !slices.Equal(change.Tasks, []steer.Task{{Number: 1}}) {
		t.Errorf("got %+v", change)
	}
	if _, err := futures[0].Wait(ctx); !errors.Is(err, executor.ErrDropped) {
		t.Errorf("the dropped task ended with %v", err)
	}
	if err := ex.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := run.Pause(ctx); !errors.Is(err, steer.ErrNoCoordinator) {
		t.Errorf("after the end, got %v", err)
	}
	if _, err := check[*steer.Run](t)(steer.Of(ex)).Pause(ctx); !errors.Is(err, executor.ErrClosed) {
		t.Errorf("after Close, got %v", err)
	}

	again := check[executor.Executor](t)(executor.New(ctx, executor.Config{RunDir: dir}))
	defer again.Close()
	if r, err := check[[]*executor.Future](t)(again.Submit(ctx, tasks...))[0].Wait(ctx); !errors.Is(err, executor.ErrDropped) || r.Skipped {
		t.Errorf("in the next executor, the dropped task gave %+v", r)
	}
}

// Every future of a large Submit is cancelled, last first, while some of them run.
func TestManyFuturesAreCancelled(t *testing.T) {
	for _, dir := range []string{"", t.TempDir()} {
		ex := check[executor.Executor](t)(executor.New(t.Context(), executor.Config{RunDir: dir, Jobs: 2}))
		futures := check[[]*executor.Future](t)(ex.Submit(t.Context(), slices.Repeat([]executor.Task{executor.Command("sleep", "600")}, 5000)...))
		for _, f := range slices.Backward(futures) {
			f.Cancel()
		}
		for r, err := range executor.AsCompleted(t.Context(), futures) {
			if err != nil || !errors.Is(r.Err, executor.ErrCancelled) || r.Number != r.Index+1 {
				t.Fatalf("got %+v with error %v", r, err)
			}
		}
		if err := ex.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestAProgramThatHasHaltedRefusesRequests(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	ex := check[executor.Executor](t)(executor.New(ctx, executor.Config{RunDir: dir, FailFast: true, Jobs: 1}))
	defer ex.Close()
	futures := check[[]*executor.Future](t)(ex.Submit(ctx, executor.Command("false"), executor.Command("true")))
	<-futures[1].Done()
	if _, err := check[*steer.Run](t)(steer.Open(dir)).RetryFailed(ctx); !errors.Is(err, executor.ErrInvalid) || !strings.Contains(err.Error(), "--fail-fast") {
		t.Errorf("got %v", err)
	}
}
