package executor_test

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/jobfan/jobfan/executor"
	_ "github.com/jobfan/jobfan/local"
)

var errOpened = errors.New("opened")

func init() {
	executor.Register("custom", func(context.Context, executor.Config) (executor.Executor, error) { return nil, errOpened })
}

// This test binary does not call executor.Main, and does not import slurm.
func TestNewRefuses(t *testing.T) {
	for want, cfg := range map[string]executor.Config{
		`"pbs"; the known ones are: custom, debug_sequential, local, multiprocessing, sequential`: {Strategy: "pbs"},

		`add import _ "github.com/jobfan/jobfan/slurm"`: {Strategy: "slurm"},
		"call executor.Main() first in main":            {Strategy: "multiprocessing"},
		"Config.Retries is negative":                    {Strategy: "custom", Retries: -1},
		"NUL":                                           {Setup: []string{"a\x00"}},
		"job-name":                                      {Resources: map[string]string{"job_name": "x"}},
	} {
		if _, err := executor.New(t.Context(), cfg); !errors.Is(err, executor.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrInvalid with %q", err, want)
		}
	}
}

func TestRegister(t *testing.T) {
	if _, err := executor.New(t.Context(), executor.Config{Strategy: "custom"}); !errors.Is(err, errOpened) {
		t.Errorf("got %v, want the strategy's own answer", err)
	}
	defer func() {
		if recover() == nil {
			t.Error("a name was registered twice")
		}
	}()
	executor.Register("custom", nil)
}

func TestTaskErrorText(t *testing.T) {
	for want, err := range map[string]executor.TaskError{
		"gzip a: exit status 2: last":      {Cause: executor.CauseExit, ExitCode: 2, Detail: "first\nlast\n"},
		"gzip a: signal: killed":           {Cause: executor.CauseSignal, Signal: syscall.SIGKILL},
		"gzip a: out-of-memory (job 41_2)": {Cause: executor.CauseOutOfMemory, SlurmJob: "41_2"},
	} {
		if err.Task = "gzip a"; err.Error() != want {
			t.Errorf("got %q, want %q", err.Error(), want)
		}
	}
}
