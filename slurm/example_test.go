package slurm_test

import (
	"context"
	"fmt"
	"os"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/slurm"
)

// Two jobs share out the tasks. Run again, the program skips those that succeeded.
func Example() {
	executor.Main() // in a job, the program serves tasks and exits here
	ctx := context.Background()
	ex, err := slurm.New(ctx, executor.Config{
		Resources: map[string]string{"mem": "1G", "time": "10:00"},
		Pack:      2,
		RunDir:    "checksums.run", // on a file system that the nodes share
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer ex.Close()

	var tasks []executor.Task
	for _, file := range []string{"a.csv", "b.csv", "c.csv"} {
		tasks = append(tasks, executor.Command("sha256sum", file))
	}
	futures, err := ex.Submit(ctx, tasks...)
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, future := range futures {
		result, err := future.Wait(ctx)
		if err == nil {
			_, err = result.Stdout.WriteTo(os.Stdout)
		}
		if err != nil {
			fmt.Println(err) // a failure names its cause and its job
		}
	}
}
