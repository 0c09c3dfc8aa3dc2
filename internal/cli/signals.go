package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// An interruption is the signal that ended a run.
type interruption struct {
	signal syscall.Signal
	// leave says that the run's jobs go on.
	leave bool
}

func (i interruption) Is(target error) bool { return i.leave && target == record.ErrLeaving }

func (i interruption) Error() string {
	if i.signal == syscall.SIGINT {
		return "jobfan was interrupted"
	}
	return "jobfan got " + unix.SignalName(i.signal)
}

// echoTime is how long a repeated signal counts as the same one. timeout(1)
// signals its child and then its whole group.
const echoTime = 100 * time.Millisecond

// handleSignals returns a context that INT, TERM and HUP end, with an
// interruption as its cause. A second INT or TERM exits at once. Ctrl-Z stops
// the tasks too, which the terminal cannot reach. This lasts until jobfan exits.
func handleSignals(parent context.Context, con *console.Console, leaveOn ...syscall.Signal) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGTSTP, syscall.SIGCONT} {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	go func() {
		var first time.Time
		for received := range signals {
			switch sig := received.(syscall.Signal); {
			case sig == syscall.SIGTSTP:
				process.Suspend()
				con.Release()
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
			case sig == syscall.SIGCONT:
				process.Continue()
			case first.IsZero():
				first = time.Now()
				cancel(interruption{sig, slices.Contains(leaveOn, sig)})
				time.AfterFunc(time.Second, func() {
					con.Sayf("waiting for the run to end; press Ctrl-C again to leave at once")
				})
			case sig != syscall.SIGHUP && time.Since(first) > echoTime:
				con.Release()
				os.Exit(statusAfter(sig))
			}
		}
	}()
	return ctx, cancel
}

// fromKeyboard reports whether sig is likely the terminal's, which the program has had too.
func fromKeyboard(sig os.Signal) bool {
	if sig != syscall.SIGINT && sig != syscall.SIGQUIT {
		return false
	}
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// dieOf ends this process by sig, and returns if it cannot. A shell leaves its loop or
// script after Ctrl-C only if its child died of the signal, and goes on after an exit with 130.
func dieOf(sig syscall.Signal) {
	// Go's runtime would ignore the others, or print its stacks.
	if fatal := sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP || sig == syscall.SIGKILL; fatal && !signal.Ignored(sig) {
		signal.Reset(sig)
		_ = syscall.Kill(os.Getpid(), sig)
		time.Sleep(time.Second) // another thread may be the one that takes it
	}
}

// statusAfter returns the exit status for a run that sig has ended. After a real Ctrl-C it does not return.
func statusAfter(sig syscall.Signal) int {
	// A program that holds all three streams may have sent the signal itself, and expects the status.
	if slices.ContainsFunc([]int{0, 1, 2}, term.IsTerminal) && fromKeyboard(sig) {
		dieOf(sig)
	}
	return exitSignal + int(sig)
}
