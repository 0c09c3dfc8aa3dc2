package coordinator

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
)

// Cancel asks the run's coordinator to end it, or does so itself if there is
// none. It returns once the run's tasks and jobs have ended.
func Cancel(ctx context.Context, run *record.Run) error {
	for poller, tries := (statusPoller{run: run}), 0; ; tries++ {
		time.Sleep(min(time.Duration(tries)*10*time.Millisecond, 500*time.Millisecond))
		status, err := poller.status(ctx)
		if err != nil {
			return err
		}
		if status.Ended() && !status.Coordinator.Alive {
			awaitLeadJobs(ctx, status)
			return nil
		}
		if status.Coordinator.MayLive() {
			if err := run.RequestCancel(status.Coordinator); err != nil {
				return err
			}
		}
		if c := status.Coordinator; !c.Alive && (!c.Unchecked || c.Job == "" || !c.SeenLately()) {
			if err := endAbandoned(ctx, run); err != nil && !isLed(err) {
				return err
			}
		} else if tries == 20 {
			zerolog.Ctx(ctx).Log().Msgf("waiting for its coordinator, %s, to end the tasks", c)
			_ = c.Process.Signal(syscall.SIGCONT) // Ctrl-Z may have stopped it
		}
	}
}

// endAbandoned takes the lead of a run that has no coordinator, and ends it as cancelled.
func endAbandoned(ctx context.Context, run *record.Run) error {
	lead, err := leadOf(ctx, run, "")
	if err != nil {
		return err
	}
	cancelLeadJobs(ctx, lead.Past.LeadJobs(), "")
	return endCancelled(ctx, lead)
}

// endCancelled ends a run as cancelled, with its jobs and its stages, and gives up its lead.
func endCancelled(ctx context.Context, lead *record.Lead) (err error) {
	run := lead.Run
	if err := errors.Join(cancelJobs(ctx, lead), endStageRuns(ctx, run, anyRun)); err != nil {
		return errors.Join(err, lead.Leave())
	}
	stages := run.Stages()
	for i, s := range stages {
		if s.State == record.Pending || s.State == record.Running {
			stages[i].State = record.Cancelled
		}
	}
	if len(stages) > 0 {
		err = lead.SaveStages(stages)
	}
	return errors.Join(err, lead.Close())
}

func anyRun(*record.Run) bool { return true }

// endStageRuns ends the chosen runs of a pipeline's stages, where an earlier coordinator left them unfinished.
func endStageRuns(ctx context.Context, pipeline *record.Run, chosen func(*record.Run) bool) (all error) {
	for _, run := range pipeline.StageRuns() {
		if !chosen(run) {
			continue
		}
		status, err := run.Status()
		if err == nil && !status.Ended() {
			var lead *record.Lead
			if lead, err = leadOfStage(ctx, run); err == nil {
				err = endCancelled(ctx, lead)
			}
		}
		all = errors.Join(all, err)
	}
	return all
}

// cancelJobs ends the jobs that earlier coordinators left, if there are any.
func cancelJobs(ctx context.Context, lead *record.Lead) error {
	if len(lead.Submissions()) == 0 {
		return nil
	}
	zerolog.Ctx(ctx).Log().Msg("cancelling what is left of the run's Slurm jobs")
	// An engine adopts them, and Close cancels what it has. It submits nothing, so it needs no Config.
	e, err := engine.New(ctx, runner.Controls{}, lead, runner.Sharing{}, engine.ClusterStrategy().Open)
	if err != nil {
		return err
	}
	if err := e.Close(); err != nil {
		return err
	}
	return lead.Refresh()
}
