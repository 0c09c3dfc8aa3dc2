package cli

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/usage"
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
				c.con.Sayf("jobs are waiting in Slurm's queue, for the reason %s", escape.Terminal(reason))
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
		time.Sleep(clock.Pause(began, 2*time.Second))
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
