package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/units"
)

// A leader is a command that leads a run. The coordinator does the leading;
// this prints what comes of it.
type leader struct {
	*runFlags
	spec coordinator.Spec
	// typing says that the user may be typing the inputs at the terminal.
	typing bool

	reporters []*reporter
	// cancel ends the run, and hangUp does what a hang-up would.
	cancel func(error)
	hangUp func()
}

// addStage adds a stage to the spec, with its flags, and prints its results.
func (l *leader) addStage(s coordinator.Stage, how *runFlags) {
	r := &reporter{runFlags: how, leader: l}
	s.Config, s.Watch = how.cfg, r.watch
	l.spec.Stages, l.reporters = append(l.spec.Stages, s), append(l.reporters, r)
}

// leadNew leads a run of the command line's tasks.
func (f *runFlags) leadNew(ctx context.Context, n naming, words []string, tasks coordinator.Tasks, typing bool) error {
	l := &leader{runFlags: f, typing: typing, spec: coordinator.Spec{Target: n.target(f), Command: f.saved(words)}}
	if n.name == "" && !f.print.Quiet {
		l.spec.KeepOutput = keptOutput
	}
	l.addStage(coordinator.Stage{List: func() (coordinator.Tasks, error) { return tasks, nil }}, f)
	return l.lead(ctx)
}

// lead returns nil if every task succeeded, or if the run goes on in the background.
func (l *leader) lead(ctx context.Context) error {
	var leaveOn []syscall.Signal
	if l.spec.OnCluster() && !l.noRecord && !l.detach {
		leaveOn = append(leaveOn, syscall.SIGHUP)
	}
	ctx, l.cancel = handleSignals(ctx, l.con, leaveOn...)
	l.hangUp = func() {
		if len(leaveOn) > 0 {
			l.cancel(interruption{signal: syscall.SIGHUP, leave: true})
		}
	}
	c, err := coordinator.Open(ctx, l.spec)
	if led, ok := errors.AsType[*record.LedError](err); ok {
		return fmt.Errorf("%w\nwait for it: %s\nor stop it:  %s", err, l.commandFor(led.Run, "wait"), l.commandFor(led.Run, "cancel"))
	} else if err != nil {
		return err
	}
	defer func() {
		if err := c.Close(); err != nil {
			l.con.Warn(err.Error())
		}
	}()
	for _, r := range l.reporters {
		r.run = c.Record()
	}
	if l.detach {
		err = l.leaveToBackground(ctx, c)
	} else {
		err = l.follow(ctx, c)
	}
	if counts, _ := c.Counts(); err == nil && counts.Total() == 0 && l.spec.Run == nil && l.spec.Pipeline == nil {
		l.con.Warn(emptyInput)
	}
	return err
}

// follow shows the run's progress until it ends, and then has the last word.
func (l *leader) follow(ctx context.Context, c *coordinator.Coordinator) error {
	began := time.Now()
	endProgress := showProgress(l.con, c.Counts, c.SucceededBefore(), l.typing)
	err := c.Run(ctx)
	watched, cause := endProgress(), context.Cause(ctx)
	switch {
	case record.Leaving(ctx):
		l.leaveRunning(ctx, c.Record(), err)
		return cause
	case errors.Is(cause, syscall.EPIPE): // the reader has all that it wants
		return cause
	}
	l.explainStages(c.Record().Stages())
	if cause != nil {
		if err != nil && !errors.Is(err, errTasksFailed) && !errors.Is(err, cause) {
			l.con.Sayf("%v", err)
		}
		return cause
	}
	if err != nil || !watched {
		return err
	}
	took, counted := roughly(time.Since(began)), l.reporters[0].tally
	if l.spec.Pipeline != nil {
		l.con.Sayf("%s succeeded in %s; jobfan report shows where the time went", units.Count(len(l.reporters), "stage"), took)
	} else if ran := counted.succeeded - counted.skipped; ran > 0 {
		l.con.Sayf("%s succeeded in %s", units.Count(ran, "task"), took)
	}
	return nil
}

// explainStages says which of a pipeline's stages failed before any task, or were not run.
func (c *common) explainStages(stages []record.Stage) {
	var blocked []string
	for _, s := range stages {
		if s.State == record.Blocked {
			blocked = append(blocked, s.Name)
		} else if s.Error != "" {
			c.con.Sayf("the stage %s failed: %s", s.Name, s.Error)
		}
	}
	if len(blocked) > 0 {
		c.con.Sayf("not run, for lack of an earlier stage: %s", strings.Join(blocked, ", "))
	}
}

// leaveToBackground passes the lead to a detached coordinator, and prints the run's id.
func (l *leader) leaveToBackground(ctx context.Context, c *coordinator.Coordinator) error {
	if err := c.Detach(ctx); err != nil {
		return err
	}
	run := c.Record()
	if l.con.Width() > 0 {
		l.con.Sayf("the run goes on in the background\nsee how it goes:  %s\nwait for it:      %s",
			l.commandFor(run, "status"), l.commandFor(run, "wait"))
	}
	return l.con.Text(func(out io.Writer) error {
		_, err := fmt.Fprintln(out, run.ID())
		return err
	})
}

// leaveRunning says what becomes of a run that was left with err, and starts its next coordinator.
func (l *leader) leaveRunning(ctx context.Context, run *record.Run, err error) {
	next := "wait for them: " + l.commandFor(run, "wait")
	if status, statusErr := run.Status(); statusErr == nil && !status.Complete() {
		next = coordinator.Incomplete(run).Error()
	} else if err == nil {
		_, err = coordinator.StartSuccessor(ctx, run)
	}
	if err != nil {
		l.con.Warn(err.Error())
	}
	l.con.Sayf("hung up; the run's jobs go on\n%s", next)
}
