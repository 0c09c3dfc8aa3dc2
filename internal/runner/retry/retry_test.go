package retry

import (
	"reflect"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
)

func TestNext(t *testing.T) {
	type (
		config = executor.Config
		try    = record.Try
		set    = resource.Set
	)
	first := record.Attempt{Try: try{Attempt: 1}}
	after := func(used try) record.Attempt { return record.Attempt{Try: used} }
	asked := set{"mem": "1G", "time": "10"}
	for _, c := range []struct {
		name    string
		cfg     config
		attempt record.Attempt
		cause   executor.Cause
		job     *Job
		want    *try
	}{
		{"no retries by default", config{}, first, executor.CauseExit, nil, nil},
		{"a retry", config{Retries: 1}, first, executor.CauseTimeout, nil, &try{Attempt: 2, Retries: 1}},
		{"the last retry", config{Retries: 1}, after(try{Attempt: 2, Retries: 1}), executor.CauseExit, nil, nil},
		{"preemption uses no retry", config{}, first, executor.CausePreempted, &Job{}, &try{Attempt: 2, Requeues: 1}},
		{"the third requeue", config{}, after(try{Attempt: 3, Requeues: 2}), executor.CauseNodeFailure, &Job{}, &try{Attempt: 4, Requeues: 3}},
		{"no fourth", config{Retries: 9}, after(try{Attempt: 4, Requeues: 3}), executor.CauseNodeFailure, &Job{}, nil},
		{"no requeues", config{MaxRequeues: -1}, first, executor.CausePreempted, &Job{}, nil},
		{"a suspect runs alone", config{}, record.Attempt{Try: first.Try, Shared: true}, executor.CauseOutOfMemory, &Job{}, &try{Attempt: 2, Alone: true}},
		{"so does one that was lost", config{}, record.Attempt{Try: first.Try, Shared: true}, executor.CauseLost, &Job{}, &try{Attempt: 2, Alone: true}},
		{"a late task gets a whole job", config{}, record.Attempt{Try: first.Try, Late: true}, executor.CauseTimeLimit, &Job{}, &try{Attempt: 2}},
		{"nothing grows locally", config{Retries: 1}, first, executor.CauseOutOfMemory, nil, &try{Attempt: 2, Retries: 1}},
		{"twice the memory", config{Retries: 1}, first, executor.CauseOutOfMemory, &Job{Resources: asked}, &try{Attempt: 2, Retries: 1, Grown: set{"mem": "2G"}}},
		{"up to the limit", config{Retries: 1}, first, executor.CauseOutOfMemory, &Job{Resources: asked, MaxMemory: 1500 << 20}, &try{Attempt: 2, Retries: 1, Grown: set{"mem": "1500M"}}},
		{"and not at the limit", config{Retries: 1}, first, executor.CauseOutOfMemory, &Job{Resources: asked, MaxMemory: 1 << 30}, nil},
		{
			"twice the time, and what had grown stays", config{Retries: 2}, after(try{Attempt: 2, Retries: 1, Grown: set{"mem": "1G"}}),
			executor.CauseTimeLimit, &Job{Resources: asked}, &try{Attempt: 3, Retries: 2, Grown: set{"mem": "1G", "time": resource.FormatTime(20 * time.Minute)}},
		},
	} {
		got, _ := Next(c.cfg, record.End{Attempt: c.attempt, State: record.Failed, Cause: c.cause}, c.job)
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
	for _, state := range []record.State{record.Succeeded, record.Cancelled, record.Undecided} {
		if got, _ := Next(config{Retries: 1}, record.End{State: state}, nil); got != nil {
			t.Errorf("an attempt that is %s is followed by %+v", state, got)
		}
	}
}

func TestTheDelayDoublesUpToALimit(t *testing.T) {
	for used, want := range map[int]time.Duration{0: time.Second, 1: 2 * time.Second, 3: 8 * time.Second, 99: longestBackOff} {
		end := record.End{Attempt: record.Attempt{Try: record.Try{Retries: used}}, State: record.Failed, Cause: executor.CauseExit}
		if _, got := Next(executor.Config{Retries: 100, RetryDelay: time.Second}, end, nil); got != want {
			t.Errorf("after %d retries the delay is %v, want %v", used, got, want)
		}
	}
}

func TestResourcesTakesTheGreater(t *testing.T) {
	got := resource.Raise(resource.Set{"mem": "8G", "time": "10"}, map[string]string{"mem": "2G", "time": "20"})
	if got.String() != "mem=8G,time=20" {
		t.Errorf("got %v", got)
	}
}
