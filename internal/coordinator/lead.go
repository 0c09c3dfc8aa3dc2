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
	c.lead, err = c.run.Lead(ctx)
	return err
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
	status, err := run.Status()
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
	lead, err := run.Lead(ctx)
	switch {
	case err != nil:
		return err
	case lead.Past.Ended():
		return lead.Restore()
	}
	return lead.Fail(why)
}
