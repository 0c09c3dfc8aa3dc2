package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/shape"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// naming chooses the run that a command's tasks go into.
type naming struct {
	name  string
	force bool
}

var namingGroups = []options.Group{{Title: "Running again", Names: "name force"}}

func (n *naming) register(fs *flag.FlagSet) {
	fs.Var(options.Func(func(text string) error {
		if n.name = text; strings.TrimSpace(text) == "" {
			return errors.New("want a name that is not empty")
		}
		return nil
	}), "name", "give the run a `NAME`; the same name again skips the tasks that have succeeded")
	fs.BoolVar(&n.force, "force", false, "with --name, run every task again")
}

func (n *naming) check(f *runFlags) error {
	if n.name != "" && f.noRecord {
		return usage.Errorf("a name is for finding the run's record again: leave out --name or --no-record")
	}
	return nil
}

// withRun has work lead the run that n chooses, and removes a new run that is of no use.
func (f *runFlags) withRun(ctx context.Context, n naming, work func(context.Context, *record.Lead) (keep bool, err error)) error {
	ctx = handleSignals(ctx, f.con)
	root, err := f.root()
	// Slurm's nodes do not share this machine's temporary directory.
	if f.noRecord && f.dir == "" && !shape.OnSlurm(f.cfg) && !f.anySlurm {
		var dir string
		if dir, err = os.MkdirTemp("", "jobfan-"); err != nil {
			return &record.WriteError{Dir: os.TempDir(), Err: err}
		}
		defer os.RemoveAll(dir)
		root = record.Root(dir)
	}
	if err != nil {
		return err
	}
	run, err := f.choose(ctx, root, n)
	if err != nil {
		return err
	}
	lead, err := f.takeLead(ctx, run)
	if err != nil {
		return err
	}
	keep, err := work(ctx, lead)
	if lead.Number == 1 && (f.noRecord || !keep) && len(lead.Submissions()) == 0 {
		if err := run.Remove(); err != nil {
			f.con.Warn("cannot remove the run's record: " + err.Error())
		}
	}
	return err
}

func (c *common) choose(ctx context.Context, root record.Root, n naming) (*record.Run, error) {
	if n.name == "" {
		return root.New()
	}
	run, err := root.Named(n.name, false)
	if err != nil || !n.force {
		return run, err
	}
	if last, err := run.Coordinator(); err != nil || last.Number == 0 {
		return run, err
	}
	// The old run stays, under its id, but must not go on beside the new one.
	if status, err := run.Status(); err != nil {
		return nil, err
	} else if status.Live() {
		lead, err := c.takeLead(ctx, run)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(c.cancelJobs(ctx, lead), c.cancelStages(ctx, run), lead.Close()); err != nil {
			return nil, err
		}
	}
	return root.Named(n.name, true)
}

// takeLead is Run.Lead, with the cure for a run that is being led.
func (c *common) takeLead(ctx context.Context, run *record.Run) (*record.Lead, error) {
	lead, err := run.Lead(ctx)
	if _, ok := errors.AsType[*record.LedError](err); ok {
		err = fmt.Errorf("%w\nwait for it: %s\nor stop it:  %s", err, c.commandFor(run, "wait"), c.commandFor(run, "cancel"))
	}
	return lead, err
}
