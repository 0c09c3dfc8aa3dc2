package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// open returns a runner that is closed with the test.
func open(t *testing.T, cfg executor.Config, place Place) *Runner {
	t.Helper()
	place.Segment = record.TempSegment()
	if place.Stopped == nil {
		place.Stopped = func(int) error { return nil }
	}
	r, err := New(t.Context(), Controls{Config: cfg}, place)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		r.Close()
		place.Segment.Close()
	})
	return r
}

type ends chan record.End

func (e ends) End(_ record.Task, end record.End) { e <- end }

// runScript runs one task in a place that gives its entries to keep.
func runScript(ctx context.Context, t *testing.T, cfg executor.Config, script string, keep func(record.Entry) error) (end record.End, broken error) {
	t.Helper()
	r := open(t, cfg, Place{Slots: 1, Record: keep, Broke: func(err error) { broken = err }})
	end = runTask(ctx, t, r, record.Task{ID: 1, Args: []string{"sh", "-c", script}, Try: record.Try{Attempt: 1}})
	return end, broken
}

func TestNothingCountsUnlessItIsRecorded(t *testing.T) {
	full := errors.New("disk full")
	for _, startFails := range []bool{true, false} {
		file := filepath.Join(t.TempDir(), "ran")
		end, err := runScript(t.Context(), t, executor.Config{}, "touch '"+file+"'", func(e record.Entry) error {
			if startFails || e.End != nil {
				return full
			}
			return nil
		})
		if _, missing := os.Stat(file); !errors.Is(err, full) || end.State != record.Cancelled || (missing != nil) != startFails {
			t.Errorf("start fails: %v; got %s and error %v, and its file: %v", startFails, end.State, err, missing)
		}
	}
}

func TestCancellingCutsARetryDelay(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	end, err := runScript(ctx, t, executor.Config{Retries: 1, RetryDelay: time.Hour}, "exit 1", func(e record.Entry) error {
		if e.End != nil {
			cancel()
		}
		return nil
	})
	if err != nil || end.State != record.Cancelled || end.Try.Attempt != 1 {
		t.Errorf("got %+v and error %v", end, err)
	}
}

func TestAnInterruptedAttemptIsUndecided(t *testing.T) {
	ctx, interrupt := context.WithCancelCause(t.Context())
	defer interrupt(nil)
	end, err := runScript(ctx, t, executor.Config{Retries: 1}, "trap 'exit 0' TERM; echo ready; sleep 30 & wait", func(e record.Entry) error {
		if e.Output != nil {
			interrupt(ErrInterrupted)
		}
		return nil
	})
	if err != nil || end.State != record.Undecided || end.Next != nil {
		t.Errorf("got %+v and error %v", end, err)
	}
}

func TestSetUpFailures(t *testing.T) {
	for line, want := range map[string]string{
		"exit 4":        "exit status 4",
		"exit 0":        "ended the shell",
		"kill -KILL $$": "signal: killed",
		"echo 'open":    "unexpected EOF",
	} {
		if _, err := (&Runner{cfg: executor.Config{Setup: []string{line}}}).setUp(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", line, err, want)
		}
	}
}
