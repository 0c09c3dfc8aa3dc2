package cli

import (
	"context"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/coordinator"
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
			if err := coordinator.Cancel(ctx, run); err != nil {
				return err
			}
			con.Sayf("cancelled the run %s", c.refOf(run))
			return nil
		},
	}
}
