package runner

import (
	"io"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/warm"
)

// A taskLog records what a warm worker prints during one attempt. A silent attempt makes no capture.
type taskLog struct {
	r             *Runner
	task, attempt int
	// echo keeps both streams as stderr, since stdout is for the result, and lets them go on to the worker's own.
	// It is off for a client's function, whose client gets them with the result.
	echo    bool
	capture *record.Capture
	err     error
}

func (r *Runner) logOf(t record.Task) *taskLog {
	return &taskLog{r: r, task: t.ID, attempt: t.Try.Attempt, echo: t.Func == "" || t.IsGoFunc()}
}

// forWorker returns nil where no record could keep the log.
func (l *taskLog) forWorker() warm.Log {
	if l.r.place.RunID == "" {
		return nil
	}
	return l
}

func (l *taskLog) open() *record.Capture {
	if l.capture == nil {
		l.capture = l.r.place.Segment.Capture(func(p record.Printed) {
			// A failure shows again when the end is recorded.
			_ = l.r.place.Record(record.Entry{Output: &record.Progress{Task: l.task, Attempt: l.attempt, Printed: p}})
		})
	}
	return l.capture
}

// Take implements warm.Log.
func (l *taskLog) Take(p []byte, isStderr bool) (echo bool) {
	to, stderr := l.open().Writers()
	if l.echo {
		to = l.capture.Echoed()
	} else if isStderr {
		to = stderr
	}
	if l.err == nil {
		_, l.err = to.Write(p)
	}
	return l.echo
}

// addError puts the text of an error at the end of stderr.
func (l *taskLog) addError(text string) {
	if _, stderr := l.open().Writers(); l.err == nil {
		_, l.err = io.WriteString(stderr, strings.TrimSuffix(text, "\n")+"\n")
	}
}

// finish puts the log into the attempt's end.
func (l *taskLog) finish(end *record.End) {
	if l.capture == nil {
		return
	}
	if printed, _ := l.capture.Finish(); printed.Segment != "" {
		// An echoed log has no stdout, and leaves in place the result that is there.
		end.Segment, end.Stderr = printed.Segment, printed.Stderr
		if !l.echo {
			end.Stdout = printed.Stdout
		}
	}
}

// failure returns why the log is not whole. A function on a goroutine has no log.
func (l *taskLog) failure() error {
	if l == nil {
		return nil
	}
	return l.err
}
