package coordinator

import (
	"context"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file applies requests, whether a Go call or another process makes them.
// A request is recorded first, and then reaches the engines, so a successor
// that starts from the record has the same effect.

const (
	// patience is how long a request waits for a task that is not on the list yet, or is still ending.
	patience = 3 * time.Second
	// clusterPatience is how long its answer waits for the cluster.
	clusterPatience = 10 * time.Second
)

// errLater says that a request cannot be applied just now, and must be tried again.
var errLater = errors.New("the request must wait")

// A Reply is the answer to a request that was applied.
type Reply struct {
	// Text says what changed, for a reader.
	Text string
	// Tasks are those that changed, by stage; outside a pipeline that is "".
	Tasks map[string]record.TaskSet
	// Futures are those of the tasks that a Go program has retried in its own executor.
	Futures []*executor.Future

	applied []engine.Applied
}

// beginSteering keeps as much of what earlier requests have set as the mode says.
func (c *Coordinator) beginSteering() error {
	past := c.lead.Past.Steering()
	switch c.spec.Mode {
	case Anew:
		c.steering.Revision = past.Revision
	case Resume:
		c.steering = past.Yield(c.spec.GivenFor, c.spec.Given)
		c.steering.Paused = false
	case TakeOver:
		c.steering = past
	}
	if reflect.DeepEqual(c.steering, past) {
		return nil
	}
	return c.lead.SaveSteering("", c.steering)
}

// serve answers the requests of other processes, until stop is called.
func (c *Coordinator) serve(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		// A file that cannot be removed, or that NFS still shows, must not be applied again.
		firstSeen, answered := map[string]time.Time{}, map[string]bool{}
		for {
			select {
			case <-c.lead.HasRequests():
			case <-ctx.Done():
				return
			}
			for _, request := range c.lead.Requests() {
				if firstSeen[request.ID].IsZero() {
					firstSeen[request.ID] = time.Now()
				}
				answered[request.ID] = answered[request.ID] || c.answer(ctx, request, firstSeen[request.ID])
			}
		}
	})
	return func() { cancel(); serving.Wait() }
}

// answer applies a request that came as a file, and reports false if that must wait.
func (c *Coordinator) answer(ctx context.Context, request record.Request, since time.Time) bool {
	reply, err := c.apply(ctx, request, since)
	answer := record.Answer{Request: request.ID, Text: reply.Text, Tasks: reply.Tasks}
	if errors.Is(err, errLater) || errors.Is(err, os.ErrClosed) {
		return false
	} else if err != nil {
		answer.Text, answer.Refused = err.Error(), true
	} else {
		go func() { zerolog.Ctx(ctx).Log().Msg("on request: " + reply.Text) }() // a pager may keep it waiting
	}
	_ = c.lead.Answer(answer) // if it cannot be written, the run is at its end, and the sender reads the record
	return true
}

// apply applies a request that was made at a time, and waits until it is in force. A usage error says that nothing has changed.
func (c *Coordinator) apply(ctx context.Context, request record.Request, since time.Time) (reply Reply, err error) {
	c.requests.Lock()
	defer c.requests.Unlock()
	if c.program != nil && c.program.Err() != nil {
		return reply, usage.Errorf("the run's executor starts no more tasks: %w", context.Cause(c.program))
	}
	if ctx.Err() != nil || (c.lead != nil && c.lead.Check() != nil) {
		return reply, errLater
	}
	stages, err := c.stagesFor(request)
	if err != nil {
		return reply, err
	}
	switch verb := request.Verb; {
	case c.isAdopting() && time.Since(since) < clusterPatience:
		return reply, errLater
	case c.lead != nil && c.lead.Past.Applied(request.ID) && verb != record.Retry: // its sender waits for the jobs to follow
		reply, err = c.steer(record.Request{}, c.steering, appliedBefore)
	case verb == record.Set:
		reply, err = c.set(ctx, request, stages)
	case verb == record.Pause, verb == record.Unpause:
		reply, err = c.pause(request)
	case verb == record.Cancel, verb == record.Drop, verb == record.Retry:
		reply, err = c.changeTasks(ctx, request, stages, time.Since(since) < patience)
	default:
		err = usage.Errorf("the run's coordinator is an older jobfan, which does not know the request %q", request.Verb)
	}
	timeUp := time.After(clusterPatience)
	for _, applied := range slices.DeleteFunc(reply.applied, func(a engine.Applied) bool { return a == nil }) {
		select {
		case trouble := <-applied:
			if trouble != nil {
				reply.Text += "\n" + trouble.Error()
			}
		case <-timeUp:
			reply.Text += "\nSlurm has not answered yet; the run's jobs will follow as soon as it does"
			return reply, err
		case <-ctx.Done():
		}
	}
	return reply, err
}

// isAdopting reports whether jobs of an earlier coordinator may be at work that no engine has taken over yet.
func (c *Coordinator) isAdopting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lead != nil && c.lead.Number > 1 && slices.ContainsFunc(c.stages, func(s *stage) bool {
		return s.onCluster() && s.engine == nil && s.unfinished() && s.isDue()
	})
}

// stagesFor returns the stages that a request is for.
func (c *Coordinator) stagesFor(request record.Request) (stages []*stage, err error) {
	var names []string
	for _, s := range c.stages {
		if names = append(names, s.Name); request.Stage == "" || request.Stage == s.Name {
			stages = append(stages, s)
		}
	}
	return stages, checkStage(request, names)
}

// checkStage returns a usage error unless a request suits a run whose stages have these names.
func checkStage(request record.Request, names []string) error {
	switch err := record.CheckStage(request.Stage, names); {
	case err != nil:
		return err
	case request.Stage == "" && len(request.Tasks) > 0 && len(names) > 1:
		return usage.Errorf("each stage of a pipeline numbers its own tasks: add --stage NAME, one of %s", strings.Join(names, ", "))
	case request.Stage != "" && (request.Verb == record.Pause || request.Verb == record.Unpause):
		return usage.Errorf("a pause is for the whole run, not for one stage")
	}
	return nil
}

func (c *Coordinator) pause(request record.Request) (Reply, error) {
	steering := c.steering
	steering.Paused = request.Verb == record.Pause
	var text string
	switch was := c.steering.Paused; {
	case steering.Paused && was:
		text = "the run was paused already"
	case steering.Paused:
		text = "the run is paused: nothing new starts, and running tasks go on"
	case was:
		text = "the run goes on"
	default:
		text = "the run was not paused"
	}
	return c.steer(request, steering, text)
}

// steer records a new steering, and gives it to the engines. It needs c.requests, which is enough to read c.steering.
func (c *Coordinator) steer(request record.Request, steering record.Steering, text string) (Reply, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reply := Reply{Text: text}
	if c.lead != nil {
		if err := c.lead.SaveSteering(request.ID, steering); err != nil {
			return reply, err
		}
	}
	c.steering = steering
	for _, s := range c.stages {
		if controls, err := s.controls(steering); err == nil && s.engine != nil {
			reply.applied = append(reply.applied, s.engine.Adjust(controls))
		}
	}
	return reply, nil
}
