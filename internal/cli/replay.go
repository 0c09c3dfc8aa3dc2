package cli

import (
	"cmp"
	"errors"
	"time"

	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/record"
)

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
