package parallel

import (
	"errors"
	"math"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// A halt is the value of --halt. The zero value is never.
type halt struct {
	now bool
	// counted is fail, success or done.
	counted string
	amount  float64
	percent bool
	written string
}

func (h *halt) set(text string) error {
	long := text
	switch text {
	case "0", "never":
		*h = halt{}
		return nil
	case "1":
		long = "soon,fail=1"
	case "2":
		long = "now,fail=1"
	case "-1":
		long = "soon,success=1"
	case "-2":
		long = "now,success=1"
	default:
		if _, ok := number(strings.TrimSuffix(text, "%")); ok && strings.HasSuffix(text, "%") {
			long = "soon,fail=" + text
		}
	}
	parts := strings.FieldsFunc(long, func(r rune) bool { return r == ',' || r == '=' })
	if len(parts) == 3 && (parts[0] == "now" || parts[0] == "soon") && (parts[1] == "fail" || parts[1] == "success" || parts[1] == "done") {
		digits, percent := strings.CutSuffix(parts[2], "%")
		if n, ok := number(digits); ok && n > 0 && (percent || n == math.Trunc(n)) {
			*h = halt{parts[0] == "now", parts[1], n, percent, text}
			return nil
		}
	}
	return errors.New("want never, or now or soon, a comma, and fail, success or done with a number above 0, as in now,fail=1 or soon,done=20%")
}

// A score counts the jobs that have ended, for --halt and the exit status.
type score struct {
	total, succeeded, failed int
	halted                   bool
	// status is the one that halting chose.
	status int
}

// add reports whether this job's end halts the run.
func (s *score) add(h halt, end *record.End) bool {
	if end.State == record.Succeeded {
		s.succeeded++
	} else {
		s.failed++
	}
	count := s.failed
	switch h.counted {
	case "success":
		count = s.succeeded
	case "done":
		count += s.succeeded
	}
	needed := h.amount
	if h.percent {
		needed = needed * float64(s.total) / 100
	}
	if s.halted || h.counted == "" || float64(count) < needed-1e-9 {
		return false
	}
	switch exit, signal := exitOf(end.Cause, end.ExitCode, end.Signal); {
	case h.counted == "success":
	case needed != 1: // a share that comes to exactly one job counts as 1
		s.status = s.exitStatus(h)
	case exit == 0 && signal != 0:
		s.status = 128 + signal
	default:
		s.status = exit & 255
	}
	s.halted = true
	return true
}

func (s *score) exitStatus(h halt) int {
	const many = 101
	switch {
	case s.halted:
		return s.status
	case h.percent && s.total > 0:
		return (100*s.failed + s.total - 1) / s.total
	}
	return min(s.failed, many)
}

// exitOf returns the end of a job as a log has it.
func exitOf(cause executor.Cause, code, signal int) (exit, bySignal int) {
	switch {
	case cause == executor.CauseNotStarted:
		return 127, 0
	case cause == executor.CauseTimeout, cause != "" && code == 0 && signal == 0:
		return -1, signal
	}
	return code, signal
}
