package cli

import (
	"context"
	"errors"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
)

func coordinateCommand(con *console.Console) *command {
	c := &common{con: con}
	fs := c.flagSet()
	jobName := fs.String("job-name", "", "the `NAME` of the job that this runs in")
	return &command{
		name: coordinator.SuccessorCommand, hidden: true, common: c, flags: options.New(fs, options.Group{Title: "Job", Names: "job-name"}, commonGroup),
		action: func(ctx context.Context, operands []string) error {
			run, err := c.findRun(operands)
			if err != nil {
				return err
			}
			return c.coordinate(ctx, run, *jobName)
		},
	}
}

// coordinate goes on with a run where its last coordinator left off.
func (c *common) coordinate(ctx context.Context, run *record.Run, jobName string) error {
	l, _, err := c.leaderOf(run, "", nil)
	if err != nil {
		return errors.Join(err, coordinator.Fail(ctx, run, err))
	}
	l.spec.Mode, l.spec.JobName, l.inJob = coordinator.TakeOver, jobName, false
	for _, r := range l.reporters { // nobody would see their output
		r.print, r.stream = printer.Options{Quiet: true, Stage: r.print.Stage}, false
	}
	if err := l.lead(ctx); !errors.Is(err, coordinator.ErrNotNeeded) {
		return err
	}
	return nil
}
