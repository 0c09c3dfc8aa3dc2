// Package units reads and writes times, counts and signals as people do, so
// that flags, variables and messages agree on their forms.
package units

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var errDuration = errors.New("want a time such as 30 (seconds), 500ms, 15m, 1h30m or 7d")

// ParseDuration reads a Go duration, with two additions: a bare number is
// seconds, and a leading count of days may end in "d". It is never negative.
func ParseDuration(text string) (time.Duration, error) {
	var days time.Duration
	if count, rest, ok := strings.Cut(text, "d"); ok {
		hours, err := time.ParseDuration(count + "h")
		if err != nil || !isNumber(count) || hours > math.MaxInt64/48 {
			return 0, errDuration
		}
		if days = 24 * hours; rest == "" {
			return days, nil
		}
		text = rest
	} else if isNumber(text) {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || days+d < 0 {
		return 0, errDuration
	}
	return days + d, nil
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789.") == "" }

// FormatDuration writes d for a reader: rounded to step, but from a minute on to
// the second, and from an hour on to the minute, as in "2h5m".
func FormatDuration(d, step time.Duration) string {
	if d >= time.Minute {
		step = max(step, time.Second)
	}
	if step < time.Minute && d.Round(step) < time.Hour {
		return d.Round(step).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}

// ParseSize takes powers of 1024, as mem= does. It wants a unit: a bare number is megabytes there, and bytes elsewhere.
func ParseSize(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	n, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	unit = strings.ToUpper(strings.TrimSpace(unit))
	for power, name := range []string{"B", "K", "M", "G", "T"} {
		bytes := math.Ldexp(n, 10*power)
		if err == nil && bytes < 1<<62 && (unit == name || unit == name+"B" || unit == name+"IB" || (unit == "" && n == 0)) {
			return int64(math.Ceil(bytes)), nil
		}
	}
	return 0, errors.New("want a size with its unit, such as 500M or 4G, or 0 for no limit")
}

// Count writes a number with its noun: "1 task", "2 tasks".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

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
