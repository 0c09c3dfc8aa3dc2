// Package retry decides whether a failed attempt is followed by another, and
// with what. It reads no clock and no file, so its rules are a table test.
package retry

import (
	"cmp"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
)

const (
	defaultRequeues = 3
	longestBackOff  = 10 * time.Minute
)

// A Job is what is known of the Slurm job in which an attempt failed. A figure
// that is not known is 0.
type Job struct {
	// Resources are what the task had asked for.
	Resources resource.Set
	// Memory and Time are what it got, which matters where it had not asked.
	Memory, MaxMemory int64
	Time, MaxTime     time.Duration
}

// NeedsNewJob reports whether trying again in the same Slurm job is of no use.
func NeedsNewJob(cause executor.Cause) bool {
	switch cause {
	case executor.CauseExit, executor.CauseSignal, executor.CauseNotStarted, executor.CauseTimeout, executor.CauseMissingOutput:
		return false
	default:
		return true
	}
}

// Next returns the attempt that follows e, or nil, and how long to wait for it.
// job is nil for an attempt that would be followed in the same place.
func Next(cfg executor.Config, e record.End, job *Job) (*record.Try, time.Duration) {
	if e.State != record.Failed {
		return nil, 0
	}
	next := e.Try
	next.Attempt++

	// First what is not the task's fault, or not yet known to be. It uses no retry.
	evicted := e.Cause == executor.CausePreempted || e.Cause == executor.CauseNodeFailure
	continues := evicted || (e.Cause == executor.CauseTimeLimit && cfg.CheckpointSignal != 0)
	switch {
	case continues && e.Saved:
		return &next, 0
	case e.Shared && (e.Cause == executor.CauseOutOfMemory || e.Cause == executor.CauseLost):
		next.Alone = true // the memory may have been a neighbour's
		return &next, 0
	case e.Late && e.Cause == executor.CauseTimeLimit:
		// This ends: each slot's first task in a job is never late.
		return &next, 0
	case continues && e.Requeues < cmp.Or(cfg.MaxRequeues, defaultRequeues):
		next.Requeues++
		return &next, 0
	case evicted: // retries are for the task's own failures
		return nil, 0
	}

	next.Retries++
	if next.Retries > cfg.Retries {
		return nil, 0
	}
	if job != nil {
		more, ok := job.grow(e.Cause)
		if !ok {
			return nil, 0
		}
		if len(more) > 0 {
			next.Grown = resource.Merge(next.Grown, more)
		}
	}
	return &next, backOff(cfg.RetryDelay, next.Retries)
}

// grow returns what a retry asks for more of. It reports false if the attempt
// ran out of something, and had all that there is.
func (j *Job) grow(cause executor.Cause) (more resource.Set, ok bool) {
	switch cause {
	case executor.CauseOutOfMemory:
		return j.Resources.MoreMemory(j.Memory, j.MaxMemory)
	case executor.CauseTimeLimit:
		return j.Resources.MoreTime(j.Time, j.MaxTime)
	default:
		return nil, true
	}
}

// AtLimit reports whether the attempt ran out of something of which it had the most that is allowed.
func (j *Job) AtLimit(cause executor.Cause) bool {
	unlimited := Job{Resources: j.Resources, Memory: j.Memory, Time: j.Time}
	_, could := unlimited.grow(cause)
	_, may := j.grow(cause)
	return could && !may
}

// backOff doubles the delay for each retry after the first.
func backOff(delay time.Duration, retry int) time.Duration {
	for n := 1; n < retry && 0 < delay && delay < longestBackOff; n++ {
		delay = min(2*delay, longestBackOff)
	}
	return delay
}
