package coordinator

import (
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// Await returns when the run has ended, and shows seen each status that it reads
// meanwhile. If the run loses its coordinator, Await starts one. It leads
// nothing itself, so any signal may end it.
func Await(ctx context.Context, run *record.Run, seen func(*record.Status)) error {
	const (
		// doubtAfter is three heartbeats of a coordinator on another host.
		doubtAfter = 30 * time.Second
		// A coordinator that cannot write the record cannot say so there either.
		maxFruitless = 3
	)
	var last record.Coordinator
	var counted record.Counts
	began, lastAt, fruitless := time.Now(), time.Now(), 0
	for {
		status, err := run.Status()
		if err != nil || (status.Ended() && !status.Coordinator.Alive) {
			return err
		}
		if seen(status); status.Coordinator != last {
			last, lastAt = status.Coordinator, time.Now()
		}
		if !last.MayLive() || (last.Unchecked && time.Since(lastAt) > doubtAfter) {
			if counts := status.Counts(); counts != counted {
				counted, fruitless = counts, 0
			}
			if fruitless++; fruitless > maxFruitless {
				return fmt.Errorf("each new coordinator of the run ends before the run does; see %s", run.LogPath())
			}
			if err := revive(ctx, run, status); err != nil {
				return err
			}
			lastAt = time.Now()
		}
		time.Sleep(clock.Pause(began, 2*time.Second))
	}
}

// revive gives a run that has lost its coordinator a new one.
func revive(ctx context.Context, run *record.Run, status *record.Status) error {
	switch command, err := run.Command(); {
	case err == nil && !command.Saved():
		return usage.Errorf("the run %s was led by a Go program, which is gone: start that again", run.ID())
	case !status.Complete():
		return Incomplete(run)
	}
	zerolog.Ctx(ctx).Log().Msg("the run has no coordinator; starting one in the background")
	return passLead(ctx, run)
}
