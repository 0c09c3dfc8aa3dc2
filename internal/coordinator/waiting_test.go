package coordinator_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/steer"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner"
	_ "github.com/jobfan/jobfan/local"
)

var sleeper = executor.Command("sleep", "1000")

func listOf(tasks ...executor.Task) coordinator.Tasks {
	return func(yield func(executor.Task, error) bool) {
		for _, t := range tasks {
			if !yield(t, nil) {
				return
			}
		}
	}
}

// silent is an input that gives nothing until ctx ends.
func silent(ctx context.Context) coordinator.Tasks {
	return func(func(executor.Task, error) bool) { <-ctx.Done() }
}

// during runs work until the message has come.
func during(t *testing.T, want string, work func(ctx context.Context)) {
	ctx, await := coordinator.Overhear(t)
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() { work(ctx) })
	await(want)
	cancel()
	wg.Wait()
}

func TestWhatAnExecutorWaitsFor(t *testing.T) {
	submit := func(tasks ...executor.Task) func(context.Context, executor.Executor) {
		return func(ctx context.Context, ex executor.Executor) { _, _ = ex.Submit(ctx, tasks...) }
	}
	large := sleeper
	large.Resources = map[string]string{"mem": resource.FormatMemory(runner.RoomHere().Memory)}
	for _, c := range []struct {
		want string
		cfg  executor.Config
		use  func(context.Context, executor.Executor)
	}{
		{"Waiting for 2 running tasks (task 2 for ", executor.Config{Jobs: 2}, submit(executor.Command("true"), sleeper, sleeper, sleeper)},
		{"Waiting for 1 running task (task 1 for ", executor.Config{RunDir: t.TempDir()}, submit(sleeper)},
		{"Waiting for the delay before a retry of task 1.", executor.Config{Retries: 1, RetryDelay: time.Hour}, submit(executor.Command("false"))},
		{"Waiting for the delay between starts.", executor.Config{Delay: time.Hour}, submit(executor.Command("true"), sleeper)},
		{"room in memory for task 2.", executor.Config{}, submit(large, large)},
		{"Waiting for the set-up lines to end.", executor.Config{Setup: []string{"sleep 1000"}}, nil},
		{"Waiting for the end of the pause.", executor.Config{}, func(ctx context.Context, ex executor.Executor) {
			run, _ := steer.Of(ex)
			_, _ = run.Pause(ctx)
			submit(sleeper)(ctx, ex)
		}},
		{"Waiting for more input, or its end.", executor.Config{}, func(ctx context.Context, ex executor.Executor) {
			for range ex.Stream(ctx, silent(ctx)) {
			}
		}},
		{"Waiting for the loop over the results", executor.Config{}, func(ctx context.Context, ex executor.Executor) {
			for range ex.Stream(ctx, listOf(slices.Repeat([]executor.Task{executor.Command("true")}, 3)...)) {
				<-ctx.Done()
			}
		}},
	} {
		t.Run(c.want, func(t *testing.T) {
			during(t, c.want, func(ctx context.Context) {
				if ex, err := executor.New(ctx, c.cfg); err == nil {
					defer ex.Close()
					c.use(ctx, ex)
					<-ctx.Done()
				}
			})
		})
	}
}

type deafWatcher struct{}

func (deafWatcher) Result(executor.Result) error { return nil }
func (deafWatcher) Flush() error                 { return nil }
func (deafWatcher) Ended(coordinator.Outcome)    {}

func stageOf(name string, list func() (coordinator.Tasks, error)) coordinator.Stage {
	return coordinator.Stage{
		Name: name, List: list, Command: &record.Command{},
		Watch: func(context.Context, record.View, func(error)) coordinator.Watcher { return deafWatcher{} },
	}
}

func sleepers() (coordinator.Tasks, error) { return listOf(sleeper), nil }

func lead(ctx context.Context, spec coordinator.Spec) {
	if c, err := coordinator.Open(ctx, spec); err == nil {
		_ = c.Run(ctx)
		_ = c.Close()
	}
}

func newRun(t *testing.T) *record.Run {
	run, err := record.Create(filepath.Join(t.TempDir(), "run"), "")
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestWhatACoordinatorWaitsFor(t *testing.T) {
	plain := func(t *testing.T) coordinator.Spec {
		return coordinator.Spec{Run: newRun(t), Command: &record.Command{}, Stages: []coordinator.Stage{stageOf("", sleepers)}}
	}
	t.Run("stages", func(t *testing.T) {
		during(t, ") in the stage slow, and for the list of inputs in the stage glob.", func(ctx context.Context) {
			lead(ctx, coordinator.Spec{Target: coordinator.Target{Root: record.Root(t.TempDir())}, Pipeline: []byte("stages"), Stages: []coordinator.Stage{
				stageOf("slow", sleepers),
				stageOf("glob", func() (coordinator.Tasks, error) { <-ctx.Done(); return listOf(), nil }),
			}})
		})
	})
	t.Run("a reader", func(t *testing.T) {
		spec := plain(t)
		spec.Printing = func() bool { return true }
		during(t, "Waiting for the reader of the output", func(ctx context.Context) { lead(ctx, spec) })
	})
	t.Run("the input of a run to detach", func(t *testing.T) {
		spec := plain(t)
		during(t, "Waiting for the end of the input", func(ctx context.Context) {
			spec.Stages[0].List = func() (coordinator.Tasks, error) { return silent(t.Context()), nil }
			if c, err := coordinator.Open(ctx, spec); err == nil {
				_, _ = c.Detach(ctx)
				_ = c.Close()
			}
		})
	})
	t.Run("a predecessor", func(t *testing.T) {
		spec := plain(t)
		ledFromElsewhere(t, spec.Run)
		during(t, "Waiting for a heartbeat of the run's last coordinator, process 7 on another.invalid", func(ctx context.Context) { lead(ctx, spec) })
	})
	t.Run("an onlooker", func(t *testing.T) {
		spec := plain(t)
		during(t, ": task 1 running.", func(ctx context.Context) {
			defer coordinator.Onlooker{Run: spec.Run}.Watch(ctx)()
			lead(ctx, spec)
		})
	})
	t.Run("a request", func(t *testing.T) {
		run := newRun(t)
		ledFromElsewhere(t, run)
		during(t, "process 7 on another.invalid, which has shown no heartbeat for", func(ctx context.Context) {
			_, _ = coordinator.Send(ctx, run, record.Request{Verb: record.Pause}, false)
		})
	})
}

func ledFromElsewhere(t *testing.T, run *record.Run) {
	const beat = `{"process":{"host":"another.invalid","pid":7},"steerable":true,"at":1}` + "\n"
	if err := os.WriteFile(filepath.Join(run.Path, "coordinator.1"), []byte(beat), 0o600); err != nil {
		t.Fatal(err)
	}
}
