package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/record"
)

func coordinateCommand(con *console.Console) *command {
	c := &common{con: con}
	return &command{
		name: "coordinate", hidden: true, common: c, flags: options.New(c.flagSet(), commonGroup),
		action: func(ctx context.Context, operands []string) error {
			run, err := c.findRun(operands)
			if err != nil {
				return err
			}
			return c.coordinate(ctx, run)
		},
	}
}

// coordinate goes on with a run where its last coordinator left off.
func (c *common) coordinate(ctx context.Context, run *record.Run) error {
	ctx = handleSignals(ctx, c.con)
	lead, err := run.Lead(ctx)
	// A coordinator that has hung up is still on its way out.
	for range 100 {
		if led, ok := errors.AsType[*record.LedError](err); !ok || !led.Coordinator.Alive {
			break
		}
		time.Sleep(50 * time.Millisecond)
		lead, err = run.Lead(ctx)
	}
	if err != nil {
		return err
	}
	if lead.Past.Ended() {
		return lead.Restore()
	}
	f, stored, err := c.flagsOf(run, nil)
	var stages *conductor
	if err = cmp.Or(err, enter(run)); err == nil {
		stages, err = f.conductorFor(run, stored)
	}
	if err != nil {
		return cmp.Or(err, lead.Fail(err))
	}
	lead.KeepFailures = true
	if stages == nil {
		f.silence()
		return (&coordinator{runFlags: f}).lead(ctx, lead, nil)
	}
	for _, s := range stages.stages {
		s.how.silence()
	}
	return stages.lead(ctx, lead)
}

// silence keeps a coordinator from printing output that nobody would see.
func (f *runFlags) silence() { f.print, f.stream = printer.Options{Quiet: true}, false }
