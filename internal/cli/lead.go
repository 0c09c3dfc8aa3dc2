package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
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
	r := &reporter{runFlags: how, leader: l, spoilt: map[int]bool{}}
	s.Config, s.Watch, s.Detailed, s.Apart = how.cfg, r.watch, how.print.JSON, how.stream
	if s.Blocks, s.Ordered = how.blocks, how.print.KeepOrder; s.ReadsStream() && l.spec.KeepOutput > 0 {
		how.print.FreeAfter = keptStream
	}
	if how.gnu != nil {
		printing, _ := how.gnu.Printing(how.print, false, false)
		s.Limit, s.Ordered = how.gnu.Limit, printing.KeepOrder
	}
	l.spec.Stages, l.reporters = append(l.spec.Stages, s), append(l.reporters, r)
}

// leadNew leads a run of the command line's tasks.
func (f *runFlags) leadNew(ctx context.Context, n naming, words []string, tasks coordinator.Tasks, names []string, typing bool) error {
	l := &leader{runFlags: f, typing: typing, spec: coordinator.Spec{Target: n.target(f), Command: f.saved(words)}}
	if n.name == "" && !f.print.Quiet {
		l.spec.KeepOutput = keptOutput
	}
	l.addStage(coordinator.Stage{List: func() (coordinator.Tasks, error) { return tasks, nil }, Names: func() []string { return names }}, f)
	return l.lead(ctx)
}

// lead returns nil if every task succeeded, or if the run goes on in the background.
func (l *leader) lead(ctx context.Context) error {
	l.spec.InJob, l.spec.JobResources, l.detach = l.inJob, l.jobResources, l.detach || l.inJob
	if l.detach && slices.ContainsFunc(l.spec.Stages, coordinator.Stage.ReadsStream) {
		return usage.Errorf("a stream is read only as fast as its tasks run, so this process must stay: save it to a file and give that, or leave out --detach and --coordinator")
	}
	l.spec.Printing = l.con.Printing
	leaveOn := l.leavingSignals()
	ctx, l.cancel = handleSignals(ctx, l.con, leaveOn...)
	l.hangUp = func() {
		if slices.Contains(leaveOn, syscall.SIGHUP) {
			l.cancel(interruption{signal: syscall.SIGHUP, leave: true})
		}
	}
	if l.spec.Run == nil && l.spec.DefaultName == "" && !l.spec.OnCluster() && !l.detach {
		defer headStart()()
	}
	planned := func() {}
	if l.spec.DefaultName != "" {
		planned = postponeCollecting()
	}
	c, err := coordinator.Open(ctx, l.spec)
	planned()
	if led, ok := errors.AsType[*record.LedError](err); ok {
		return fmt.Errorf("%w\n%s", err, l.cureForLed(led))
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
	if l.gnu != nil {
		if err := l.con.Text(func(out io.Writer) error { return l.gnu.Begin(c.Record(), out) }); err != nil {
			l.cancel(err) // the run must be ended in order all the same
		}
	}
	if l.detach {
		err = l.leaveToBackground(ctx, c)
	} else {
		err = l.explainLeft(c.Record(), l.follow(ctx, c))
	}
	if counts, _ := c.Counts(); err == nil && counts.Total() == 0 && l.spec.Run == nil && l.spec.Pipeline == nil && l.gnu == nil {
		l.con.Warn(emptyInput)
	}
	return err
}

// leavingSignals returns those on which the run goes on without this process.
func (l *leader) leavingSignals() []syscall.Signal {
	switch {
	case l.spec.JobName != "": // it has a successor, and TERM is how Slurm ends a job
		return []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM}
	case !l.spec.OnCluster() || l.noRecord || l.detach:
		return nil
	case l.leaveOnTerm:
		return []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM}
	}
	return []syscall.Signal{syscall.SIGHUP}
}

// cureForLed says what to type in place of leading a run that is live.
func (l *leader) cureForLed(led *record.LedError) string {
	cure, change := "", "jobfan set --help"
	if flags := l.typedSettingsFlags(); l.spec.Run == nil {
		cure = "this command has added nothing to it: type it again once the run has ended\n"
	} else if len(flags) > 0 {
		change = l.commandFor(led.Run, slices.Concat([]string{"set"}, stageFlag(l.spec.GivenFor), flags)...)
	}
	if status, err := led.Run.Status(); err == nil && status.Paused() {
		cure += "it is paused; go on with it: " + l.commandFor(led.Run, "unpause") + "\n"
	}
	cure += fmt.Sprintf("wait for it: %s\nchange it:   %s\nor stop it:  %s", l.commandFor(led.Run, "wait"), change, l.commandFor(led.Run, "cancel"))
	if led.Queued() {
		cure += "\nif the job does not start, lead the run from here: " + l.commandFor(led.Run, "resume", "--coordinator", "local")
	}
	return cure
}

