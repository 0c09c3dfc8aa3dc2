package cli

import (
	"cmp"
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/record"
)

func cancelCommand(con *console.Console) *command {
	c := &common{con: con}
	return &command{
		name: "cancel", summary: "stop a run and its Slurm jobs", synopsis: "[flags] [RUN]",
		about:    "Stops a run from any host, and waits until its tasks and jobs have ended.\nIt can be resumed later.\n" + aboutRun,
		examples: [2]string{"jobfan cancel", "jobfan cancel align"},
		common:   c, flags: options.New(c.flagSet(), commonGroup),
		action: func(ctx context.Context, operands []string) error {
			run, err := c.findRun(operands)
			if err != nil {
				return err
			}
			status, err := run.Status()
			if err != nil {
				return err
			}
			if status.Ended() {
				con.Sayf("the run %s had ended already", c.refOf(run))
				return nil
			}
			if err := c.cancel(ctx, run); err != nil {
				return err
			}
			con.Sayf("cancelled the run %s", c.refOf(run))
			return nil
		},
	}
}

// cancel asks the run's coordinator to end it, or does so itself if there is none.
func (c *common) cancel(ctx context.Context, run *record.Run) error {
	for tries := 0; ; tries++ {
		time.Sleep(min(time.Duration(tries)*10*time.Millisecond, 500*time.Millisecond))
		status, err := run.Status()
		if err != nil || (status.Ended() && !status.Coordinator.Alive) {
			return err
		}
		if status.Coordinator.MayLive() {
			if err := run.RequestCancel(status.Coordinator); err != nil {
				return err
			}
		}
		if status.Coordinator.Alive {
			if tries == 20 {
				c.con.Sayf("waiting for its coordinator, %s, to end the tasks", status.Coordinator)
				_ = status.Coordinator.Process.Signal(syscall.SIGCONT) // Ctrl-Z may have stopped it
			}
			continue
		}
		lead, err := run.Lead(ctx)
		if _, led := errors.AsType[*record.LedError](err); led {
			continue
		} else if err != nil {
			return err
		}
		if err := cmp.Or(c.cancelJobs(ctx, lead), c.cancelStages(ctx, run)); err != nil {
			return cmp.Or(err, lead.Leave())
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
		return cmp.Or(err, lead.Close())
	}
}

// cancelJobs ends the Slurm jobs that earlier coordinators left, if there are any.
func (c *common) cancelJobs(ctx context.Context, lead *record.Lead) error {
	if len(lead.Submissions()) == 0 {
		return nil
	}
	c.con.Sayf("cancelling what is left of the run's Slurm jobs")
	// An executor adopts them, and Close cancels what it has. It submits nothing, so any resources do.
	cfg := executor.Config{Strategy: "slurm", RunDir: lead.Path, Resources: map[string]string{"nodes": "1"}}
	ex, err := executor.New(record.WithLead(ctx, lead), cfg)
	if err != nil {
		return err
	}
	return cmp.Or(ex.Close(), lead.Refresh())
}

// cancelStages ends the stages of a pipeline that an earlier coordinator left unfinished.
func (c *common) cancelStages(ctx context.Context, run *record.Run) (err error) {
	for _, stage := range run.StageRuns() {
		err = cmp.Or(err, c.cancelLeftJobs(ctx, stage))
	}
	return err
}

func (c *common) cancelLeftJobs(ctx context.Context, run *record.Run) error {
	if status, err := run.Status(); err != nil || status.Ended() {
		return err
	}
	lead, err := run.Lead(ctx)
	if err != nil {
		return err
	}
	err = c.cancelJobs(ctx, lead)
	return cmp.Or(err, lead.Close())
}
