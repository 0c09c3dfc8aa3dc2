package cli

import (
	"errors"
	"syscall"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// The exit statuses besides 0.
const (
	exitFailed = 1 // a task failed or was cancelled
	exitUsage  = 2
	exitBroken = 3   // jobfan could not do its part
	exitSignal = 128 // plus the signal's number
)

// errTasksFailed ends a command that has said all there is to say about them.
var errTasksFailed = coordinator.ErrTasksFailed

// exitStatus says what is left to say of the error that a command ended with.
func exitStatus(con *console.Console, err error) int {
	if stop, ok := errors.AsType[interruption](err); ok {
		return statusAfter(stop.signal)
	}
	if status, ok := errors.AsType[passedStatus](err); ok {
		return int(status)
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errTasksFailed):
		return exitFailed
	case errors.Is(err, syscall.EPIPE):
		return exitSignal + int(syscall.SIGPIPE)
	}
	text := withCure(err)
	if hinted, ok := errors.AsType[hintedError](err); ok {
		text += "\n" + hinted.hint
	}
	if con.Sayf("%s", text); errors.Is(err, usage.Err) {
		return exitUsage
	}
	return exitBroken
}
