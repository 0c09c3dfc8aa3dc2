package executor_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/jobfan/jobfan/executor"
	_ "github.com/jobfan/jobfan/local"
)

func Example() {
	ctx := context.Background()
	ex, err := executor.New(ctx, executor.Config{})
	if err != nil {
		panic(err)
	}
	defer ex.Close()

	futures, err := ex.Submit(ctx, executor.Command("echo", "one"), executor.Command("echo", "two"))
	if err != nil {
		panic(err)
	}
	for _, future := range futures {
		result, err := future.Wait(ctx)
		if err != nil {
			panic(err)
		}
		if _, err := result.Stdout.WriteTo(os.Stdout); err != nil {
			panic(err)
		}
	}
	// Output:
	// one
	// two
}

func ExampleWaitAndEnsureSuccess() {
	ctx := context.Background()
	ex, err := executor.New(ctx, executor.Config{Jobs: 2})
	if err != nil {
		panic(err)
	}
	defer ex.Close() // stops the sleep

	futures, err := ex.Submit(ctx, executor.Command("sleep", "30"), executor.Command("sh", "-c", "echo no input >&2; exit 7"))
	if err != nil {
		panic(err)
	}
	err = executor.WaitAndEnsureSuccess(ctx, futures)
	if failure, ok := errors.AsType[*executor.TaskError](err); ok {
		fmt.Println(failure.Cause, failure.ExitCode, failure.Detail)
	}
	// Output: exit 7 no input
}

// Stream takes tasks as they come, and suits more of them than fit in memory.
func ExampleExecutor_stream() {
	ctx := context.Background()
	ex, err := executor.New(ctx, executor.Config{Strategy: "sequential"})
	if err != nil {
		panic(err)
	}
	defer ex.Close()

	tasks := func(yield func(executor.Task, error) bool) {
		for _, n := range []string{"1", "5"} {
			if !yield(executor.Command("test", n, "-lt", "3"), nil) {
				return
			}
		}
	}
	for result, err := range ex.Stream(ctx, tasks) {
		if err != nil {
			panic(err)
		}
		fmt.Println(result.Index, result.Err)
	}
	// Output:
	// 0 <nil>
	// 1 test 5 -lt 3: exit status 1
}

func ExampleConfig_RegisterFlags() {
	cfg := executor.Config{Retries: 1}
	flags := flag.NewFlagSet("align", flag.ContinueOnError)
	cfg.RegisterFlags(flags)
	if err := flags.Parse([]string{"--distribution-strategy=slurm", "--job-resources", `{"mem": "4G"}`}); err != nil {
		panic(err)
	}
	fmt.Println(cfg.Strategy, cfg.Resources, cfg.Retries)
	// Output: slurm map[mem:4G] 1
}
