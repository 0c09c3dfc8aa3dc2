package preempt_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/preempt"
)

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
	for source, want := range map[string]string{
		"cloud": "file, site, and signals", "sigkill": "file, site", "file": "needs a path", "": "--checkpoint-signal",
	} {
		if _, _, err := preempt.NotifyContext(t.Context(), source); !errors.Is(err, executor.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestRegisterRefusesWhatCouldNotBeNamed(t *testing.T) {
	for _, kind := range []string{"", "a:b", "file", "sigterm"} {
		t.Run(kind, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("it was registered")
				}
			}()
			preempt.Register(kind, func(context.Context, string) (preempt.Notice, error) { return preempt.Notice{}, nil })
		})
	}
}
