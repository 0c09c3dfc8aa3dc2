package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A detached coordinator is jobfan in a session of its own, which goes on with
// a run from its record. --detach, a hang-up and wait all start one.

// maxDetached bounds an input that must be read whole, so that an endless one cannot fill the disk.
const maxDetached = 10_000_000

// handOver records all the tasks, and leaves them to a detached coordinator.
func (c *coordinator) handOver(ctx context.Context, lead *record.Lead, tasks taskSeq) error {
	stored := make(chan error, 1)
	checked := engine.Checked(c.cfg, tasks)
	if tasks == nil {
		checked = lead.Past.Stored()
	}
	go func() { stored <- store(lead, checked) }()
	var err error
	select {
	case err = <-stored:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return cmp.Or(err, lead.Close())
	}
	return c.leaveToBackground(ctx, lead)
}

// leaveToBackground passes the lead to a detached coordinator, and prints the run's id.
func (c *common) leaveToBackground(ctx context.Context, lead *record.Lead) error {
	if err := lead.Leave(); err != nil {
		return err
	}
	if err := c.takeOver(ctx, lead.Run); err != nil {
		return err
	}
	if c.con.Width() > 0 {
		c.con.Sayf("the run goes on in the background\nsee how it goes:  %s\nwait for it:      %s",
			c.commandFor(lead.Run, "status"), c.commandFor(lead.Run, "wait"))
	}
	return c.con.Text(func(out io.Writer) error {
		_, err := fmt.Fprintln(out, lead.ID())
		return err
	})
}

func store(lead *record.Lead, tasks iter.Seq2[record.Task, error]) error {
	index := 0
	for t, err := range tasks {
		if err != nil {
			return err
		}
		if index == maxDetached {
			return usage.Errorf("--detach reads its whole input first, and takes at most %d tasks: split the input", maxDetached)
		}
		if _, _, err := lead.Add(t); err != nil {
			return err
		}
		index++
	}
	lead.Complete()
	return lead.Sync()
}

// leaveRunning ends this process on a hang-up, and lets the run's jobs go on.
func (c *common) leaveRunning(lead *record.Lead) {
	err, next := lead.Flush(), "wait for them: "+c.commandFor(lead.Run, "wait")
	if _, complete := lead.Counts(); !complete {
		next = incomplete(lead.Run).Error()
	} else if err == nil {
		_, err = c.startDetached(lead.Run)
	}
	if err != nil {
		c.con.Warn(err.Error())
	}
	c.con.Sayf("hung up; the run's jobs go on\n%s", next)
	c.con.Release()
	os.Exit(exitSignal + int(syscall.SIGHUP)) // ending in good order would cancel the jobs
}

// startDetached returns a channel that is closed when the new coordinator has exited.
func (c *common) startDetached(run *record.Run) (exited <-chan struct{}, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := run.OpenLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(self, "coordinate", fmt.Sprintf("--verbose=%t", c.verbose), run.Path)
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start a coordinator in the background: %w", err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = cmd.Wait() // the record says how it went
	}()
	return done, nil
}

// takeOver starts a detached coordinator, and waits until it has the lead.
func (c *common) takeOver(ctx context.Context, run *record.Run) error {
	last, err := run.Coordinator()
	if err != nil {
		return err
	}
	exited, err := c.startDetached(run)
	for gone := false; err == nil; {
		var now record.Coordinator
		if now, err = run.Coordinator(); now.Number > last.Number && now.Process.PID != 0 {
			return nil
		} else if gone && now.MayLive() { // on another host, after all
			return nil
		} else if gone {
			return fmt.Errorf("the coordinator in the background did not start; see %s", run.LogPath())
		}
		select {
		case <-exited:
			gone = true
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}
