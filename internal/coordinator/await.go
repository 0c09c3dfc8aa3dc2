package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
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
	for poller := (statusPoller{run: run}); ; {
		status, err := poller.status(ctx)
		if err != nil {
			return err
		}
		if status.Ended() && !status.Coordinator.Alive {
			awaitLeadJobs(ctx, status)
			return nil
		}
		if seen(status); status.Coordinator != last {
			last, lastAt = status.Coordinator, time.Now()
		}
		if !status.Led() || (last.Unchecked && last.Job == "" && time.Since(lastAt) > doubtAfter) {
			if counts := status.Counts(); counts != counted {
				counted, fruitless = counts, 0
			}
			if fruitless++; fruitless > maxFruitless {
				return fruitlessError(run, status)
			}
			if err := revive(ctx, run, status); err != nil {
				return err
			}
			lastAt, poller.asked = time.Now(), time.Time{}
		}
		time.Sleep(clock.Pause(began, 2*time.Second))
	}
}

func fruitlessError(run *record.Run, status *record.Status) error {
	const what = "each new coordinator of the run ends before the run does; see "
	if status.LeadJobs().Name == "" {
		return errors.New(what + run.LogPath())
	}
	return fmt.Errorf("%s%s and %s\nif those are empty, the nodes cannot see the run directory: choose a shared one with --dir or JOBFAN_DIR",
		what, run.LogPath(), run.SlurmDir())
}

// revive gives a run that has lost its coordinator a new one.
func revive(ctx context.Context, run *record.Run, status *record.Status) error {
	if err := CheckStored(run, status); err != nil {
		return err
	}
	if jobs := status.LeadJobs(); jobs.Name != "" {
		return reviveInJob(ctx, run, jobs)
	}
	zerolog.Ctx(ctx).Log().Msg("the run has no coordinator; starting one in the background")
	return passLead(ctx, run)
}

// CheckStored returns a usage error if the command cannot go on with the run
// from its record, once its coordinator is gone.
func CheckStored(run *record.Run, status *record.Status) error {
	gone := *status
	gone.Coordinator.TakeAsGone()
	if err := NeedsProgram(run, &gone); err != nil {
		return err
	}
	if !status.Complete() {
		return Incomplete(run)
	}
	return nil
}

// reviveInJob submits new jobs in place of those that are gone, unless another process is quicker.
func reviveInJob(ctx context.Context, run *record.Run, gone record.LeadJobs) error {
	lead, err := leadOf(ctx, run, "")
	if isLed(err) {
		return nil
	} else if err != nil {
		return err
	}
	if !lead.Past.Ended() && lead.Past.LeadJobs().Name == gone.Name {
		zerolog.Ctx(ctx).Log().Msg("the run has no coordinator; submitting a job for one")
		_, err = submitLeadJobs(ctx, lead, record.LeadJobs{Resources: gone.Resources, Hold: gone.Hold})
	}
	return errors.Join(err, lead.Restore())
}
