package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/pipeline"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/shape"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/timing"
)

// A conductor leads a pipeline, and gives each stage a coordinator and a run of its own.
type conductor struct {
	*runFlags
	stages []*stage
	top    *record.Lead

	mu    sync.Mutex
	views []record.Stage
	leads []*record.Lead
	// marks holds, for each stage that has ended, text that changes whenever a task of it runs.
	marks map[string]string
	fatal error
}

// lead runs the stages and gives the lead up. It returns nil if all succeeded.
func (c *conductor) lead(ctx context.Context, top *record.Lead) error {
	c.top, c.marks = top, map[string]string{}
	if err := c.begin(); err != nil {
		return cmp.Or(err, top.Leave())
	}
	if c.detach {
		if err := c.requeueStages(ctx); err != nil {
			return cmp.Or(err, top.Leave())
		}
		return c.leaveToBackground(ctx, top)
	}
	if c.anySlurm() && !c.noRecord {
		defer onHangUp(ctx, func() { c.leaveRunning(top) })()
	}
	stagesCtx, cancel := context.WithCancelCause(runner.WithMachine(ctx, runner.RoomHere()))
	defer cancel(nil)
	defer context.AfterFunc(top.Context(), func() { cancel(context.Cause(top.Context())) })()

	began := time.Now()
	earlier, _ := top.Status() // only the estimate depends on it
	endProgress := showProgress(c.con, c.counts, earlier.Counts().Succeeded, false)
	parsed := make([]*pipeline.Stage, len(c.stages))
	for i, s := range c.stages {
		parsed[i] = s.Stage
	}
	pipeline.Run(parsed, func(p *pipeline.Stage, unmet string) bool {
		i := slices.Index(parsed, p)
		state, err := record.Cancelled, error(nil)
		switch {
		case stagesCtx.Err() != nil:
		case unmet != "":
			state = record.Blocked
		default:
			if state, err = c.runStage(stagesCtx, i); errors.Is(err, syscall.EPIPE) {
				cancel(err)
			}
		}
		c.end(i, state, err)
		return state == record.Succeeded
	})
	if !endProgress() {
		began = time.Time{}
	}

	// Stages that were not reached may have jobs from before.
	err := cmp.Or(c.fatal, c.cancelStages(context.WithoutCancel(ctx), top.Run))
	if errors.Is(err, syscall.EPIPE) {
		return cmp.Or(context.Cause(ctx), err, top.Close())
	}
	closeErr := top.Fail(err)
	return cmp.Or(context.Cause(ctx), err, closeErr, c.concludeStages(c.views, began))
}

// begin records the stages as pending, each with the run that it last had.
func (c *conductor) begin() error {
	earlier := c.top.Stages()
	for _, s := range c.stages {
		view := record.Stage{Name: s.Name, Needs: s.Needs, State: record.Pending}
		if i := slices.IndexFunc(earlier, func(e record.Stage) bool { return e.Name == s.Name }); i >= 0 {
			view.Dir = earlier[i].Dir
		}
		c.views = append(c.views, view)
	}
	c.top.Complete()
	return cmp.Or(c.top.Flush(), c.top.SaveStages(c.views))
}

// requeueStages marks the tasks that failed before as to be run again. A
// detached coordinator would let their failures stand.
func (c *conductor) requeueStages(ctx context.Context) error {
	parts, err := c.top.Parts()
	for _, p := range parts {
		if p.Run == nil {
			continue
		}
		lead, err := p.Run.Lead(ctx)
		if err != nil {
			return err
		}
		if err := cmp.Or(store(lead, lead.Past.Stored()), lead.Leave()); err != nil {
			return err
		}
	}
	return err
}

func (c *conductor) update(i int, change func(*record.Stage)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.views[i])
	c.fatal = cmp.Or(c.fatal, c.top.SaveStages(c.views))
}

func (c *conductor) end(i int, state record.State, err error) {
	c.update(i, func(view *record.Stage) {
		if view.State = state; state == record.Blocked || (err != nil && view.Error == "" && c.marks[view.Name] == "") {
			view.Dir = "" // what it did before is no longer the pipeline's result
		}
		switch {
		case err == nil:
		case errors.Is(err, usage.Err): // its inputs, which are known only now
			view.Error = err.Error()
		default:
			view.Error, c.fatal = err.Error(), cmp.Or(c.fatal, fmt.Errorf("stage %s: %w", view.Name, err))
		}
	})
}

