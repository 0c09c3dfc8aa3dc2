package record

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// ErrLeaving, as the cause of a coordinator's context, says that the run goes on
// without it. Its jobs are left running, and its own attempts are as if it had died.
var ErrLeaving = errors.New("the coordinator is leaving the run to another")

// ErrReplaced says that the lead has passed to another coordinator. It is an ErrLeaving.
var ErrReplaced = LeaveFor(errors.New("another coordinator took over the run, as this one had been silent for too long"))

// Leaving reports whether ctx has ended with ErrLeaving.
func Leaving(ctx context.Context) bool {
	return ctx.Err() != nil && errors.Is(context.Cause(ctx), ErrLeaving)
}

// LeaveFor returns an ErrLeaving that reads as why, and wraps it.
func LeaveFor(why error) error { return &leaving{why} }

type leaving struct{ error }

func (e *leaving) Is(target error) bool { return target == ErrLeaving }
func (e *leaving) Unwrap() error        { return e.error }

// Trouble returns the cause with which to end the run's tasks when its
// coordinator cannot go on. That is no reason to cancel jobs, so it is an
// ErrLeaving if there are any whose results a successor could take.
func (l *Lead) Trouble(err error) error {
	if !l.Lasts() || len(l.Submissions()) == 0 {
		return err
	}
	return LeaveFor(err)
}

// Lasts reports whether a successor will find the run: it is not to be discarded,
// and nobody has deleted it. A file system that is away takes the parent with it.
func (l *Lead) Lasts() bool {
	_, err := os.Stat(l.Path)
	_, parentErr := os.Stat(filepath.Dir(l.top()))
	return !l.Discarded && (!errors.Is(err, fs.ErrNotExist) || parentErr != nil)
}

// checkLife is how long a coordinator trusts that it has the lead. Upkeep looks
// more often, so only one that was stopped or starved has to look before a write.
const checkLife = 2 * upkeepTick

// mayWrite returns ErrReplaced if the lead has passed to another coordinator.
func (l *Lead) mayWrite() error {
	// This is the wall's clock, as the other stands still while a machine sleeps.
	if age := (Now() - Micros(l.checked.Load())).Duration(); age > checkLife || age < -time.Second || l.replaced.Load() {
		return l.Check()
	}
	return nil
}

// Replaced reports whether the lead has passed to another coordinator. It seldom asks the disk.
func (l *Lead) Replaced() bool { return l.mayWrite() != nil }

// Under ties the lead of a stage to that of its pipeline, with which it is lost.
func (l *Lead) Under(pipeline *Lead) { l.pipeline.Store(pipeline) }
