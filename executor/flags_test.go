package executor_test

import (
	"flag"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
)

func flagsOf(cfg *executor.Config) *flag.FlagSet {
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	cfg.RegisterFlags(fs)
	return fs
}

func TestFlags(t *testing.T) {
	for line, want := range map[string]executor.Config{
		"":                     {},
		"-s slurm -j 010":      {Strategy: "slurm", Jobs: 10},
		"--setup a --setup b":  {Setup: []string{"a", "b"}},
		"--retries 0 --pack 3": {Pack: 3},
		"--distribution_strategy=sequential --processes=2":     {Strategy: "sequential", Jobs: 2},
		"--jobs 0 --grace 0 --max-requeues 0":                  {Jobs: -1, Grace: -1, MaxRequeues: -1},
		"--timeout 90 --delay 0.5 --retry-delay 1m":            {Timeout: 90 * time.Second, Delay: time.Second / 2, RetryDelay: time.Minute},
		"--fail-fast --max-failures 2 --use-allocation":        {FailFast: true, MaxFailures: 2, UseAllocation: true},
		"--job-resources mem=1G,time=5 --job_resources mem=2G": {Resources: map[string]string{"mem": "2G", "time": "5"}},
	} {
		var got executor.Config
		if err := flagsOf(&got).Parse(strings.Fields(line)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v and error %v, want %+v", line, got, err, want)
		}
	}
}

func TestBadFlags(t *testing.T) {
	for line, want := range map[string]string{
		"--jobs -1":             "whole number",
		"--retries 99999999999": "whole number",
		"--timeout soon":        "want a time",
		"--job-resources {":     "job-resources",
	} {
		if err := flagsOf(new(executor.Config)).Parse(strings.Fields(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", line, err, want)
		}
	}
}

func TestPresentValuesAreTheDefaults(t *testing.T) {
	defaults := map[string]string{"mem": "1G"}
	cfg := executor.Config{Strategy: "slurm", Jobs: -1, Timeout: time.Minute, Resources: defaults}
	fs := flagsOf(&cfg)
	for name, want := range map[string]string{"s": "slurm", "jobs": "0", "timeout": "1m0s", "job-resources": "mem=1G", "pack": ""} {
		if got := fs.Lookup(name).DefValue; got != want {
			t.Errorf("the default of %s is %q, want %q", name, got, want)
		}
	}
	if err := fs.Set("job-resources", "time=5"); err != nil || len(cfg.Resources) != 2 || len(defaults) != 1 {
		t.Errorf("got %v and error %v, and the caller's map is now %v", cfg.Resources, err, defaults)
	}
	var help strings.Builder
	fs.SetOutput(&help)
	if fs.PrintDefaults(); strings.Contains(help.String(), "panic") {
		t.Error(&help)
	}
}
