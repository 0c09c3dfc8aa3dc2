package cli

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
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
			root, err := c.root()
			if err != nil {
				return err
			}
			if err := root.Sweep(); err != nil {
				con.Warn("cannot remove what an earlier clean has left: " + err.Error())
			}
			cl := cleaner{common: c}
			if age != nil {
				err = cl.removeOlder(ctx, root, *age)
			} else {
				err = cl.removeNamed(ctx, root, operands)
			}
			if err == nil || cl.deleted > 0 {
				con.Sayf("deleted %s, %s in all", units.Count(cl.deleted, "run"), humanize.Bytes(uint64(cl.freed)))
			}
			return err
		},
	}
}

// A cleaner deletes runs, and counts them.
type cleaner struct {
	*common
	deleted int
	freed   int64
}

// removeNamed deletes the runs that refs mean, and none if one of them is live from the start.
func (c *cleaner) removeNamed(ctx context.Context, root record.Root, refs []string) (all error) {
	var runs []*record.Run
	for _, ref := range refs {
		if ref == "" { // an unset variable must not mean the latest run
			return usage.Errorf("the name of a run to delete is empty")
		}
		run, err := root.Find(ref)
		if err != nil {
			return err
		}
		if status, err := coordinator.StatusOf(ctx, run); err != nil {
			return err
		} else if status.Live() && !status.Coordinator.Deleting {
			return c.stillAtWork(run)
		}
		runs = append(runs, run)
	}
	for _, run := range runs {
		live, err := c.remove(ctx, run, func(*record.Status) bool { return true })
		if live {
			err = c.stillAtWork(run)
		} else if beside := record.Root(filepath.Dir(run.Path)); err == nil && beside != root {
			_ = beside.Sweep() // it is no directory of jobfan's, and may not even be readable
		}
		all = errors.Join(all, err)
	}
	return all
}

func (c *cleaner) stillAtWork(run *record.Run) error {
	return usage.Errorf("the run %s may still be at work; end it first: %s", c.refOf(run), c.commandFor(run, "cancel"))
}

func (c *cleaner) removeOlder(ctx context.Context, root record.Root, age time.Duration) error {
	runs, all := root.List()
	for _, run := range runs {
		read := false
		live, err := c.remove(ctx, run, func(status *record.Status) bool {
			read = true
			return status.Coordinator.Deleting || time.Since(max(run.Created, status.Coordinator.Seen).Time()) >= age
		})
		switch {
		case live:
			c.con.Sayf("keeping %s, which may still be at work", c.refOf(run))
		case err != nil && !read:
			c.con.Warn("cannot read the run " + run.ID() + ": " + err.Error())
		default:
			all = errors.Join(all, err)
		}
	}
	return all
}

// remove deletes a run that is due, unless it is live. That another has deleted it is no error.
func (c *cleaner) remove(ctx context.Context, run *record.Run, due func(*record.Status) bool) (live bool, err error) {
	for {
		status, err := coordinator.StatusOf(ctx, run)
		switch {
		case errors.Is(err, record.ErrDeleted):
			return false, nil
		case err != nil || !due(status):
			return false, err
		case status.Live() && !status.Coordinator.Deleting:
			return true, nil
		}
		size := run.Size()
		switch err := run.RemoveAfter(ctx, status.Coordinator); {
		case errors.Is(err, record.ErrOvertaken), errors.Is(err, record.ErrDeleted): // look again
		case err != nil:
			return false, err
		default:
			c.deleted, c.freed = c.deleted+1, c.freed+size
			return false, nil
		}
	}
}
