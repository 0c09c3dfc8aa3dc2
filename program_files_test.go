package main

import (
	"context"
	"log"
	"os"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/pipeline"
)

// Scripts get a Go program that runs a pipeline file by "jobfan go-pipeline FILE NAME",
// and one that copies each file to the next by "jobfan go-copies RUNDIR FILE...".
func init() {
	if len(os.Args) < 4 {
		return
	}
	var err error
	switch os.Args[1] {
	case "go-pipeline":
		defaults := executor.Config{Retries: 1, Setup: []string{"export WORD=kept"}}
		err = pipeline.Run(context.Background(), os.Args[2], pipeline.Options{Name: os.Args[3], Defaults: defaults})
	case "go-copies":
		err = goCopies(os.Args[2], os.Args[3:])
	default:
		return
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func goCopies(dir string, files []string) error {
	ctx := context.Background()
	ex, err := executor.New(ctx, executor.Config{RunDir: dir})
	if err != nil {
		return err
	}
	defer ex.Close()
	var tasks []executor.Task
	for i, to := range files[1:] {
		tasks = append(tasks, executor.Task{Args: []string{"cp", files[i], to}, Reads: []string{files[i]}, Writes: []string{to}})
	}
	futures, err := ex.Submit(ctx, tasks...)
	if err != nil {
		return err
	}
	return executor.WaitAndEnsureSuccess(ctx, futures)
}
