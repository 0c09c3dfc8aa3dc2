package record

import (
	"cmp"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/executor"
)

// An Outcome is a way to fail. Its status and its signal are set only if they are the cause.
type Outcome struct {
	Cause    executor.Cause
	ExitCode int
	Signal   syscall.Signal
}

// OutcomeOf returns the Outcome of an attempt that failed so.
func OutcomeOf(cause executor.Cause, exitCode int, signal syscall.Signal) Outcome {
	switch cause {
	case executor.CauseExit:
		return Outcome{Cause: cause, ExitCode: exitCode}
	case executor.CauseSignal:
		return Outcome{Cause: cause, Signal: signal}
	default:
		return Outcome{Cause: cause}
	}
}

// Title names the outcome in a word or two, such as "exit 3" or "SIGSEGV".
func (o Outcome) Title() string {
	if o.Cause == executor.CauseExit {
		return fmt.Sprintf("exit %d", o.ExitCode)
	}
	return cmp.Or(unix.SignalName(o.Signal), string(o.Cause))
}
