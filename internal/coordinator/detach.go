package coordinator

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A detached coordinator is jobfan in a session of its own, which goes on with
// a run from its record. --detach, a hang-up and wait all start one.

// SuccessorCommand is the hidden command of jobfan that a detached coordinator
// runs, with the run's path. It opens the run in the mode TakeOver.
// In a job it also gets --job-name, for Spec.JobName.
const SuccessorCommand = "coordinate"

// These bound an input that must be read whole, so that an endless one cannot fill the disk.
const (
	maxDetached      = 10_000_000
	maxDetachedBytes = 4 << 30
)

// CheckDetached returns a usage error if Detach cannot take so many new tasks.
func CheckDetached(tasks int) error {
	if tasks <= maxDetached {
		return nil
	}
	return tooLongToDetach(fmt.Sprintf("%d tasks, and the input makes %d or more", maxDetached, tasks))
}

func tooLongToDetach(most string) error {
	return usage.Errorf("a run that goes on in the background reads its whole input first, so it takes at most %s: "+
		"split the input, or leave out --detach and --coordinator", most)
}

// bounded yields the tasks, and an error once they are too many for Detach.
func bounded(tasks iter.Seq2[record.Task, error]) iter.Seq2[record.Task, error] {
	return func(yield func(record.Task, error) bool) {
		var count, bytes int64
		for t, err := range tasks {
			count, bytes = count+1, bytes+int64(t.Size())
			if err == nil {
				err = CheckDetached(int(count))
			}
			if err == nil && bytes > maxDetachedBytes {
				err = tooLongToDetach(fmt.Sprintf("%d GiB of tasks", maxDetachedBytes>>30))
			}
			if !yield(t, err) || err != nil {
				return
			}
		}
	}
}

// Detach records all the tasks, and returns once a detached coordinator has the
// lead, or with Spec.InJob once its job has been submitted.
func (c *Coordinator) Detach(ctx context.Context) (job string, err error) {
	stored := make(chan error, 1)
	go func() { stored <- c.storeTasks(ctx) }() // it may be left blocked in the input
	select {
	case err = <-stored:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil { // nothing has run, so an old run is left as it was, and Close removes a new one
		_ = c.lead.Restore() // the first error says more
		c.spec.Target.Discard = true
		return "", err
	}
	if c.spec.InJob {
		if job, err = submitLeadJobs(ctx, c.lead, c.leadJobs); err != nil {
			_ = c.lead.Close() // the first error says more
			return "", err
		}
	}
	c.detached = true
	if err := c.lead.Leave(); err != nil || c.spec.InJob {
		return job, err
	}
	return "", passLead(ctx, c.run)
}

// storeTasks records the list, and marks the tasks that failed before as to be
// run again: the next coordinator would let their failures stand.
func (c *Coordinator) storeTasks(ctx context.Context) error {
	if !c.isPipeline() {
		s := c.stages[0]
		tasks, err := s.list(ctx)
		tasks = s.withBlocks(ctx, tasks, nil)
		switch s.nameInputs(c.lead); {
		case err != nil:
			return err
		case s.lane != nil:
			s.lane.takeNews()
			_, err := s.lane.begin()
			return errors.Join(err, c.lead.Sync())
		case tasks == nil:
			return store(c.lead, c.lead.Past.Stored())
		case c.lead.Number == 1:
			return store(c.lead, bounded(engine.Checked(s.Config, tasks)))
		default:
			return store(c.lead, c.run.Spooled(bounded(engine.Checked(s.Config, tasks))))
		}
	}
	parts, err := c.run.Parts()
	for _, p := range parts {
		if p.Run == nil || c.spec.Retry != nil {
			continue
		}
		lead, err := leadOfStage(ctx, p.Run)
		if err != nil {
			return err
		}
		if err := errors.Join(forgetCancels(lead), store(lead, lead.Past.Stored()), lead.Leave()); err != nil {
			return err
		}
	}
	return err
}

func store(lead *record.Lead, tasks iter.Seq2[record.Task, error]) error {
	for t, err := range tasks {
		if err != nil {
			return err
		}
		if _, _, err := lead.Add(t); err != nil {
			return err
		}
	}
	lead.Complete()
	return lead.Sync()
}

// StartSuccessor starts a detached coordinator for a run that this process has
// left. It returns a channel that is closed when that one has exited.
func StartSuccessor(ctx context.Context, run *record.Run) (exited <-chan struct{}, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := run.OpenLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(self, successorArgs(ctx, run)...)
	cmd.Args[0] = "jobfan" // the file may be named parallel, which means another command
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

// successorArgs returns the arguments of a coordinator that logs as much as this process.
func successorArgs(ctx context.Context, run *record.Run, flags ...string) []string {
	verbose := zerolog.Ctx(ctx).GetLevel() < zerolog.WarnLevel
	return slices.Concat([]string{SuccessorCommand, fmt.Sprintf("--verbose=%t", verbose)}, flags, []string{run.Path})
}

// passLead starts a detached coordinator, and waits until it has the lead.
func passLead(ctx context.Context, run *record.Run) error {
	last, err := run.Coordinator()
	if err != nil {
		return err
	}
	exited, err := StartSuccessor(ctx, run)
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
