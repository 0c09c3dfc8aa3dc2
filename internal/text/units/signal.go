package units

import (
	"errors"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ParseSignal reads a signal that a process can catch: USR1, sigterm or 10.
func ParseSignal(text string) (syscall.Signal, error) {
	sig := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG"))
	if n, err := strconv.Atoi(text); err == nil {
		sig = syscall.Signal(n)
	}
	if SignalName(sig) == "" || sig == syscall.SIGKILL || sig == syscall.SIGSTOP {
		return 0, errors.New("want a signal that a task can catch, such as USR1 or TERM")
	}
	return sig, nil
}

// SignalName returns a name such as USR1, or "" for a number that is no signal.
func SignalName(sig syscall.Signal) string { return strings.TrimPrefix(unix.SignalName(sig), "SIG") }
