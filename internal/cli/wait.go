package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/plain"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/usage"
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
			if err := f.await(ctx, run); err != nil {
				return err
			}
			return f.replay(run)
		},
	}
}

// await returns when the run has ended. It leads nothing itself, so any signal may end it.
func (c *common) await(ctx context.Context, run *record.Run) error {
	const (
		// doubtAfter is three heartbeats of a coordinator on another host.
		doubtAfter = 30 * time.Second
		// A coordinator that cannot write the record cannot say so there either.
		maxFruitless = 3
	)
	first, err := run.Status()
	if err != nil {
		return err
	}
	var latest atomic.Pointer[record.Status]
	latest.Store(first)
	defer showProgress(c.con, func() (record.Counts, bool) {
		s := latest.Load()
		return s.Counts(), s.Complete()
	}, first.Counts().Succeeded+first.Counts().Failed, false)()

	var seen record.Coordinator
	var counted record.Counts
	var told []string
	began, seenAt, fruitless := time.Now(), time.Now(), 0
	for {
		status, err := run.Status()
		if err != nil || (status.Ended() && !status.Coordinator.Alive) {
			return err
		}
		if latest.Store(status); status.Coordinator != seen {
			seen, seenAt = status.Coordinator, time.Now()
		}
		for _, reason := range status.Waiting() {
			if !slices.Contains(told, reason) {
				told = append(told, reason)
				c.con.Sayf("jobs are waiting in Slurm's queue, for the reason %s", plain.Escape(reason))
			}
		}
		if !seen.MayLive() || (seen.Unchecked && time.Since(seenAt) > doubtAfter) {
			if counts := status.Counts(); counts != counted {
				counted, fruitless = counts, 0
			}
			if fruitless++; fruitless > maxFruitless {
				return fmt.Errorf("each new coordinator of the run ends before the run does; see %s", run.LogPath())
			}
			if err := c.revive(ctx, run, status); err != nil {
				return err
			}
			seenAt = time.Now()
		}
		time.Sleep(min(20*time.Millisecond+time.Since(began)/50, 2*time.Second))
	}
}

// revive gives a run that has lost its coordinator a new one.
func (c *common) revive(ctx context.Context, run *record.Run, status *record.Status) error {
	switch command, err := run.Command(); {
	case err == nil && !command.Saved():
		return usage.Errorf("the run %s was led by a Go program, which is gone: start that again", run.ID())
	case !status.Complete():
		return incomplete(run)
	}
	c.con.Sayf("the run has no coordinator; starting one in the background")
	return c.takeOver(ctx, run)
}

// replay prints and sums up the results of a run that has ended.
func (f *runFlags) replay(run *record.Run) error {
	stored, _, err := f.flagsOf(run, f.typed)
	if err != nil {
		return err
	}
	stored.print.KeepOrder = false // they come in order
	parts, err := run.Parts()
	if err != nil {
		return err
	}
	if parts[0].Run == run {
		return (&coordinator{runFlags: stored}).replay(run)
	}
	for _, p := range parts {
		if p.Run == nil || p.Stage.Error != "" {
			continue
		}
		own, _, err := f.flagsOf(p.Run, f.typed)
		if err != nil {
			return err
		}
		own.print.KeepOrder, own.print.Stage = false, p.Stage.Name
		if err := (&coordinator{runFlags: own, top: run}).replay(p.Run); err != nil && !errors.Is(err, errTasksFailed) {
			return err
		}
	}
	status, err := run.Status()
	if err != nil {
		return err
	}
	return cmp.Or(fatalIn(status), f.concludeStages(run.Stages(), time.Time{}))
}

func (c *coordinator) replay(run *record.Run) error {
	history, err := run.History()
	if err != nil {
		return err
	}
	out, reader := printer.New(c.con, run, c.print), history.Reader()
	for t := range history.Tasks() {
		r, err := history.Result(reader, t.Task)
		if err != nil {
			return err
		}
		if c.tally.add(r); t.Attempts > 0 || c.print.JSON {
			if err := out.Print(r); err != nil {
				return explainGone(err)
			}
		}
	}
	return c.conclude(run, cmp.Or(fatalIn(history.Status), out.Close()), !history.Complete(), time.Time{})
}

// fatalIn returns the error that ended a run, if one did.
func fatalIn(status *record.Status) error {
	if why := status.Fatal(); why != "" {
		return errors.New(why)
	}
	return nil
}
