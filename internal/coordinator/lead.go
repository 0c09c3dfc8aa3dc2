package coordinator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// takeLead finds or makes the run, and takes its lead.
func (c *Coordinator) takeLead(ctx context.Context) (err error) {
	if c.run != nil {
		return c.run.OrDeleted(c.leadRun(ctx))
	}
	// A run that is deleted under a new list of tasks is simply made anew.
	const mostTries = 3
	for range mostTries {
		if c.run, err = c.chooseRun(ctx); err == nil {
			err = c.leadRun(ctx)
		}
		if !errors.Is(err, record.ErrDeleted) && !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

// leadRun takes the lead of c.run, unless a stored list is to be run that only its Go program can.
func (c *Coordinator) leadRun(ctx context.Context) error {
	if c.spec.Run == nil || !c.run.LedByProgram() {
		return c.becomeLead(ctx)
	}
	status, err := c.run.Status()
	if err != nil {
		return err
	}
	if err := NeedsProgram(c.run, status); err != nil {
		return err
	}
	if err := c.becomeLead(ctx); err != nil {
		return err
	}
	// The program may have seemed to live, on another host.
	if err := NeedsProgram(c.run, c.lead.Past.Status); err != nil {
		return errors.Join(err, c.lead.Restore())
	}
	return nil
}

func (c *Coordinator) becomeLead(ctx context.Context) (err error) {
	c.found.Store(c.run)
	if c.spec.JobName != "" {
		c.lead, err = leadFromJob(ctx, c.run)
	} else if err = c.checkNotQueued(ctx); err == nil {
		c.lead, err = leadOf(ctx, c.run, "")
	}
	return err
}

// checkNotQueued refuses to replace a coordinator's job that waits in the queue
// with one just like it: that run is live. Asking for another job, or for none,
// is the way out for a run whose job does not start.
func (c *Coordinator) checkNotQueued(ctx context.Context) error {
	if !c.spec.InJob {
		return nil
	}
	status, err := StatusOf(ctx, c.run)
	if err == nil && status.NextJob != "" && maps.Equal(status.LeadJobs().Resources, c.leadJobs.Resources) {
		return &record.LedError{Run: c.run, Coordinator: record.Coordinator{Job: status.NextJob}}
	}
	return err
}

// leadOf takes the lead of a run, for a process in the given job or in none. If
// the last coordinator ran in a job, Slurm says at once whether that is over,
// where watching for signs of life takes long. Only a silent one is watched.
func leadOf(ctx context.Context, run *record.Run, job string) (*record.Lead, error) {
	as := record.Candidate{Job: job}
	if last, err := run.Coordinator(); err == nil && last.Job != "" && last.MayLive() {
		status, err := (&statusPoller{run: run, doubtLocal: true}).status(ctx)
		switch {
		case err != nil:
			return nil, err
		case !status.Coordinator.MayLive():
			as.After = status.Coordinator.Number
		case status.Coordinator.SeenLately() && !status.Ended():
			return nil, &record.LedError{Run: run, Coordinator: status.Coordinator}
		}
	}
	return run.LeadAs(ctx, as)
}

// leadFromJob takes the lead for a coordinator in a job. Slurm may start that
// while the last one is still on its way out, or stuck with a node that has died.
func leadFromJob(ctx context.Context, run *record.Run) (*record.Lead, error) {
	for began := time.Now(); ; {
		lead, err := leadOf(ctx, run, cluster().OwnJob())
		if !isLed(err) || time.Since(began) > 2*record.VisibilityLag {
			return lead, err
		}
		if err := clock.Sleep(ctx, min(250*time.Millisecond+time.Since(began)/2, 15*time.Second)); err != nil {
			return nil, err
		}
	}
}

func isLed(err error) bool {
	_, led := errors.AsType[*record.LedError](err)
	return led
}

// leadOfStage takes the lead of a stage's run, for the holder of the pipeline's.
// The stage's last coordinator was that of the pipeline too, so it is gone.
func leadOfStage(ctx context.Context, run *record.Run) (*record.Lead, error) {
	last, err := run.Coordinator()
	if err != nil {
		return nil, err
	}
	return run.LeadAs(ctx, record.Candidate{After: last.Number})
}

// end records that a run or a stage has ended, with a fault or with nil, and gives up its lead.
func (c *Coordinator) end(ctx context.Context, lead *record.Lead, fault error) error {
	if lead == c.lead && lead.Job != "" && lead.Check() == nil {
		c.stopQueueing()
		// Until the end is on record, the run needs its successor.
		defer cancelLeadJobs(context.WithoutCancel(ctx), c.leadJobs, lead.Job)
	}
	return lead.Fail(fault)
}

func (c *Coordinator) chooseRun(ctx context.Context) (*record.Run, error) {
	target := c.spec.Target
	root, err := c.chooseRoot()
	if err != nil {
		return nil, err
	}
	if target.Name == "" {
		return root.New()
	}
	run, err := root.Named(target.Name, false)
	if err != nil || !target.Force {
		return run, err
	}
	c.found.Store(run)
	status, err := StatusOf(ctx, run)
	if err != nil || status.Coordinator.Number == 0 {
		return run, err
	}
	// The old run stays, under its id, but must not go on beside the new one.
	if status.Live() {
		if err := endAbandoned(ctx, run); err != nil {
			return nil, err
		}
	}
	return root.Named(target.Name, true)
}

func (c *Coordinator) chooseRoot() (root record.Root, err error) {
	switch target := c.spec.Target; {
	case c.tempRoot != "":
		return record.Root(c.tempRoot), nil
	case target.Root != "":
		return target.Root, nil
	case !target.Discard || c.spec.OnCluster(): // nodes do not share this machine's temporary directory
		return record.DefaultRoot()
	}
	if c.tempRoot, err = os.MkdirTemp("", "jobfan-"); err != nil {
		return "", &record.WriteError{Dir: os.TempDir(), Err: err}
	}
	return record.Root(c.tempRoot), nil
}

// Enter goes to the directory that a run's tasks mean their paths in. Call it
// before going on with a run that another process began.
func Enter(run *record.Run) error {
	if err := process.Chdir(string(run.WorkDir)); err != nil {
		return fmt.Errorf("cannot go to the directory that the run was started from: %w", err)
	}
	return nil
}

// Fail ends a run that no coordinator can go on with, and records why.
func Fail(ctx context.Context, run *record.Run, why error) error {
	lead, err := leadOf(ctx, run, "")
	switch {
	case err != nil:
		return err
	case lead.Past.Ended():
		return lead.Restore()
	}
	if jobs := lead.Past.LeadJobs(); jobs.Name != "" {
		cancelLeadJobs(ctx, jobs, cluster().OwnJob())
	}
	return lead.Fail(why)
}
