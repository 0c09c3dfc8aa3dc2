package cli

import (
	"cmp"
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/shape"
)

// A coordinator leads one run from the command line: it runs the tasks, prints
// their results and sums them up.
type coordinator struct {
	*runFlags
	// command is saved in the run, unless it is nil.
	command *record.Command
	// top is the pipeline, if the run is one of its stages.
	top *record.Run
	// typing says that the user may be typing the inputs at the terminal.
	typing bool
	tally  tally
	// unprinted says that the run was told to end before all its output was taken.
	unprinted bool
}

// lead runs the tasks, or the stored ones if tasks is nil, and gives the lead
// up. It returns nil if every task succeeded.
func (c *coordinator) lead(ctx context.Context, lead *record.Lead, tasks taskSeq) error {
	if c.command != nil {
		if err := lead.SaveCommand(*c.command); err != nil {
			return cmp.Or(err, lead.Leave())
		}
	}
	if !shape.OnSlurm(c.cfg) {
		if err := c.cancelJobs(ctx, lead); err != nil {
			return cmp.Or(err, lead.Leave())
		}
	}
	if c.detach {
		return c.handOver(ctx, lead, tasks)
	}
	if shape.OnSlurm(c.cfg) && !c.noRecord {
		defer onHangUp(ctx, func() { c.leaveRunning(lead) })()
	}

	began := time.Now()
	endProgress := showProgress(c.con, lead.Counts, lead.Past.Counts().Succeeded, c.typing)
	err := c.execute(ctx, lead, tasks)
	watched := endProgress()
	_, complete := lead.Counts()
	cut := false
	if errors.Is(err, executor.ErrCancelled) {
		cut, err = !complete, nil // the cancelled tasks give the reason
	}
	if errors.Is(err, syscall.EPIPE) { // the reader has all that it wants
		return cmp.Or(context.Cause(ctx), err, lead.Close())
	}
	closeErr := lead.Fail(err)
	err = cmp.Or(err, closeErr)
	if ctx.Err() != nil {
		if c.summarise(lead.Run, err, cut); err != nil && !errors.Is(err, context.Cause(ctx)) {
			c.con.Sayf("%v", err)
		}
		return context.Cause(ctx)
	}
	if !watched {
		began = time.Time{}
	}
	return c.conclude(lead.Run, err, cut, began)
}

// execute runs the tasks, and prints and tallies their results.
func (c *coordinator) execute(ctx context.Context, lead *record.Lead, tasks taskSeq) error {
	cfg := c.cfg
	cfg.RunDir, lead.OneList = lead.Path, true
	defer context.AfterFunc(ctx, c.con.Hurry)()
	defer context.AfterFunc(lead.Context(), c.con.Hurry)()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := func(err error) {
		if errors.Is(err, syscall.EIO) { // the terminal is gone, and its HUP may not have come yet
			hangUp(ctx)
		}
		cancel(err)
	}
	out := c.newPrinter(lead, stop)
	ex, err := executor.New(record.WithLead(ctx, lead), cfg)
	if err != nil {
		return cmp.Or(err, out.Close())
	}
	var printErr, runErr error
	results := ex.Stream(ctx, tasks)
	if tasks == nil {
		results = engine.Resume(ctx, ex)
	}
	for result, err := range results {
		if err != nil {
			runErr = err
			continue
		}
		c.tally.add(result)
		if printErr == nil {
			if printErr = out.Print(result); printErr != nil {
				stop(printErr)
			}
		}
	}
	outErr, closeErr := out.Close(), ex.Close()
	if c.unprinted = errors.Is(cmp.Or(printErr, outErr), console.ErrGivenUp); c.unprinted {
		return cmp.Or(closeErr, executor.ErrCancelled)
	}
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
