package cli

import (
	"errors"

	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/units"
)

// replay prints and sums up the results of a run that has ended.
func (f *runFlags) replay(run *record.Run) error {
	status, err := run.Status()
	if err != nil {
		return err
	}
	parts, err := run.Parts()
	if err != nil {
		return err
	}
	for _, p := range parts {
		for _, note := range p.Stage.Notes {
			f.con.Sayf("%s", note)
		}
		if p.Run == nil || p.Stage.Error != "" {
			continue
		}
		own, _, err := f.flagsOf(p.Run, f.typed)
		if guest, is := p.Guest(); is && err == nil {
			own, err = f.flagsFrom(append(settingsOf(guest.Flags), f.typed...))
		}
		if err != nil {
			return err
		}
		own.print.KeepOrder, own.print.Stage = false, p.Stage.Name // they come in order
		if status.Steering().Of(p.Stage.Name).Timeout != nil {
			own.cfg.Timeout = 0 // attempts may have had either
		}
		if err := (&reporter{runFlags: own, run: run, own: p.Run}).replay(p.Run); err != nil {
			return err
		}
	}
	f.explainStages(run)
	o := overviewOf(run, status)
	if o.leftAfterDrop() && o.Counts.Cancelled == o.Counts.Dropped { // or a summary has said it
		f.con.Sayf("%s", f.cureAtRest(run, status, "run what is left: ", "resume"))
	}
	if err := fatalIn(status); err != nil || o.State == record.Succeeded {
		return err
	}
	return errTasksFailed
}

func (c *reporter) replay(run *record.Run) error {
	history, err := run.History()
	if err != nil {
		return err
	}
	out, reader := printer.New(c.con, run, c.print), history.Reader()
	blocked := run.Blocked(history.Status)
	for t := range history.Tasks() {
		r, err := history.Result(reader, t.Task)
		if err != nil {
			return err
		}
		if blocked.Has(t.Task) {
			c.tally.unreported++
		} else {
			c.tally.add(r)
		}
		if t.Attempts > 0 || c.print.JSON {
			if err := out.Print(r); err != nil {
				return explainGone(err)
			}
		}
	}
	if n := c.tally.unreported; n > 0 && c.print.Stage != "" {
		c.con.Sayf("stage %s: %s not run, for lack of an earlier result", c.print.Stage, units.Count(n, "task"))
	}
	c.summarise(coordinator.Outcome{Err: fatalIn(history.Status), Cut: !history.Complete(), Timeout: c.cfg.Timeout})
	return out.Close()
}

// fatalIn returns the error that ended a run, if one did.
func fatalIn(status *record.Status) error {
	if why := status.Fatal(); why != "" {
		return errors.New(why)
	}
	return nil
}
