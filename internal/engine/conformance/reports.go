package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report"
	"github.com/jobfan/jobfan/timing"
)

var reportPromises = []promise{{"what functions report reaches the record", functionsReport}}

type trial struct {
	Depth int `json:"depth"`
}

type score struct {
	Loss float64 `json:"loss"`
}

var (
	fit = executor.Define("conformance.fit", func(ctx context.Context, in trial) (score, error) {
		defer timing.Begin(ctx, "epoch").Stop()
		return score{-float64(in.Depth) / 2}, executor.Metric(ctx, "steps", 10*in.Depth)
	})
	tag = executor.Define("conformance.tag", func(ctx context.Context, text string) (bool, error) {
		return true, executor.Metric(ctx, "tag", text)
	})
)

func functionsReport(t *testing.T, cfg executor.Config) {
	calls := 20
	if jobPerTask(cfg) {
		calls = 1
	}
	cfg.RunDir = t.TempDir()
	tasks, want := []executor.Task{tag.Task("a")}, "stage,task,input,depth,state,tag,steps,loss\nconformance.tag,1,a,,succeeded,a,,\n"
	for depth := 1; depth <= calls; depth++ {
		tasks = append(tasks, fit.Task(trial{depth}))
		want += fmt.Sprintf("conformance.fit,%d,,%d,succeeded,,%d,%v\n", depth+1, depth, 10*depth, -float64(depth)/2)
	}
	ex := open(t, cfg)
	wait(t, submit(t.Context(), t, ex, tasks...)...)
	shut(t, ex)

	recorded, err := record.Open(cfg.RunDir)
	if err != nil {
		t.Fatal(err)
	}
	results, err := report.ReadResults(recorded, "")
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	if err := results.WriteCSV(&got); err != nil || got.String() != want {
		t.Errorf("the results are\n%s%v\nwant\n%s", &got, err, want)
	}
	status, err := recorded.Status()
	if err != nil {
		t.Fatal(err)
	}
	r, err := report.Read(recorded, status)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(r.Timers, func(timer report.Timer) bool { return timer.Name == "epoch" && timer.Count == int64(calls) }) {
		t.Errorf("want %d stops of epoch among %v", calls, r.Timers)
	}
	var rows []string
	for _, s := range r.Stages {
		rows = append(rows, fmt.Sprint(s.Name, " ", s.Counts.Succeeded, " ", s.Suggested != ""))
	}
	if want := []string{"conformance.tag 1 true", fmt.Sprint("conformance.fit ", calls, " true")}; !slices.Equal(rows, want) {
		t.Errorf("the functions, their calls and whether they have advice are %q, want %q", rows, want)
	}
}
