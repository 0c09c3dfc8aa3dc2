package report_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/report"
	_ "github.com/jobfan/jobfan/local"
)

func ExampleLoad() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "run")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ex, err := executor.New(ctx, executor.Config{RunDir: dir, Retries: 1})
	if err != nil {
		log.Fatal(err)
	}
	futures, err := ex.Submit(ctx, executor.Command("sh", "-c", "true"), executor.Command("sh", "-c", "echo no disk >&2; exit 3"))
	if err != nil {
		log.Fatal(err)
	}
	for _, future := range futures {
		_, _ = future.Wait(ctx) // the report tells of failures
	}
	if err := ex.Close(); err != nil {
		log.Fatal(err)
	}

	r, err := report.Load(ctx, dir)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the run has", r.State)
	for _, task := range r.Stages[0].Tasks {
		for _, a := range task.Attempts {
			fmt.Printf("task %d %s: %d %q\n", task.Number, a.State, a.ExitCode, a.Detail)
		}
	}
	// Output:
	// the run has failed
	// task 1 succeeded: 0 ""
	// task 2 failed: 3 "no disk\n"
	// task 2 failed: 3 "no disk\n"
}
