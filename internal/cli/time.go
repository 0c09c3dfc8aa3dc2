package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/internal/timers/pending"
	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

// What a shell exits with when it cannot start a command.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// passedStatus is the exit status of a timed command, which becomes ours.
type passedStatus int

func (s passedStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func timeCommand(con *console.Console) *command {
	c := &common{con: con}
	flags := c.flagSet()
	var starts, stops []string
	flags.Var(options.Func(func(name string) error { starts = append(starts, name); return nil }), "start", "start the timer `NAME`")
	flags.Var(options.Func(func(name string) error { stops = append(stops, name); return nil }), "stop", "stop this script's latest timer `NAME`")
	return &command{
		name: "time", summary: "time a command, or a part of a script", synopsis: "NAME -- COMMAND... | --start NAME | --stop NAME",
		about:    "Prints how long it took on stderr. Inside a task, the timer also reaches the run's report.",
		examples: [2]string{"jobfan time sort -- sort -o sorted big", "jobfan time --start load; ./load; jobfan time --stop load"},
		verbatim: true, common: c, flags: options.New(flags, options.Group{Title: "Parts of a script", Names: "start stop"}, commonGroup).Without("dir"),
		action: func(_ context.Context, operands []string) error {
			var name string
			var act func(name string) error
			switch alone := len(starts)+len(stops)+len(operands) == 1; {
			case alone && len(starts) == 1:
				name, act = starts[0], pending.Start
			case alone && len(stops) == 1:
				name, act = stops[0], c.stopTimer
			case len(starts)+len(stops) == 0 && len(operands) > 2 && operands[1] == "--":
				name, act = operands[0], func(name string) error { return c.timeProgram(name, operands[2:]) }
			default:
				return usage.Errorf("give one of: NAME -- COMMAND, --start NAME, --stop NAME; as in: jobfan time nap -- sleep 1")
			}
			if name == "" || len(name) > timerfile.MaxName || strings.ContainsAny(name, "\r\n") {
				return usage.Errorf("a timer's name is one line of 1 to %d bytes, not %.60q", timerfile.MaxName, name)
			}
			return act(name)
		},
	}
}

func (c *common) stopTimer(name string) error {
	now := time.Now()
	length, err := pending.Stop(name)
	if errors.Is(err, pending.ErrNotStarted) {
		return usage.Errorf("the timer %q is not running: call jobfan time --start with that name first, in this script or one that calls it", name)
	} else if err != nil {
		return err
	}
	c.announce(timerfile.Span{Name: name, Start: now.Add(-length), Length: length})
	return nil
}

// announce reports a stopped timer. Nothing that goes wrong here fails the work that was timed.
func (c *common) announce(s timerfile.Span) {
	if err := timerfile.Append(context.Background(), s); err != nil {
		c.con.Warn(err.Error())
	}
	if c.logJSON {
		c.con.Sayf("%v", s)
		return
	}
	_ = c.con.Print(func(_, stderr io.Writer) error {
		_, err := fmt.Fprintln(stderr, escape.Terminal(s.String()))
		return err
	})
}

// timeProgram runs a program as if it stood in our place: unlike a task, it
// keeps our terminal, process group and descriptors.
func (c *common) timeProgram(name string, args []string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if errors.Is(cmd.Err, exec.ErrDot) { // the user's PATH says so, and a shell would obey
		cmd.Err = nil
	}
	signals := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM} {
		if !signal.Ignored(sig) { // what nohup has turned off must stay off in the program
			signal.Notify(signals, sig)
		}
	}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		signal.Stop(signals)
		return c.cannotStart(cmd, err)
	}
	go func() {
		for sig := range signals {
			if !fromKeyboard(sig) {
				_ = cmd.Process.Signal(sig) // it may have just exited
			}
		}
	}()
	err := cmd.Wait()
	c.announce(timerfile.Span{Name: name, Start: began, Length: time.Since(began)})
	signal.Stop(signals)
	close(signals)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return endLike(exit.Sys().(syscall.WaitStatus))
	}
	return err
}

// endLike ends this process as the program ended.
func endLike(status syscall.WaitStatus) error {
	if !status.Signaled() {
		return passedStatus(status.ExitStatus())
	}
	dieOf(status.Signal())
	return passedStatus(exitSignal + int(status.Signal()))
}

func (c *common) cannotStart(cmd *exec.Cmd, err error) error {
	status, why := exitCannotRun, err.Error()
	switch _, statErr := os.Stat(cmd.Path); {
	case cmd.Err != nil || cmd.Path == "":
		status, why = exitNotFound, "it is not on the PATH; check its spelling, or give its path"
	case errors.Is(statErr, fs.ErrNotExist):
		status, why = exitNotFound, "it does not exist; check the path"
	case errors.Is(err, fs.ErrNotExist):
		why = "its interpreter is missing; check its #! line, also for Windows line ends"
	case errors.Is(err, fs.ErrPermission):
		why = "it is not executable; name a program, or run chmod +x on it"
	case errors.Is(err, syscall.ENOEXEC):
		why = "it is not a program for this machine; a script needs a #! line"
	}
	c.con.Sayf("cannot run %.200q: %s", cmd.Args[0], why)
	return passedStatus(status)
}
