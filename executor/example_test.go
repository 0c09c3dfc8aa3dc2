package executor_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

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

// Each start of a program runs only what its changes call for.
func ExampleTask_files() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	words, sorted := filepath.Join(dir, "words"), filepath.Join(dir, "sorted")

	start := func(script string) {
		ctx := context.Background()
		ex, err := executor.New(ctx, executor.Config{RunDir: filepath.Join(dir, "run")})
		if err != nil {
			panic(err)
		}
		defer ex.Close()

		first := executor.Command("sh", "-c", script+` > "$0"`, words)
		first.Writes = []string{words}
		second := executor.Command("sort", "-o", sorted, words)
		second.Reads, second.Writes = []string{words}, []string{sorted}
		futures, err := ex.Submit(ctx, first, second)
		if err != nil {
			panic(err)
		}
		result, err := futures[1].Wait(ctx)
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s: sorted anew: %t\n", script, !result.Skipped)
	}
	start("echo pear")
	start("echo pear")
	start("echo plum")
	start("echo 'plum'")
	// Output:
	// echo pear: sorted anew: true
	// echo pear: sorted anew: false
	// echo plum: sorted anew: true
	// echo 'plum': sorted anew: false
}

func ExampleTask_after() {
	ctx := context.Background()
	ex, err := executor.New(ctx, executor.Config{})
	if err != nil {
		panic(err)
	}
	defer ex.Close()

	checks, err := ex.Submit(ctx, executor.Command("true"), executor.Command("false"))
	if err != nil {
		panic(err)
	}
	publish := executor.Command("echo", "published")
	publish.After = checks
	futures, err := ex.Submit(ctx, publish)
	if err != nil {
		panic(err)
	}
	_, err = futures[0].Wait(ctx)
	fmt.Println(err)
	// Output:
	// cancelled: it depends on task 2, which did not succeed: false: exit status 1
}
