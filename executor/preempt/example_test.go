package preempt_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/executor/preempt"
)

func ExampleNotifyContext() {
	ctx, stop, err := preempt.NotifyContext(context.Background(), "USR1")
	if err != nil {
		log.Fatal(err)
	}
	defer stop()

	_ = syscall.Kill(os.Getpid(), syscall.SIGUSR1) // as jobfan does, with --checkpoint-signal USR1
	<-ctx.Done()
	if notice, ok := errors.AsType[*preempt.Notice](context.Cause(ctx)); ok {
		fmt.Println("saving after a", notice)
	}
	// Output: saving after a preemption notice from USR1
}

func ExampleNotifyContext_file() {
	dir, err := os.MkdirTemp("", "preempt")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "notice")
	if err := os.WriteFile(path, []byte("2030-01-02T15:04:05Z"), 0o600); err != nil { // as a site's agent would
		log.Fatal(err)
	}

	ctx, stop, err := preempt.NotifyContext(context.Background(), "file:"+path)
	if err != nil {
		log.Fatal(err)
	}
	defer stop()
	<-ctx.Done()
	if notice, ok := errors.AsType[*preempt.Notice](context.Cause(ctx)); ok {
		fmt.Println("save by", notice.Deadline.Format(time.TimeOnly))
	}
	// Output: save by 15:04:05
}

// A source for machines that are lent for a fixed time.
func ExampleRegister() {
	preempt.Register("lease", func(ctx context.Context, arg string) (preempt.Notice, error) {
		length, err := time.ParseDuration(arg)
		if err != nil {
			return preempt.Notice{}, err
		}
		end := time.Now().Add(length)
		select {
		case <-time.After(length / 2):
			return preempt.Notice{Deadline: end}, nil
		case <-ctx.Done():
			return preempt.Notice{}, ctx.Err()
		}
	})

	ctx, stop, err := preempt.NotifyContext(context.Background(), "lease:10ms")
	if err != nil {
		log.Fatal(err)
	}
	defer stop()
	<-ctx.Done()
	if notice, ok := errors.AsType[*preempt.Notice](context.Cause(ctx)); ok {
		fmt.Println("a notice from", notice.Source)
	}
	// Output: a notice from lease:10ms
}