// follow shows the run's progress until it ends, and then has the last word.
func (l *leader) follow(ctx context.Context, c *coordinator.Coordinator) error {
	began := time.Now()
	endProgress := func() bool { return false }
	if !l.noProgress {
		endProgress = showProgress(l.con, func() progress {
			counts, complete := c.Counts()
			return progress{Counts: counts, complete: complete, paused: c.Paused(), held: c.Held()}.withStages(c.Working())
		}, c.SucceededBefore(), l.typing)
	}
	err := c.Run(ctx)
	watched, cause := endProgress(), context.Cause(ctx)
	switch {
	case record.Leaving(ctx):
		l.leaveRunning(ctx, c.Record(), err)
		return cause
	case errors.Is(cause, syscall.EPIPE): // the reader has all that it wants
		return cause
	}
	l.explainStages(c.Record())
	if cause != nil {
		if err != nil && !errors.Is(err, errTasksFailed) && !errors.Is(err, cause) {
			l.con.Sayf("%v", err)
		}
		return cause
	}
	if err != nil || (!watched && !l.askedProgress) {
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
func (c *common) explainStages(run *record.Run) {
	var blocked, unasked []string
	for _, s := range run.Stages() {
		if s.Unasked {
			unasked = append(unasked, s.Name)
		} else if s.State == record.Blocked {
			blocked = append(blocked, s.Name)
		} else if s.Error != "" {
			c.con.Sayf("the stage %s failed: %s", s.Name, strings.Replace(s.Error, "in the stage "+s.Name+": ", "", 1))
		}
	}
	if len(unasked) > 0 {
		c.con.Sayf("the retry was for other stages, so these are left as they were: %s", strings.Join(unasked, ", "))
	}
	if len(blocked) > 0 && run.HasFormat2() {
		c.con.Sayf("not finished, for lack of an earlier result: %s", strings.Join(blocked, ", "))
	} else if len(blocked) > 0 {
		c.con.Sayf("not run, for lack of an earlier stage: %s", strings.Join(blocked, ", "))
	}
}

// leaveToBackground passes the lead to a detached coordinator, and prints the run's id.
func (l *leader) leaveToBackground(ctx context.Context, c *coordinator.Coordinator) error {
	job, err := c.Detach(ctx)
	if err != nil {
		return err
	}
	run, where := c.Record(), "in the background"
	if job != "" {
		where = "in Slurm, led by job " + job
	}
	if l.con.Width() > 0 {
		l.con.Sayf("the run goes on %s\nsee how it goes:  %s\nwait for it:      %s",
			where, l.commandFor(run, "status"), l.commandFor(run, "wait"))
	}
	return l.con.Text(func(out io.Writer) error {
		_, err := fmt.Fprintln(out, run.ID())
		return err
	})
}

// leaveRunning says what becomes of a run that was left with err. After a hang-up it starts the next coordinator.
func (l *leader) leaveRunning(ctx context.Context, run *record.Run, err error) {
	stop, _ := errors.AsType[interruption](context.Cause(ctx))
	what, next := "hung up", "wait for them: "+l.commandFor(run, "wait")
	switch status, statusErr := run.Status(); {
	case l.spec.JobName != "":
		what, next = "the coordinator's job is ending", "the next such job takes over"
	case statusErr == nil && !status.Complete():
		next = coordinator.Incomplete(run).Error()
	case stop.signal == syscall.SIGTERM: // whatever ended this process would end another
		next += "\nor lead the run from inside Slurm: " + l.commandFor(run, "resume", "--coordinator", engine.ClusterStrategy().Name)
	case err == nil:
		_, err = coordinator.StartSuccessor(ctx, run)
	}
	if err != nil {
		l.con.Warn(err.Error())
	}
	if stop.signal == syscall.SIGTERM && l.spec.JobName == "" {
		what = "got SIGTERM"
	}
	l.con.Sayf("%s; the run's jobs go on\n%s", what, next)
}
