// Package steer changes a run while it goes on, as jobfan set, pause, unpause,
// cancel --task and retry do. Get a [Run] from [Of], for an executor of this
// program, or from [Open], for a run that any process on any host leads.
//
// Each request returns once it is in force, and is applied at most once. An
// error that wraps [executor.ErrInvalid] says that nothing has changed. Tasks
// are named by their numbers, as in Result.Number.
package steer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// ErrNoCoordinator is wrapped by the error of a request to a run that nobody leads.
var ErrNoCoordinator = errors.New("nobody leads the run")

// A Run takes requests. It is safe for concurrent use.
type Run struct {
	send  func(context.Context, record.Request) (coordinator.Reply, error)
	stage string
}

// Of returns the run of an executor that one of jobfan's own strategies has opened.
func Of(ex executor.Executor) (*Run, error) {
	own, ok := ex.(*coordinator.Executor)
	if !ok {
		return nil, usage.Errorf("an executor of the type %T takes no requests: use one from package local or slurm", ex)
	}
	return &Run{send: own.Apply}, nil
}

// Open returns the run in a directory, such as a Config.RunDir.
func Open(dir string) (*Run, error) {
	run, err := record.Open(dir)
	if err != nil {
		return nil, err
	}
	return &Run{send: func(ctx context.Context, r record.Request) (coordinator.Reply, error) {
		return coordinator.Send(ctx, run, r, false)
	}}, nil
}

// Stage returns a Run whose requests are for one stage of a pipeline.
func (r *Run) Stage(name string) *Run { return &Run{r.send, name} }

// Settings are the fields of [executor.Config] that can change, with their
// meanings there. One that is nil stays as it is.
type Settings struct {
	Jobs, Retries *int
	Timeout       *time.Duration
	// Resources are laid over those of the run, and over a task's own.
	Resources map[string]string
}

// A Task is a task's Number, and in a pipeline its Stage.
type Task struct {
	Stage  string
	Number int
}

// A Change is what a request has done.
type Change struct {
	// Text says so for a reader.
	Text string
	// Tasks holds those that were cancelled, dropped or retried, in order.
	Tasks []Task
	// Futures holds one for each of Tasks, after a retry on a Run from [Of].
	Futures []*executor.Future
}

// Set changes the settings of the tasks that have not started. It stops none that runs.
func (r *Run) Set(ctx context.Context, s Settings) (Change, error) {
	settings := record.Settings{Resources: resource.Layer(nil, s.Resources)}
	if s.Jobs != nil {
		settings.Jobs = new(*s.Jobs)
	}
	if s.Retries != nil {
		settings.Retries = new(*s.Retries)
	}
	if s.Timeout != nil {
		settings.Timeout = new(record.Micros(s.Timeout.Microseconds()))
	}
	if settings.Empty() {
		return Change{}, usage.Errorf("the settings change nothing")
	}
	return r.request(ctx, record.Request{Verb: record.Set, Settings: settings})
}

// Pause starts nothing new until Unpause, and holds the Slurm jobs that wait.
func (r *Run) Pause(ctx context.Context) (Change, error) {
	return r.request(ctx, record.Request{Verb: record.Pause})
}

// Unpause ends a pause.
func (r *Run) Unpause(ctx context.Context) (Change, error) {
	return r.request(ctx, record.Request{Verb: record.Unpause})
}

// Cancel stops the tasks, whether they wait or run, and does not wait for their ends.
func (r *Run) Cancel(ctx context.Context, tasks ...int) (Change, error) {
	return r.requestFor(ctx, record.Cancel, tasks)
}

// Drop is Cancel for tasks that are given up, failed ones too. Their run can
// succeed without them, and they never run again unless Retry names them.
func (r *Run) Drop(ctx context.Context, tasks ...int) (Change, error) {
	return r.requestFor(ctx, record.Drop, tasks)
}

// Retry runs failed, cancelled or dropped tasks again, under their numbers. The
// run must have a record. A result that was handed out stays as it is: the new
// one is in the record, and in Change.Futures.
func (r *Run) Retry(ctx context.Context, tasks ...int) (Change, error) {
	return r.requestFor(ctx, record.Retry, tasks)
}

// RetryFailed is Retry for all the tasks that have failed.
func (r *Run) RetryFailed(ctx context.Context) (Change, error) {
	return r.request(ctx, record.Request{Verb: record.Retry})
}

func (r *Run) requestFor(ctx context.Context, verb record.Verb, tasks []int) (Change, error) {
	if len(tasks) == 0 {
		return Change{}, usage.Errorf("the request to %s names no task", verb)
	}
	request := record.Request{Verb: verb}
	for _, task := range slices.Sorted(slices.Values(tasks)) {
		request.Tasks.Add(task)
	}
	return r.request(ctx, request)
}

func (r *Run) request(ctx context.Context, request record.Request) (Change, error) {
	request.Stage = r.stage
	reply, err := r.send(ctx, request)
	if _, idle := errors.AsType[*coordinator.IdleError](err); idle {
		err = fmt.Errorf("%w: %w", ErrNoCoordinator, err)
	}
	change := Change{Text: reply.Text, Futures: reply.Futures}
	for _, stage := range slices.Sorted(maps.Keys(reply.Tasks)) {
		for number := range reply.Tasks[stage].All() {
			change.Tasks = append(change.Tasks, Task{stage, number})
		}
	}
	return change, err
}
