package steer_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/steer"
	_ "github.com/jobfan/jobfan/local"
)

func ExampleOf() {
	ctx := context.Background()
	ex, err := executor.New(ctx, executor.Config{Jobs: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer ex.Close()
	futures, err := ex.Submit(ctx, executor.Command("sleep", "600"), executor.Command("echo", "done"))
	if err != nil {
		log.Fatal(err)
	}

	run, err := steer.Of(ex)
	if err != nil {
		log.Fatal(err)
	}
	change, err := run.Cancel(ctx, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(change.Text)
	if result, err := futures[1].Wait(ctx); err == nil {
		_, _ = result.Stdout.WriteTo(os.Stdout)
	}
	// Output:
	// cancelled task 1
	// done
}
