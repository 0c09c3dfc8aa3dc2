package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/text/escape"
)

// An environment is what tasks inherit.
type environment struct {
	vars []string
	dir  string // "" is our own
}

// setUp runs the set-up lines in one bash, and returns the environment they leave.
func (r *Runner) setUp(ctx context.Context) (environment, error) {
	cfg, killsBefore := r.cfg, r.kills.Count()
	own := process.Environ(nil, os.Environ()...)
	if len(cfg.Setup) == 0 {
		return environment{vars: own}, nil
	}
	// Each line is tested by itself: under set -e, many an activation script fails.
	var lines strings.Builder
	for _, line := range cfg.Setup {
		lines.WriteString("eval " + escape.ShellWord(line) + " || exit\n")
	}
	script := "{\n" + lines.String() + "} >&2\nexec /usr/bin/env -0"

	var stdout bytes.Buffer
	var output process.Tail
	p, err := process.Start(process.Command{
		Args: []string{"bash", "-c", script}, Env: own, Stdout: &stdout, Stderr: &output, Grace: cfg.Grace, Measure: r.scope(),
	})
	if err != nil {
		return environment{}, fmt.Errorf("set-up needs bash: %w", err)
	}
	exit, err := p.Wait(ctx)
	switch {
	case exit.Stopped:
		return environment{}, record.Cancellation(context.Cause(ctx))
	case (exit.Code != 0 || stdout.Len() == 0) && r.killedForMemory(exit, killsBefore):
		return environment{}, fmt.Errorf("%sset-up was killed (%s): %w", asLines(output.String()), strings.Join(cfg.Setup, "; "), errOutOfMemory)
	case exit.Signal != 0:
		err = fmt.Errorf("signal: %s", exit.Signal)
	case exit.Code != 0:
		err = fmt.Errorf("exit status %d", exit.Code)
	case stdout.Len() == 0:
		err = errors.New("it ended the shell, and so left no environment")
	}
	if err != nil {
		return environment{}, errors.New(strings.TrimSpace(fmt.Sprintf("set-up failed (%v): %s\n%s", err, strings.Join(cfg.Setup, "; "), &output)))
	}

	if r.place.RunID != "" && exit.PeakMemory > notableMemory {
		// A failure shows again when a start is recorded.
		_ = r.place.Record(record.Entry{Overhead: &record.Overhead{SetUp: exit.PeakMemory}})
	}

	env := environment{vars: strings.Split(strings.TrimSuffix(stdout.String(), "\x00"), "\x00")}
	if dir, _ := lookUp(env.vars, "PWD"); dir != os.Getenv("PWD") {
		env.dir = dir
	}
	return env, nil
}

func lookUp(vars []string, key string) (value string, ok bool) {
	for _, pair := range vars {
		if value, ok := strings.CutPrefix(pair, key+"="); ok {
			return value, true
		}
	}
	return "", false
}
