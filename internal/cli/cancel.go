package cli

import (
	"context"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

func cancelCommand(con *console.Console) *command {
	f, fs := newSteerFlags(con, record.Cancel)
	f.registerTasks(fs, "stop only the tasks in this `LIST`, such as 5,7-9,liver")
	drop := fs.Bool("drop", false, "give those tasks up: the run can succeed without them, and resume leaves them alone")
	return &command{
		name: "cancel", summary: "stop a run and its Slurm jobs, or some of its tasks", synopsis: "[flags] [RUN]",
		about: "Stops a run from any host, and waits until its tasks and jobs have ended.\nIt can be resumed later. " +
			"With --task, the rest of the run goes on.\n" + aboutRun,
		examples: [2]string{"jobfan cancel", "jobfan cancel align"},
		common:   &f.common, flags: options.New(fs, options.Group{Title: "Single tasks", Names: "task stage drop"}, commonGroup),
		action: func(ctx context.Context, operands []string) error {
			if *drop {
				f.request.Verb = record.Drop
			}
			switch {
			case len(f.choice) > 0:
				return f.send(ctx, operands)
			case *drop || f.request.Stage != "":
				return usage.Errorf("--drop and --stage are for single tasks: name them with --task, or leave the flag out to cancel the whole run")
			}
			return f.cancelRun(ctx, operands)
		},
	}
}

func (c *common) cancelRun(ctx context.Context, operands []string) error {
	run, err := c.findRun(operands)
	if err != nil {
		return err
	}
	status, err := run.Status()
	if err != nil {
		return err
	}
	if status.Ended() {
		c.con.Sayf("the run %s had ended already", c.refOf(run))
		return nil
	}
	defer coordinator.Onlooker{Run: run, Errand: "to end the tasks"}.Watch(ctx)()
	if err := coordinator.Cancel(ctx, run); err != nil {
		return err
	}
	c.con.Sayf("cancelled the run %s", c.refOf(run))
	return nil
}
