package coordinator

import (
	"context"
	"runtime"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// NeedsProgram returns a usage error if only the Go program that last led a run
// can go on with it. The command can if the program came to its end, and all
// that it left to do are commands. It returns nil for a run that is being led.
func NeedsProgram(run *record.Run, status *record.Status) error {
	if status.Led() || status.Coordinator.Number == 0 || !run.LedByProgram() {
		return nil
	}
	var why string
	switch {
	case status.Counts().Total() == 0 && !status.Ended():
		return nil // as well a command that could not even save its words
	case !status.Ended() || !status.Complete():
		why = "stopped before its end, so some of its tasks may not be known"
	case status.Counts().Done() < status.Counts().Total() && run.DeclaresFiles(status):
		why = "alone knows what its tasks wait for"
	case run.HasFunctionsLeft(status):
		why = "alone can run its functions"
	default:
		return nil
	}
	if name := run.ProgramName(); name != "" {
		cure := "start that again, and it skips what has succeeded"
		if run.Name == "" {
			cure = "start that again; as it gave its run no name, all runs anew"
		}
		return usage.Errorf("the run %s was led by a program, which %s\n%s: %s", run.ID(), why, cure, name)
	}
	return usage.Errorf("the run %s was led by a Go program, which %s\nstart that program again; with this run as its RunDir, it skips what has succeeded", run.ID(), why)
}

// closesInOrder reports whether a program that is closing its executor has come
// to its end. A deferred Close also runs when the program was interrupted or
// panics, and it may then have had more tasks to give.
func (c *Coordinator) closesInOrder(ctx context.Context) bool {
	if c.lead.Context().Err() != nil || panicking() {
		return false
	}
	cause := context.Cause(ctx)
	if cause == nil {
		return true
	}
	// Many a program cancels its context once all is done. A signal or a deadline gives another cause.
	counts, _ := c.lead.Counts()
	return cause == context.Canceled && counts.Done()+counts.Failed == counts.Total() //nolint:errorlint // to errors.Is, a signal is Canceled too
}

// panicking reports whether the caller was deferred, and runs because of a
// panic. Asking recover would work only in the deferred function, and stop the panic.
func panicking() bool {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for {
		if frame, more := frames.Next(); frame.Function == "runtime.gopanic" {
			return true
		} else if !more {
			return false
		}
	}
}
