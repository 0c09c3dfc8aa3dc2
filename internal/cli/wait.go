package cli

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/options"
)

func waitCommand(con *console.Console) *command {
	f := &runFlags{common: common{con: con}}
	fs := f.common.flagSet()
	f.registerPrinting(fs)
	return &command{
		name: "wait", summary: "wait for a run to end, and print its results", synopsis: "[flags] [RUN]",
		about: "Waits for a run to end, then prints its output in order and exits as run would.\n" +
			"If the run has lost its coordinator, it starts one. Ctrl-C only stops the waiting.\n" + aboutRun,
		examples: [2]string{"jobfan wait align > results.txt", "jobfan wait --quiet && echo all done"},
		common:   &f.common, flags: options.New(fs, options.Group{Title: "Output", Names: "tag quiet json"}, commonGroup),
		action: func(ctx context.Context, operands []string) error {
			run, err := f.findRun(operands)
			if err != nil {
				return err
			}
			defer record.RideOut(ctx, run.Path)()
			defer coordinator.Onlooker{Run: run, Printing: con.Printing}.Watch(ctx)()
			if err := f.await(ctx, run); err != nil {
				return err
			}
			if err := f.replay(run); err != nil {
				return run.OrDeleted(err)
			}
			return nil
		},
	}
}

// await shows the run's progress until it has ended.
func (c *common) await(ctx context.Context, run *record.Run) error {
	first, err := run.Status()
	if err != nil {
		return err
	}
	var latest atomic.Pointer[record.Status]
	latest.Store(first)
	defer showProgress(c.con, func() progress {
		s := latest.Load()
		return progress{Counts: s.Counts(), complete: s.Complete(), paused: s.Paused(), slots: s.Working().Count()}.withStages(s.Stages)
	}, first.Counts().Succeeded+first.Counts().Failed, false)()

	var told []string
	paused := false
	return coordinator.Await(ctx, run, func(status *record.Status) {
		latest.Store(status)
		if status.Paused() && !paused {
			c.con.Sayf("the run is paused\ngo on with it: %s", c.commandFor(run, "unpause"))
		}
		paused = status.Paused()
		for _, reason := range status.Waiting() {
			if !slices.Contains(told, reason) {
				told = append(told, reason)
				c.con.Sayf("jobs are waiting in Slurm's queue, for the reason %s", escape.Terminal(reason))
			}
		}
	})
}
