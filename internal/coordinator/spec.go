// Package coordinator leads a run, for the command and the library alike. It
// takes the run's lead, gives each stage an engine once the stages that it needs
// have succeeded, and records how the run ended or passes it on.
//
// The command calls [Open], then [Coordinator.Run] or [Coordinator.Detach], and
// [Coordinator.Close]. A Go program gets a coordinator from [NewExecutor].
// [Send], [Await] and [Cancel] are for a run that another process leads.
package coordinator

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/input/blocks"
	"github.com/jobfan/jobfan/internal/input/snapshot"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
)

// Tasks is a list of tasks, which may be endless, or end in an error.
type Tasks = iter.Seq2[executor.Task, error]

// A Spec is all that a coordinator needs to lead a run.
type Spec struct {
	// Run is the run to go on with. If it is nil, Target chooses one.
	Run    *record.Run
	Target Target
	Mode   Mode
	// Given holds the settings that a Resume changes. They win over those of earlier requests.
	// GivenFor names the stage that they are for, unless they are for all.
	Given    record.Settings
	GivenFor string
	// Retry limits a Resume to the tasks of this request.
	Retry *record.Request
	// InJob makes Detach give the lead to a job of the cluster, with JobResources over the default ones.
	InJob        bool
	JobResources resource.Set
	// JobName is set for the coordinator that runs in such a job.
	JobName string
	// Command is saved in the run, unless it is nil.
	Command *record.Command
	// Pipeline is the text of the pipeline file. Without it, the run is one stage with no name.
	Pipeline []byte
	Stages   []Stage
	// Wishes are for stages with a Plan, but for Redo. Those find their past by the DefaultName, if the Target has none.
	Wishes      record.Wishes
	DefaultName string
	// KeepOutput, unless it is 0, is how many bytes of output a run on this
	// machine keeps if it succeeds.
	KeepOutput int64
	// Printing, unless it is nil, reports whether output is being written, so that
	// its reader can be named if nothing moves. Any goroutine may call it.
	Printing func() bool
}

// A Mode says how much of a run's past a new coordinator keeps. Successes and
// dropped tasks always stand.
type Mode int

const (
	// Anew forgets all that requests have set.
	Anew Mode = iota
	// Resume keeps those settings, ends a pause, and tries what has not succeeded again.
	Resume
	// TakeOver follows a coordinator that left before the end, and keeps all.
	TakeOver
)

// A Target says which run a new list of tasks goes into.
type Target struct {
	// Root is where runs are kept; "" is the default.
	Root record.Root
	// Name finds an earlier run of that name, unless Force is set.
	Name  string
	Force bool
	// Discard removes the run once it has ended.
	Discard bool
	// Snapshot, unless it is nil, is stored in the run before any task is listed.
	Snapshot *snapshot.Snapshot
}

// A Stage is a group of tasks with settings of its own.
type Stage struct {
	Name          string
	Needs         []string
	AllowFailures bool
	Config        executor.Config
	// Warm says that its tasks are requests to warm workers.
	Warm bool
	// Command is saved in the run of a pipeline's stage.
	Command *record.Command
	// List is called when the stage starts. If it is nil, the tasks are the stored ones.
	List func() (Tasks, error)
	// Blocks, unless it is nil, is cut for the stdin of the tasks of a plain run. List is then endless.
	// Ordered says that the watcher holds each result until those before it have come.
	Blocks  *blocks.Input
	Ordered bool
	// Names, unless it is nil, returns what the Labels of the tasks are called, once List has returned them.
	Names func() []string
	// Definition changes with the keys from which a pipeline's List is made, and Globs says that one of them is a glob.
	Definition string
	Globs      bool
	// Warn, unless it is nil, is told of earlier results that may not be what the user expects.
	Warn func(string)
	// Plan takes the place of List, Needs and AllowFailures for tasks that declare files.
	// Either all stages have one, or none. Their tasks then wait for each other one by one.
	Plan *graph.Stage
	// Pooled has Config.Jobs count the local tasks of all such stages together.
	Pooled bool
	// Detailed says that the watcher wants all of the result of a task that is up to
	// date, and Apart that it follows the record itself, which no other stage may then share.
	Detailed, Apart bool
	// Limit, unless it is nil, may end the stage early.
	Limit engine.Limit
	// Watch is called before the stage's first task. ctx ends when the run is
	// told to end, and stop ends the stage with an error.
	Watch func(ctx context.Context, view record.View, stop func(error)) Watcher
}

// A Watcher takes the results of one stage. Its calls come one at a time.
type Watcher interface {
	// Result and Flush end the stage if they fail. An error that wraps
	// executor.ErrCancelled is no fault.
	Result(executor.Result) error
	// Flush follows the last result.
	Flush() error
	// Ended comes last, once the record says how the stage ended. It is left out
	// if another coordinator is to go on.
	Ended(Outcome)
}

// An Outcome is how a stage ended.
type Outcome struct {
	// Err says why jobfan could not do its part.
	Err error
	// Cut says that the stage ended before its input did.
	Cut bool
	// Steered says that requests may have overturned results which the watcher was
	// given, or that it was not given all. The record has the last word.
	Steered bool
	// Run holds the stage's tasks. Unreported counts those that had no result, as they waited for others to the end.
	Run        *record.Run
	Unreported int
	// Planned says that the stage has a Plan, and that the log has said how many of its tasks were up to date.
	Planned bool
	// Timeout is the one that attempts had, or 0 if requests have changed it.
	Timeout time.Duration
}

// OnCluster reports whether any stage runs in jobs, which outlive the coordinator.
func (s Spec) OnCluster() bool { return slices.ContainsFunc(s.Stages, Stage.onCluster) }

func (s Stage) onCluster() bool { return engine.StrategyOf(s.Config).Cluster != nil }
