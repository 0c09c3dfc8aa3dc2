package cli

import (
	"cmp"
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/shape"
	"github.com/jobfan/jobfan/internal/units"
)

// A coordinator leads one run from the command line: it runs the tasks, prints
// their results and sums them up.
type coordinator struct {
	*runFlags
	command record.Command
	// typing says that the user may be typing the inputs at the terminal.
	typing bool
	tally  tally
}

// lead returns nil if every task succeeded.
func (c *coordinator) lead(ctx context.Context, run *record.Run, tasks taskSeq) error {
	began := time.Now()
	lead, err := run.Lead(ctx)
	if err != nil {
		return err
	}
	endProgress := showProgress(c.con, lead, c.typing)
	err = c.execute(ctx, lead, tasks)
	watched := endProgress()
	_, complete := lead.Counts()
	cut := false
	if errors.Is(err, executor.ErrCancelled) {
		cut, err = !complete, nil // the cancelled tasks give the reason
	}
	err = cmp.Or(err, lead.Close())

	if errors.Is(err, syscall.EPIPE) { // the reader has all that it wants
		return cmp.Or(context.Cause(ctx), err)
	}
	c.summarise(run, err, cut)
	switch {
	case ctx.Err() != nil:
		if err != nil && !errors.Is(err, context.Cause(ctx)) {
			c.con.Sayf("%v", err)
		}
		return context.Cause(ctx)
	case err != nil:
		return err
	case cut || c.tally.succeeded < c.tally.total():
		return errTasksFailed
	case watched && c.tally.succeeded > 0:
		c.con.Sayf("%s succeeded in %s", units.Count(c.tally.succeeded, "task"), roughly(time.Since(began)))
	}
	return nil
}

// execute runs the tasks, and prints and tallies their results.
func (c *coordinator) execute(ctx context.Context, lead *record.Lead, tasks taskSeq) error {
	if err := lead.SaveCommand(c.command); err != nil {
		return err
	}
	cfg := c.cfg
	cfg.RunDir = lead.Path
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	ex, err := executor.New(record.WithLead(ctx, lead), cfg)
	if err != nil {
		return err
	}
	out := c.newPrinter(lead, cancel)
	var printErr, runErr error
	for result, err := range ex.Stream(ctx, tasks) {
		if err != nil {
			runErr = err
			continue
		}
		c.tally.add(result)
		if printErr == nil {
			if printErr = out.Print(result); printErr != nil {
				cancel(printErr)
			}
		}
	}
	outErr, closeErr := out.Close(), ex.Close()
	if errors.Is(runErr, executor.ErrCancelled) {
		return cmp.Or(printErr, outErr, closeErr, runErr)
	}
	return cmp.Or(printErr, runErr, outErr, closeErr)
}

func (c *coordinator) newPrinter(lead *record.Lead, broke func(error)) printer.Printer {
	opts := c.print
	opts.Free = c.noRecord
	switch {
	case !c.stream:
		return printer.New(c.con, lead.Run, opts)
	case shape.OnSlurm(c.cfg): // each look reads a shared file system
		return printer.NewStream(c.con, lead, opts, time.Second, broke)
	}
	return printer.NewStream(c.con, lead, opts, 50*time.Millisecond, broke)
}
