package pipeline_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/pipeline"
	_ "github.com/jobfan/jobfan/local"
)

func Example() {
	runs, err := os.MkdirTemp("", "runs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(runs)

	ctx := context.Background()
	opts := pipeline.Options{Dir: runs, OnResult: func(_ string, r executor.Result) { _, _ = r.Stdout.WriteTo(os.Stdout) }}
	if err := pipeline.Run(ctx, "testdata/greet.yaml", opts); err != nil {
		panic(err)
	}

	opts.Params = map[string]string{"greeting": "Welcome"}
	stale, err := pipeline.Explain(ctx, "testdata/greet.yaml", opts)
	if err != nil {
		panic(err)
	}
	for _, s := range stale {
		fmt.Println(s.Stage, s.Task.Args)
	}
	// Output:
	// Hello, Ada!
	// greet [echo Welcome, Ada!]
}
