package cli

import (
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

func cleanCommand(con *console.Console) *command {
	c := &common{con: con}
	fs := c.flagSet()
	var age *time.Duration
	fs.Var(options.Func(func(text string) error {
		d, err := units.ParseDuration(text)
		age = &d
		return err
	}), "older-than", "delete every run that has been at rest for this `TIME`, such as 30d")
	return &command{
		name: "clean", summary: "delete runs", synopsis: "[flags] RUN... | --older-than TIME",
		about:    "Deletes the records and output of runs. It never deletes one that is live.",
		examples: [2]string{"jobfan clean align", "jobfan clean --older-than 30d"},
		common:   c, flags: options.New(fs, options.Group{Title: "Which", Names: "older-than"}, commonGroup),
		action: func(ctx context.Context, operands []string) error {
			if (age == nil) == (len(operands) == 0) {
				return usage.Errorf("name the runs to delete, or give --older-than TIME, but not both")
			}
			var runs []*record.Run
			var err error
			if age != nil {
				runs, err = c.restingFor(ctx, *age)
			} else {
				runs, err = c.resting(ctx, operands)
			}
			if err != nil {
				return err
			}
			var freed int64
			for _, run := range runs {
				freed += run.Size()
				err = errors.Join(err, run.Remove())
			}
			if err == nil {
				con.Sayf("deleted %s, %s in all", units.Count(len(runs), "run"), humanize.Bytes(uint64(freed)))
			}
			return err
		},
	}
}

// resting returns the runs that refs mean, unless one of them is live.
func (c *common) resting(ctx context.Context, refs []string) (runs []*record.Run, err error) {
	for _, ref := range refs {
		if ref == "" { // an unset variable must not mean the latest run
			return nil, usage.Errorf("the name of a run to delete is empty")
		}
		run, err := c.findRun([]string{ref})
		if err != nil {
			return nil, err
		}
		status, err := coordinator.StatusOf(ctx, run)
		if err != nil {
			return nil, err
		}
		if status.Live() {
			return nil, usage.Errorf("the run %s may still be at work; end it first: %s", c.refOf(run), c.commandFor(run, "cancel"))
		}
		runs = append(runs, run)
	}
	return runs, nil
}

func (c *common) restingFor(ctx context.Context, age time.Duration) (old []*record.Run, err error) {
	root, err := c.root()
	if err != nil {
		return nil, err
	}
	runs, err := root.List()
	for _, run := range runs {
		status, err := coordinator.StatusOf(ctx, run)
		switch {
		case err != nil:
			c.con.Warn("cannot read the run " + run.ID() + ": " + err.Error())
		case time.Since(max(run.Created, status.Coordinator.Seen).Time()) < age:
		case status.Live():
			c.con.Sayf("keeping %s, which may still be at work", c.refOf(run))
		default:
			old = append(old, run)
		}
	}
	return old, err
}
