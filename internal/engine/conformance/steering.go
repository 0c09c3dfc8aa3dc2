package conformance

import (
	"errors"
	"slices"
	"testing"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/steer"
)

// steerPromises are about single tasks, and changes to a run that goes on.
var steerPromises = []promise{
	{"a future cancels its own task, running or waiting", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		cfg.Jobs = 1
		futures := submit(t.Context(), t, open(t, cfg), room.sleeper("first"), room.sleeper("second"), room.sh("echo third"))
		room.await("first")
		for _, i := range []int{1, 0} {
			if !futures[i].Cancel() {
				t.Errorf("future %d says that it cannot be cancelled", i)
			}
			wantCancelled(t, executor.ErrCancelled, wait(t, futures[i])...)
		}
		wantSuccess(t, wait(t, futures[2])[0], "third\n")
		if futures[2].Cancel() {
			t.Error("a future that has its result says that it was cancelled")
		}
		room.wantNo("second", "finished")
	}},
	{"a dropped task ends alone, and says that it was dropped", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		ex := open(t, cfg)
		futures := submit(t.Context(), t, ex, room.sleeper("first"), room.sh("await go; echo second"))
		room.await("first")
		if _, err := steering(t, ex).Drop(t.Context(), 3); !errors.Is(err, executor.ErrInvalid) {
			t.Errorf("dropping a task that does not exist gave %v", err)
		}
		if change, err := steering(t, ex).Drop(t.Context(), 1); err != nil || !slices.Equal(change.Tasks, []steer.Task{{Number: 1}}) {
			t.Fatalf("got %+v with error %v", change, err)
		}
		wantCancelled(t, executor.ErrDropped, wait(t, futures[0])...)
		room.touch("go")
		wantSuccess(t, wait(t, futures[1])[0], "second\n")
	}},
	{"a pause lets running tasks end, and settings reach those that wait", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		cfg.Jobs = 1
		ex := open(t, cfg)
		run := steering(t, ex)
		futures := submit(t.Context(), t, ex, room.sh("touch first; await go; echo first"),
			room.sh(`test -e unpaused && test "$JOBFAN_ATTEMPT" = 2 && echo "$OMP_NUM_THREADS"`))
		room.await("first")
		must(t)(run.Pause(t.Context()))
		room.touch("go")
		wantSuccess(t, wait(t, futures[0])[0], "first\n")
		must(t)(run.Set(t.Context(), steer.Settings{Retries: new(1), Resources: map[string]string{"cpus-per-task": "1"}}))
		room.touch("unpaused")
		must(t)(run.Unpause(t.Context()))
		wantSuccess(t, wait(t, futures[1])[0], "1\n")
	}},
	{"a higher limit starts more tasks", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		cfg.Jobs = 1
		ex := open(t, cfg)
		// A packed job keeps its size, so the first task must end for a larger one to come.
		futures := submit(t.Context(), t, ex, room.sh("touch first; await go"), room.sh("touch a; await b"), room.sh("touch b; await a"))
		room.await("first")
		_, err := steering(t, ex).Set(t.Context(), steer.Settings{Jobs: new(2)})
		if oneAtATime(cfg) != errors.Is(err, executor.ErrInvalid) {
			t.Fatalf("got the error %v", err)
		}
		if room.touch("go"); err == nil {
			for _, r := range wait(t, futures...) {
				wantSuccess(t, r, "")
			}
		}
	}},
	{"a retry keeps the task's number, and leaves the first result as it was", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		ex := open(t, cfg)
		first := submit(t.Context(), t, ex, room.sh("true"), room.sh(`test -e mended && echo "$JOBFAN_TASK $JOBFAN_ATTEMPT"`))
		wait(t, first...)
		room.touch("mended")
		change, err := steering(t, ex).RetryFailed(t.Context())
		if cfg.RunDir == "" && cfg.Strategy != "slurm" {
			if !errors.Is(err, executor.ErrInvalid) {
				t.Errorf("with no record, got the error %v", err)
			}
			return
		}
		if err != nil || len(change.Futures) != 1 {
			t.Fatalf("got %+v with error %v", change, err)
		}
		wantSuccess(t, wait(t, change.Futures...)[0], "2 2\n")
		_ = wantFailure(t, wait(t, first[1])[0].Err, executor.CauseExit)
	}},
}

func steering(t *testing.T, ex executor.Executor) *steer.Run {
	t.Helper()
	run, err := steer.Of(ex)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// must ends the test unless a request was applied.
func must(t *testing.T) func(steer.Change, error) {
	return func(_ steer.Change, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
}
