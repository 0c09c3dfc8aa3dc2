package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file applies requests about tasks in a live run: to a stage that runs, and
// to one that has ended while its pipeline goes on.

// changeTasks applies a request to the stages that it is for. While it is
// patient, it lets the request wait for tasks that may be about to appear.
func (c *Coordinator) changeTasks(ctx context.Context, request record.Request, stages []*stage, patient bool) (reply Reply, err error) {
	if c.flow != nil {
		c.flow.mu.Lock()
		defer c.flow.mu.Unlock()
		c.flow.update() // it may not have started yet
		defer c.flow.update()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.ContainsFunc(c.stages, (*stage).unfinished) {
		return reply, errLater
	}
	// All is checked first, so that the request changes all stages or none.
	var steps []func() error
	for _, s := range stages {
		var step func() error
		switch {
		case s.engine != nil:
			step, err = c.planRunning(s, request, patient, &reply)
		case s.phase == ended && s.saved.Dir != "":
			step, err = c.planEnded(ctx, s, request, &reply)
		case s.phase == active, s.phase == waiting && s.lane != nil && s.lane.due: // its engine is opening or closing
			err = errLater
		case s.phase == waiting && s.lane == nil && s.saved.Dir != "" && s.keepFailures && patient: // a successor is getting to it
			err = errLater
		case len(request.Tasks) > 0 && s.lane != nil && c.flow.graph.Done(s.index):
			err = usage.Errorf("the stage %s has no task to run: try again once the pipeline has ended", s.Name)
		case len(request.Tasks) > 0:
			err = usage.Errorf("the stage %s has not started, so it has no tasks yet", s.Name)
		}
		if err != nil {
			return Reply{}, err
		}
		if step != nil {
			steps = append(steps, step)
		}
	}
	for _, step := range steps {
		if err := step(); errors.Is(err, engine.ErrEnding) {
			return Reply{}, errLater // it will be at rest soon, and those that were changed know the request's id
		} else if err != nil {
			return Reply{}, err
		}
	}
	reply.Text = cmp.Or(reply.Text, nothingToRetry)
	return reply, nil
}

// planRunning returns the step that applies a request to a stage that runs, or nil if none is needed.
func (c *Coordinator) planRunning(s *stage, request record.Request, patient bool, reply *Reply) (step func() error, err error) {
	e := s.engine
	if s.lead == nil {
		return planUnrecorded(e, request, reply)
	}
	status := s.lead.Status()
	if s.saved.Shared {
		status.Limit(s.saved.Tasks)
	}
	switch marks, unread := status.Marks(), request.Tasks.Minus(status.Listed()); {
	case status.Applied(request.ID):
		reply.add(s.Name, selection{appliedBefore: true})
		reply.applied = append(reply.applied, e.Stop(nil, false)) // the jobs may not have followed yet
		return nil, nil
	case !status.Complete() && (s.keepFailures || (patient && len(unread) > 0)):
		return nil, errLater
	case !status.Complete() && len(unread) > 0:
		return nil, usage.Errorf("the input is still being read, and has given no task %d yet: try again later", unread[0][0])
	case request.Verb == record.Retry:
		for id := range request.Tasks.All() {
			// A worker may yet be ending a task that the engine has given up.
			if marks.Reason(id) != nil && (e.IsOpen(id) || (patient && status.InJob(id))) {
				return nil, errLater
			}
		}
	}
	sel, err := selectTasks(request, status.Listed(), func(id int) record.Standing {
		t := status.Standing(id)
		if len(request.Tasks) == 0 && s.lane.hasLeftOut(id) {
			t.State = record.Cancelled // so that a retry of all passes it over
		}
		if (t.State == record.Pending || t.State == record.Running) && !e.IsOpen(id) && !s.lane.holds(id) {
			t.State = record.Cancelled // which leaves no entry before the first attempt
		}
		return t
	})
	if err != nil {
		return nil, err
	}
	if err := s.lane.checkRequest(e, status, request, sel); err != nil {
		return nil, err
	}
	if reply.add(s.Name, sel); len(sel.tasks) == 0 {
		return nil, nil
	}
	if request.Verb != record.Retry {
		return func() error {
			if err := sel.save(s.lead, request.ID, nil); err != nil {
				return err
			}
			s.steered, reply.applied = true, append(reply.applied, e.Stop(sel.tasks, request.Verb == record.Drop))
			if request.Verb == record.Drop {
				s.lane.drop(sel.tasks)
			}
			return nil
		}, nil
	}
	if e.Draining() {
		return nil, usage.Errorf("so many tasks have failed that nothing new starts (--max-failures): retry once the run has ended")
	}
	for id := range sel.tasks.All() {
		if e.IsOpen(id) { // its result is on its way
			return nil, errLater
		}
	}
	return func() (err error) {
		if s.steered = true; s.lane != nil {
			return s.lane.retry(s, sel, request.ID)
		}
		reply.Futures, err = e.Retry(sel.tasks, sel.failures, func() error { return sel.save(s.lead, request.ID, nil) })
		return err
	}, nil
}

const appliedBefore = "the request had been applied by a coordinator that has gone since"

func planUnrecorded(e *engine.Engine, request record.Request, reply *Reply) (step func() error, err error) {
	if request.Verb == record.Retry {
		return nil, usage.Errorf("a run with no record forgets its tasks as they end: set Config.RunDir, or submit them again")
	}
	// With no record, to drop a task is only to cancel it with another reason.
	cancel := request
	cancel.Verb = record.Cancel
	sel, err := selectTasks(cancel, e.Taken(), func(id int) record.Standing {
		if e.IsOpen(id) {
			return record.Standing{State: record.Running}
		}
		return record.Standing{State: record.Cancelled}
	})
	reply.add("", sel)
	return func() error {
		reply.applied = append(reply.applied, e.Stop(sel.tasks, request.Verb == record.Drop))
		return nil
	}, err
}

// planEnded is planRunning for a stage that has ended, which the step starts again.
func (c *Coordinator) planEnded(ctx context.Context, s *stage, request record.Request, reply *Reply) (step func() error, err error) {
	run, err := c.run.OpenStage(s.saved)
	if err != nil {
		return nil, err
	}
	sel, err := selectResting(run, request)
	if err != nil {
		return nil, err
	}
	if why := c.whyNotAgain(s); why != "" && len(sel.tasks) > 0 {
		if request.Stage != "" {
			return nil, usage.Errorf("%s", why)
		}
		reply.say("", "left out, as "+why)
		return nil, nil
	}
	if reply.add(s.Name, sel); len(sel.tasks) == 0 {
		return nil, nil
	}
	return func() error {
		if err := saveInStage(ctx, run, request.ID, sel); err != nil {
			return err
		}
		s.keepFailures, s.steered, s.only = true, true, new(record.TaskSet)
		if request.Verb == record.Retry {
			s.only = &sel.tasks
		}
		c.restart(s)
		c.saveStages()
		c.changed.Signal()
		return nil
	}, nil
}

// whyNotAgain says why a stage that has ended cannot start again while its pipeline goes on, or returns "".
func (c *Coordinator) whyNotAgain(s *stage) string {
	if s.lane != nil {
		return fmt.Sprintf("the stage %s has ended: try again once the pipeline has", s.Name)
	}
	for _, later := range c.stages {
		if slices.Contains(later.needs, s) && (later.phase == active || later.lead != nil) {
			return fmt.Sprintf("the stage %s has gone on from the results of %s: try again once the pipeline has ended", later.Name, s.Name)
		}
	}
	return ""
}

// restart makes a stage pending again, with those that it had blocked. It needs c.mu.
func (c *Coordinator) restart(s *stage) {
	s.phase, s.saved.State, s.saved.Error, s.saved.Unasked = waiting, record.Pending, "", false
	for _, later := range c.stages {
		if slices.Contains(later.needs, s) && later.phase == ended {
			c.restart(later)
		}
	}
}
