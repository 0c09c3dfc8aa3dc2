package preempt_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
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

func TestFileGivesItsDeadlineToEverySubscriber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, deadline := filepath.Join(t.TempDir(), "notice"), time.Now().Add(time.Hour)
		ctx, stop, err := preempt.NotifyContext(t.Context(), "file:"+path)
		if err != nil {
			t.Fatal(err)
		}
		causes := make(chan error, 2)
		context.AfterFunc(ctx, func() { causes <- context.Cause(ctx) })
		if time.Sleep(time.Minute); ctx.Err() != nil {
			t.Fatal("a notice came with no file")
		}
		if err := os.WriteFile(path, []byte(deadline.Format(time.RFC3339)+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		<-ctx.Done()
		stop()
		context.AfterFunc(ctx, func() { causes <- context.Cause(ctx) })
		for range 2 {
			if notice, ok := errors.AsType[*preempt.Notice](<-causes); !ok || !notice.Deadline.Equal(deadline) {
				t.Errorf("got %v, want a notice until %v", notice, deadline)
			}
		}
	})
}

var errBroken = errors.New("broken")

func init() {
	preempt.Register("site", func(ctx context.Context, arg string) (preempt.Notice, error) {
		if arg == "broken" {
			return preempt.Notice{}, errBroken
		}
		<-ctx.Done()
		return preempt.Notice{}, nil // careless, and still no notice
	})
}

func TestOnlyANoticeIsANotice(t *testing.T) {
	for source, want := range map[string]error{
		"sigterm": context.Canceled, "file:/no/such/file": context.Canceled, "site": context.Canceled, "site:broken": errBroken,
	} {
		ctx, stop, err := preempt.NotifyContext(t.Context(), source)
		if err != nil {
			t.Fatal(err)
		}
		if errors.Is(want, context.Canceled) {
			stop()
		}
		if <-ctx.Done(); !errors.Is(context.Cause(ctx), want) {
			t.Errorf("%s ended with %v, want %v", source, context.Cause(ctx), want)
		}
		stop()
	}
}

func TestUnknownSourceListsTheKnownOnes(t *testing.T) {
	for source, want := range map[string]string{"cloud": "file, site, and signals", "sigkill": "file, site", "file": "needs a path"} {
		if _, _, err := preempt.NotifyContext(t.Context(), source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}
