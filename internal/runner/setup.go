package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/text/escape"
)

// An environment is what tasks inherit.
type environment struct {
	vars []string
	dir  string // "" is our own
	// launcher comes before each command, to give it limits, a umask or a priority that are not ours.
	launcher []string
	// prelude is bash for what only a shell can inherit. It lacks the definitions in tooLarge.
	prelude  string
	tooLarge []string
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
	script := printState() + "{\n" + lines.String() + "} >&2\n" + printState() + "exec /usr/bin/env -0"

	var stdout bytes.Buffer
	var output process.Tail
	p, err := process.Start(process.Command{
		Args: []string{"bash", "-c", script}, Env: own, Stdout: &stdout, Stderr: &output, Grace: cfg.Grace, Measure: r.scope(),
	})
	if err != nil {
		return environment{}, fmt.Errorf("set-up needs bash: %w", err)
	}
	exit, err := p.Wait(ctx)
	before, fields := cutState(strings.Split(strings.TrimSuffix(stdout.String(), "\x00"), "\x00"))
	after, vars := cutState(fields)
	switch {
	case exit.Stopped:
		return environment{}, record.Cancellation(context.Cause(ctx))
	case (exit.Code != 0 || after == nil) && r.killedForMemory(exit, killsBefore):
		return environment{}, fmt.Errorf("%sset-up was killed (%s): %w", asLines(output.String()), strings.Join(cfg.Setup, "; "), errOutOfMemory)
	case exit.Signal != 0:
		err = fmt.Errorf("signal: %s", exit.Signal)
	case exit.Code != 0:
		err = fmt.Errorf("exit status %d", exit.Code)
	case after == nil:
		err = errors.New("it ended the shell, and so left no environment")
	}
	if err != nil {
		return environment{}, errors.New(strings.TrimSpace(fmt.Sprintf("set-up failed (%v): %s\n%s", err, strings.Join(cfg.Setup, "; "), &output)))
	}

	if r.place.RunID != "" && exit.PeakMemory > notableMemory {
		// A failure shows again when a start is recorded.
		_ = r.place.Record(record.Entry{Overhead: &record.Overhead{SetUp: exit.PeakMemory}})
	}

	env := environment{vars: vars}
	bash, _ := exec.LookPath("bash") // it has just run
	env.launcher = launcher(before, after, vars, bash)
	env.prelude, env.tooLarge = prelude(before, after, vars)
	if dir, _ := lookUp(env.vars, "PWD"); dir != os.Getenv("PWD") {
		env.dir = dir
	}
	return env, nil
}

// preludeVariable carries the prelude, which may hold secrets, where ps does not show it.
const preludeVariable = "_JOBFAN_SETUP"

// withPrelude returns a command that is text for bash as it would run after the set-up lines, with the variables for that.
func (r *Runner) withPrelude(args []string) (_, vars []string) {
	last := len(args) - 1
	if r.base.prelude == "" || !endsInBashText(args) {
		return args, nil
	}
	for _, name := range r.base.tooLarge {
		if strings.Contains(args[last], name) {
			r.warnOfPrelude.Do(func() {
				r.warn(fmt.Sprintf("tasks do not get %s from the set-up lines, whose functions and variables pass %d KiB: define it in the task, as with source", name, maxPrelude>>10))
			})
		}
	}
	// On a line of its own, so that its options hold as the text is read.
	text := `eval "unset ` + preludeVariable + `; $` + preludeVariable + `"` + "\n" + args[last]
	return append(slices.Clip(args[:last]), text), []string{preludeVariable + "=" + r.base.prelude}
}

// endsInBashText tells `bash -e -c TEXT` from `bash script.sh -c FILE`, whose -c is the script's.
// It sees through nice, and through `bash -c TEXT NAME` where that goes on to run its arguments.
func endsInBashText(args []string) bool {
	if len(args) > 3 && args[0] == "nice" && args[1] == "-n" {
		return endsInBashText(args[3:])
	} else if len(args) > 4 && filepath.Base(args[0]) == "bash" && args[1] == "-c" && (strings.Contains(args[2], `exec "$@"`) || strings.Contains(args[2], `& "$@"`)) {
		return endsInBashText(args[4:])
	}
	flag := len(args) - 2
	if flag < 1 || filepath.Base(args[0]) != "bash" || args[flag] != "-c" {
		return false
	}
	for i := 1; i < flag; i++ {
		option := args[i]
		if strings.Trim(option, "-") == "" || (option[0] != '-' && option[0] != '+') {
			return false
		} else if !strings.HasPrefix(option, "--") && strings.ContainsAny(option, "oO") { // as in -eo pipefail
			i++
		}
	}
	return true
}

// launched returns the words that start a command with the limits, the umask and the priority that the set-up lines have left.
func (r *Runner) launched(args []string) []string {
	if r.base.launcher == nil {
		return args
	}
	words := slices.Concat(r.base.launcher, args)
	if self := &words[len(r.base.launcher)]; *self == "/proc/self/exe" { // that would be the launcher
		*self = fmt.Sprintf("/proc/%d/exe", os.Getpid())
	}
	return words
}

// mkdirAll makes a directory as a task would, and so under the umask of the set-up lines.
func (r *Runner) mkdirAll(dir string) error {
	if _, err := os.Stat(dir); err != nil && r.base.launcher != nil {
		if p, err := process.Start(process.Command{Args: r.launched([]string{systemProgram("mkdir"), "-p", "--", dir})}); err == nil {
			_, _ = p.Wait(context.Background()) // what went wrong shows below
		}
	}
	return os.MkdirAll(dir, os.ModePerm)
}

// checkLaunch says why the launcher would not find a command's program, in better words than it has.
func (r *Runner) checkLaunch(c process.Command) error {
	n := len(r.base.launcher)
	if n == 0 || len(c.Args) <= n || !slices.Equal(c.Args[:n], r.base.launcher) {
		return nil
	}
	c.Args = c.Args[n:]
	return process.Check(c)
}

func lookUp(vars []string, key string) (value string, ok bool) {
	for _, pair := range vars {
		if value, ok := strings.CutPrefix(pair, key+"="); ok {
			return value, true
		}
	}
	return "", false
}
