package runner

import (
	"cmp"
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

// A reply is what came of a call.
type reply struct {
	value []byte
	err   error
	// killsBefore is the count of kills for memory as a worker was asked.
	killsBefore int64
}

// call makes an attempt at a function or a warm request.
func (r *Runner) call(ctx context.Context, s *Slot, t record.Task, end *record.End) error {
	if r.onGoroutine(t) {
		return r.conclude(ctx, t, r.callOnGoroutine(ctx, s, t, end), nil, end)
	}
	log := r.logOf(t)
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
		got := r.askWorker(ctx, s, t, log, end)
		death, dead := errors.AsType[*warm.Death](got.err)
		if !dead || !death.Unasked {
			return r.conclude(ctx, t, got, log, end)
		}
		if tries == maxFailedStarts {
			return fmt.Errorf("%d warm workers in a row ended before they read a request on descriptor 3: %w%s%s",
				tries, got.err, strings.TrimRight("\n"+death.Stderr, "\n"), descriptorHint(t.Args, death))
		}
		// It had died while idle, which is not this task's doing.
		end.Elapsed = 0
		setUsage(end, process.Usage{})
		if s.failedLoad = r.load(ctx, s, t); s.failedLoad == nil && s.worker == nil {
			return r.conclude(ctx, t, got, log, end)
		}
	}
}

// callOnGoroutine calls a function in this process, and puts what that took into end.
func (r *Runner) callOnGoroutine(ctx context.Context, s *Slot, t record.Task, end *record.End) (got reply) {
	began := time.Now()
	if got.value, got.err = r.callHere(ctx, s, t); len(got.value) > warm.MaxLine {
		got.err = fmt.Errorf("the result was refused: %w", warm.ErrTooLong)
	}
	elapsed := time.Since(began)
	end.Elapsed = record.Micros(elapsed.Microseconds())
	setUsage(end, s.usageOnGoroutine(began, elapsed))
	return got
}

// askWorker sends one request to the slot's worker, and puts what that took into end. A worker that dies leaves the slot.
func (r *Runner) askWorker(ctx context.Context, s *Slot, t record.Task, log *taskLog, end *record.End) (got reply) {
	began, meter := time.Now(), s.worker.Meter()
	got.killsBefore = r.killsBefore(s, began)
	meter.Begin(began)
	s.gauge.show(t, meter, began)
	got.value, got.err = s.worker.Call(ctx, warm.Request{Func: t.Func, Data: t.Input, Parameters: t.Parameters}, log.forWorker())
	s.gauge.clear()
	if _, dead := errors.AsType[*warm.Death](got.err); dead {
		s.worker, s.kills = nil, recent{}
	} else if got.err == nil {
		end.Columns = s.worker.Columns()
	}
	elapsed := time.Since(began)
	end.Elapsed = record.Micros(elapsed.Microseconds())
	setUsage(end, meter.End(began, elapsed))
	return got
}

// conclude says in end how a call went, and keeps its value or its error. A function on a goroutine has no log.
func (r *Runner) conclude(ctx context.Context, t record.Task, got reply, log *taskLog, end *record.End) error {
	death, dead := errors.AsType[*warm.Death](got.err)
	switch {
	case ctx.Err() != nil && (dead || r.onGoroutine(t)):
		end.State, end.Cause = r.judge(process.Exit{Stopped: true}, context.Cause(ctx), 0)
	case got.err == nil:
		end.State = record.Succeeded
		return errors.Join(log.failure(), r.keep(t, got.value, end))
	case !dead, death.Breach != nil:
		end.State, end.Cause, end.ExitCode, end.Detail = record.Failed, executor.CauseExit, 1, got.err.Error()
		if t.Func != "" && len(got.value) <= maxFailureValue {
			end.Value = got.value
		}
	default:
		// Whatever its status, a worker that leaves a request unanswered has failed it.
		exit := death.Exit
		exit.Code = cmp.Or(exit.Code, 1)
		end.State, end.Cause = r.judge(exit, nil, got.killsBefore)
		end.ExitCode, end.Signal, end.Detail = max(0, exit.Code), int(exit.Signal), asLines(death.Stderr)+got.err.Error()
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
