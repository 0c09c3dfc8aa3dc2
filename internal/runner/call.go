package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/warm"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// maxFailureValue bounds what a function gives beside its error, such as an exception, which stays in the journal.
const maxFailureValue = 64 << 10

// call makes an attempt at a function or a warm request.
func (r *Runner) call(ctx context.Context, s *Slot, t record.Task, end *record.End) error {
	var value []byte
	var err error
	var killsBefore int64
	var log *taskLog
	var meter *process.Meter
	began := time.Now()
	if r.onGoroutine(t) {
		if value, err = r.callHere(ctx, s, t); len(value) > warm.MaxLine {
			err = fmt.Errorf("the result was refused: %w", warm.ErrTooLong)
		}
	} else {
		log = r.logOf(t)
		defer log.finish(end) // also if no worker gets to answer
		for tries := 1; ; tries++ {
			if s.failedLoad != nil {
				failLoad(s.failedLoad, end)
				return nil
			}
			if ctx.Err() != nil { // a request cannot be taken back
				end.State, end.Cause = r.judge(process.Exit{Stopped: true}, context.Cause(ctx), 0)
				return nil
			}
			began = time.Now()
			killsBefore = r.killsBefore(s, began)
			meter = s.worker.Meter()
			meter.Begin(began)
			s.gauge.show(t, meter, began)
			value, err = s.worker.Call(ctx, warm.Request{Func: t.Func, Data: t.Input, Parameters: t.Parameters}, log.forWorker())
			s.gauge.clear()
			death, dead := errors.AsType[*warm.Death](err)
			if dead {
				s.worker, s.kills = nil, recent{}
			}
			if err == nil {
				end.Columns = s.worker.Columns()
			}
			if !dead || !death.Unasked {
				break
			}
			if tries == maxFailedStarts {
				return fmt.Errorf("%d warm workers in a row ended before they read a request on descriptor 3: %w%s%s",
					tries, err, strings.TrimRight("\n"+death.Stderr, "\n"), descriptorHint(t.Args, death))
			}
			// It had died while idle, which is not this task's doing.
			if s.failedLoad = r.load(ctx, s, t); s.failedLoad == nil && s.worker == nil {
				break
			}
		}
	}
	elapsed := time.Since(began)
	if end.Elapsed = record.Micros(elapsed.Microseconds()); r.onGoroutine(t) {
		setUsage(end, s.usageOnGoroutine(began, elapsed))
	} else {
		setUsage(end, meter.End(began, elapsed))
	}

	var exit process.Exit
	death, dead := errors.AsType[*warm.Death](err)
	switch {
	case ctx.Err() != nil && (dead || r.onGoroutine(t)):
		end.State, end.Cause = r.judge(process.Exit{Stopped: true}, context.Cause(ctx), 0)
	case err == nil:
		end.State = record.Succeeded
		return errors.Join(log.failure(), r.keep(t, value, end))
	case !dead, death.Breach != nil:
		end.State, end.Cause, end.ExitCode, end.Detail = record.Failed, executor.CauseExit, 1, err.Error()
		if t.Func != "" && len(value) <= maxFailureValue {
			end.Value = value
		}
	default:
		// Whatever its status, a worker that leaves a request unanswered has failed it.
		if exit = death.Exit; exit.Code == 0 {
			exit.Code = 1
		}
		end.State, end.Cause = r.judge(exit, nil, killsBefore)
		end.ExitCode, end.Signal, end.Detail = max(0, exit.Code), int(exit.Signal), asLines(death.Stderr)+err.Error()
	}
	if end.Detail == "" || dead || r.place.RunID == "" {
		return log.failure()
	}
	// The record has the whole error as stderr, and only so much of it in the entry.
	if log == nil {
		log = r.logOf(t)
		defer log.finish(end)
	}
	log.addError(end.Detail)
	end.Detail = end.Detail[:min(len(end.Detail), 16<<10)]
	return log.err
}

// killsBefore returns the count of kills for memory before an attempt. Quick attempts
// share one reading, as the kernel takes up to a twentieth of their time to make it.
func (r *Runner) killsBefore(s *Slot, now time.Time) int64 {
	return s.kills.get(now, 5*time.Millisecond, r.kills.Count)
}

func (r *Runner) onGoroutine(t record.Task) bool { return t.IsGoFunc() && r.place.Goroutines }

// keep puts a result into the attempt's end. In a recorded run, that of a warm
// worker is also its stdout.
func (r *Runner) keep(t record.Task, value []byte, end *record.End) (err error) {
	if end.Value = value; r.place.RunID == "" {
		return nil
	}
	var text []byte
	if t.Func == "" {
		text = warm.Text(value)
	}
	return r.place.Segment.Keep(end, text, t.Func == "")
}