func (c *conductor) counts() (all record.Counts, complete bool) {
	c.mu.Lock()
	leads := slices.Clone(c.leads)
	c.mu.Unlock()
	complete = len(leads) == len(c.stages)
	for _, lead := range leads {
		counts, whole := lead.Counts()
		all, complete = all.Plus(counts), complete && whole
	}
	return all, complete
}

// runStage returns how the stage ended, and why if that was not its tasks' doing.
func (c *conductor) runStage(ctx context.Context, i int) (record.State, error) {
	s := c.stages[i]
	ctx = zerolog.Ctx(ctx).With().Str("stage", s.Name).Logger().WithContext(ctx)
	defer timing.Begin(ctx, s.Name).Stop()
	if s.what.spec.Warm {
		ctx = runner.Resident(ctx)
	}
	tasks, err := s.tasks()
	if err != nil {
		return record.Failed, err
	}
	lead, dir, err := c.leadStage(ctx, i)
	if err != nil {
		return record.Failed, err
	}
	coordinator := &coordinator{runFlags: s.how, top: c.top.Run}
	if !shape.OnSlurm(s.how.cfg) {
		err = c.cancelJobs(ctx, lead)
	}
	if err == nil {
		err = coordinator.execute(ctx, lead, tasks)
	}
	cut := errors.Is(err, executor.ErrCancelled)
	if cut {
		err = nil
	}
	closeErr := lead.Fail(err)
	c.mu.Lock()
	c.marks[s.Name] = fmt.Sprint(dir, " ", lead.Attempts())
	c.mu.Unlock()
	if !errors.Is(err, syscall.EPIPE) {
		coordinator.summarise(lead.Run, err, false)
	}

	switch t := coordinator.tally; {
	case cmp.Or(err, closeErr) != nil:
		return record.Failed, cmp.Or(err, closeErr)
	case t.failed > 0 && (!s.AllowFailures || t.cancelled > 0 || cut):
		return record.Failed, nil
	case t.cancelled > 0 || cut:
		return record.Cancelled, nil
	}
	return record.Succeeded, nil
}

// leadStage takes the lead of the stage's run, which is a new one if a task of
// a stage that it needs has run since its last.
func (c *conductor) leadStage(ctx context.Context, i int) (lead *record.Lead, dir string, err error) {
	s := c.stages[i]
	c.mu.Lock()
	var basis []string
	for _, need := range slices.Sorted(slices.Values(s.Needs)) {
		basis = append(basis, c.marks[need])
	}
	before := c.views[i].Dir
	c.mu.Unlock()
	run, dir, err := c.top.StageRun(s.Name, strings.Join(basis, "\n"))
	if err != nil {
		return nil, "", err
	}
	for _, old := range c.top.StageRuns() {
		if before != dir && old.Name == run.Name && old.Path != run.Path {
			if err := c.cancelLeftJobs(ctx, old); err != nil {
				return nil, "", err
			}
		}
	}
	if lead, err = run.Lead(ctx); err != nil {
		return nil, "", err
	}
	lead.KeepFailures = c.top.KeepFailures
	if err := lead.SaveCommand(*s.how.saved(s.Command)); err != nil {
		return nil, "", cmp.Or(err, lead.Leave())
	}
	c.update(i, func(view *record.Stage) {
		view.State, view.Dir, c.leads = record.Running, dir, append(c.leads, lead)
	})
	return lead, dir, nil
}

// concludeStages says which stages did not succeed, and returns nil if all did.
// With a time at which they began, it also says so.
func (c *common) concludeStages(stages []record.Stage, began time.Time) (err error) {
	var left []string
	for _, s := range stages {
		if s.State != record.Succeeded {
			err = errTasksFailed
		}
		if s.State == record.Blocked {
			left = append(left, s.Name)
		} else if s.Error != "" {
			c.con.Sayf("the stage %s failed: %s", s.Name, s.Error)
		}
	}
	if len(left) > 0 {
		c.con.Sayf("not run, for lack of an earlier stage: %s", strings.Join(left, ", "))
	}
	if err == nil && !began.IsZero() {
		c.con.Sayf("%s succeeded in %s; jobfan report shows where the time went", units.Count(len(stages), "stage"), roughly(time.Since(began)))
	}
	return err
}
