// Package slurmcmd calls Slurm's commands and reads their answers. Start with
// [Submit], then follow the jobs with [Account] and [Queue].
//
// Every command has a deadline, a clean environment (see [Environ]) and a
// process group of its own, so that Ctrl-C cannot cut off a submission; it is
// killed when its context ends. A command that fails gives an [*Error]. A
// cluster argument is the one from [Submitted]: "" is the user's default.
package slurmcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/text/usage"
)

const (
	// timeoutVariable holds a duration that replaces each deadline below.
	timeoutVariable = "JOBFAN_SLURM_TIMEOUT"

	queryTimeout = time.Minute
	// On a full queue sbatch keeps trying for two minutes, and only an sbatch
	// that ends by itself says whether the job exists.
	submitTimeout = 3 * time.Minute
	// briefTimeout is for answers that the caller can do without.
	briefTimeout = 15 * time.Second
	// pipeGrace bounds the wait for output that a wrapper's child holds open.
	pipeGrace = 2 * time.Second
)

// A command is one call of a Slurm client.
type command struct {
	argv    []string
	env     []string // on top of the clean environment
	stdin   string
	timeout time.Duration
}

// ask makes a command, other than sbatch, that is addressed to a cluster. Its
// answer has whole array ranges, and times in Unix seconds.
func ask(cluster, name string, args ...string) command {
	c := command{
		argv:    []string{name},
		env:     []string{"SLURM_BITSTR_LEN=0", "SLURM_TIME_FORMAT=%s"},
		timeout: queryTimeout,
	}
	if cluster != "" {
		c.argv = append(c.argv, "--clusters="+cluster)
		// The user's variable may list several, which scontrol refuses.
		c.env = append(c.env, "SLURM_CLUSTERS="+cluster)
	}
	c.argv = append(c.argv, args...)
	return c
}

// run returns the command's stdout, also when it fails.
func (c command) run(ctx context.Context) (string, error) {
	name := c.argv[0]
	if text := os.Getenv(timeoutVariable); text != "" {
		var err error
		if c.timeout, err = time.ParseDuration(text); err != nil || c.timeout <= 0 {
			return "", refusal(usage.Errorf("%s=%s is not a duration: write one such as 90s", timeoutVariable, text))
		}
	}
	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()

	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(limited, name, c.argv[1:]...)
	cmd.Env = append(Environ(os.Environ()), c.env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.stdin), &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = pipeGrace
	err := cmd.Run()

	words := strings.TrimSpace(stderr.String())
	failure := &Error{Kind: Unclear}
	switch state := cmd.ProcessState; {
	case state == nil:
		failure = notStarted(name, err)
	case state.Success():
		return stdout.String(), nil
	case state.Exited():
		failure.Text = cmp.Or(words, strings.TrimSpace(stdout.String()), fmt.Sprintf("%s: %v", name, state))
		failure.Kind, failure.Scope = classify(failure.Text)
	case ctx.Err() != nil:
		failure.Text, failure.cause = fmt.Sprintf("%s was stopped: %v", name, ctx.Err()), ctx.Err()
	case limited.Err() != nil:
		failure.Text = strings.TrimSpace(fmt.Sprintf("%s gave no answer in %v\n%s", name, c.timeout, words))
	default:
		failure.Text = strings.TrimSpace(fmt.Sprintf("%s: %v\n%s", name, state, words))
	}
	return stdout.String(), failure
}

func notStarted(name string, err error) *Error {
	failure := &Error{Kind: Unreachable, Scope: EveryJob, Text: fmt.Sprintf("cannot start %s: %v", name, err), cause: err}
	switch {
	case errors.Is(err, exec.ErrNotFound) && name == "sacct":
		failure.Kind = Disabled
	case errors.Is(err, exec.ErrNotFound):
		failure.Kind = Refused
		failure.Text = "Slurm's " + name + " is not in PATH: run this on the cluster's login node, " +
			"load its Slurm module, or use --distribution-strategy=local"
	case errors.Is(err, exec.ErrDot), errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission),
		errors.Is(err, syscall.ENOEXEC), errors.Is(err, syscall.E2BIG), errors.Is(err, syscall.EINVAL):
		failure.Kind = Refused
	}
	return failure
}
