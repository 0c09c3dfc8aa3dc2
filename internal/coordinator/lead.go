package coordinator

import (
	"context"
	"fmt"
	"os"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// takeLead finds or makes the run, and takes its lead.
func (c *Coordinator) takeLead(ctx context.Context) (err error) {
	if c.run == nil {
		if c.run, err = c.chooseRun(ctx); err != nil {
			return err
		}
	}
	if c.spec.JobName != "" {
		c.lead, err = leadFromJob(ctx, c.run)
	} else {
		c.lead, err = leadOf(ctx, c.run, "")
	}
	return err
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
		cancelLeadJobs(context.WithoutCancel(ctx), c.leadJobs, lead.Job)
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
