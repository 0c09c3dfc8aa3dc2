package local_test

import (
	"context"
	"fmt"
	"os"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/local"
)

// With a RunDir, a task that has succeeded is not run again.
func Example() {
	dir, err := os.MkdirTemp("", "run")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	ctx := context.Background()
	for range 2 {
		ex, err := local.New(ctx, executor.Config{RunDir: dir})
		if err != nil {
			panic(err)
		}
		futures, err := ex.Submit(ctx, executor.Command("echo", "hello"))
		if err != nil {
			panic(err)
		}
		result, err := futures[0].Wait(ctx)
		fmt.Println("skipped:", result.Skipped, "error:", err)
		if err := ex.Close(); err != nil {
			panic(err)
		}
	}
	// Output:
	// skipped: false error: <nil>
	// skipped: true error: <nil>
}
