package local_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report"
	"github.com/jobfan/jobfan/local"
	"github.com/jobfan/jobfan/timing"
)

var (
	timedByName = executor.Define("timedByName", func(context.Context, int) (time.Duration, error) {
		timing.Start("step")
		return timing.Stop("step")
	})
	// reporting hands its context to the test, and returns when that says so.
	reporting = executor.Define("reporting", func(ctx context.Context, _ int) (bool, error) {
		reportingContext <- ctx
		return <-reportingEnds, nil
	})
	reportingContext, reportingEnds = make(chan context.Context), make(chan bool)
)

func openRecorded(t *testing.T) (executor.Executor, *record.Run) {
	dir := t.TempDir()
	ex, err := local.New(t.Context(), executor.Config{RunDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ex.Close() })
	run, err := record.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return ex, run
}

func TestTimersWithNoContextReachTheReport(t *testing.T) {
	ex, run := openRecorded(t)
	if _, err := timedByName.Map(t.Context(), ex, make([]int, 20)); err != nil {
		t.Fatal(err)
	}
	if err := ex.Close(); err != nil {
		t.Fatal(err)
	}
	status, err := run.Status()
	if err != nil {
		t.Fatal(err)
	}
	r, err := report.Read(run, status)
	if err != nil {
		t.Fatal(err)
	}
	if len(r.Timers) != 2 || !slices.ContainsFunc(r.Timers, func(timer report.Timer) bool { return timer.Name == "step" && timer.Count == 20 }) {
		t.Errorf("want the stage and 20 stops of step, got %v", r.Timers)
	}
}

func TestMetricsOfARunningFunction(t *testing.T) {
	ex, run := openRecorded(t)
	futures, err := ex.Submit(t.Context(), reporting.Task(7))
	if err != nil {
		t.Fatal(err)
	}
	ctx := <-reportingContext
	err = errors.Join(executor.Metric(ctx, "a", 1), executor.Metric(ctx, "a", float32(0.1)), executor.Metric(ctx, "b", math.Inf(-1)),
		executor.Metric(ctx, "c", time.Microsecond), executor.Metric(ctx, "d", true))
	if err != nil {
		t.Error(err)
	}
	if err := executor.Metric(ctx, "a=b", 1); !errors.Is(err, executor.ErrInvalid) {
		t.Errorf("a bad name gave %v", err)
	}
	if executor.Metric(t.Context(), "a", 2) == nil {
		t.Error("a metric with another context was lost without a word")
	}
	var got strings.Builder
	results, err := report.ReadResults(run, "")
	if err == nil {
		err = results.WriteJSON(&got)
	}
	const want = `{"stage":"reporting","task":1,"inputs":{"input":7},"state":"running","metrics":{"a":0.1,"b":"-Inf","c":1000,"d":"true"}}` + "\n"
	if err != nil || got.String() != want {
		t.Errorf("got %s and %v, want %s", &got, err, want)
	}
	reportingEnds <- true
	if _, err := futures[0].Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	if executor.Metric(ctx, "a", 3) == nil {
		t.Error("a metric after the function's end was lost without a word")
	}
}
