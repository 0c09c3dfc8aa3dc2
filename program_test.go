package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/executor"
)

var exists = executor.Define("exists", func(_ context.Context, name string) (bool, error) {
	_, err := os.Stat(name)
	return err == nil, err
})

// Scripts get a Go program by "jobfan go-program RUNDIR STEP...". A step is a way
// to end, or one Submit of a task that succeeds if a file exists: NAME for a
// command, and func:NAME for a function.
func init() {
	if len(os.Args) > 2 && os.Args[1] == "go-program" {
		if err := goProgram(os.Args[2], os.Args[3:]); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
}

func goProgram(dir string, steps []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGUSR1)
	defer stop()
	ex, err := executor.New(ctx, executor.Config{RunDir: dir})
	if err != nil {
		return err
	}
	defer ex.Close()
	for _, step := range steps {
		task := executor.Command("test", "-e", step)
		switch name, isFunc := strings.CutPrefix(step, "func:"); {
		case isFunc:
			task = exists.Task(name)
		case step == "KILL":
			return syscall.Kill(os.Getpid(), syscall.SIGKILL)
		case step == "PANIC":
			panic(step)
		case step == "SIGNAL":
			err := syscall.Kill(os.Getpid(), syscall.SIGUSR1)
			<-ctx.Done()
			return errors.Join(err, context.Cause(ctx))
		case step == "CANCEL":
			stop()
			return nil
		case step == "KILLER":
			task = executor.Command("sh", "-c", "kill -KILL $PPID")
		}
		futures, err := ex.Submit(ctx, task)
		if err != nil {
			return err
		}
		_ = executor.WaitAndEnsureSuccess(ctx, futures) // the scripts read the record
	}
	return nil
}
