// Package report gives a program the figures of a run, as jobfan report shows
// them. [Load] reads them from the run's directory, also while the run goes on.
// A figure that is not known is zero.
//
// States are the words of jobfan status: "pending", "running", "succeeded",
// "failed" and "cancelled". A run or a stage that has lost its coordinator is
// "abandoned", and a stage that needs one which did not succeed is "blocked".
package report

import (
	"context"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report"
)

// A Report describes a run at one moment.
type Report struct {
	// Run is the run's id.
	Run, Name, State string
	// Error says why jobfan could not do its part.
	Error   string
	Started time.Time
	// Wall is the time during which some stage was at work.
	Wall time.Duration
	// Stages holds those of a pipeline. Another run has one for each function that it calls, or else a single one.
	Stages []Stage
	Timers []Timer
}

// A Stage sums up its tasks.
type Stage struct {
	Name, State string
	// Error says why it failed, if not for its tasks.
	Error string
	Needs []string
	Wall  time.Duration
	// QueueWait is the median over its Slurm jobs.
	QueueWait time.Duration
	// Busy and CPU are sums over all attempts.
	Busy, CPU time.Duration
	// PeakMemory is the most that a task used, in bytes.
	PeakMemory int64
	// Suggested is what to ask for next time, as a value for --job-resources.
	Suggested string
	// Tasks is empty for a stage that has not started.
	Tasks []Task
}

// A Task is a task with all its attempts, in order.
type Task struct {
	Number int
	// Label and Command are for a reader, and are cut if they are long.
	Label, Command string
	State          string
	Attempts       []Attempt
}

// An Attempt is one try at a task.
type Attempt struct {
	State        string
	Started      time.Time
	Elapsed, CPU time.Duration
	// PeakMemory is in bytes.
	PeakMemory     int64
	Host, SlurmJob string
	// Cause, ExitCode, Signal and Detail describe a failure, as those of an [executor.TaskError] do.
	Cause    executor.Cause
	ExitCode int
	Signal   syscall.Signal
	Detail   string
}

// A Timer sums up all runs of the timers of one name. Each stage is one too.
type Timer struct {
	Name                         string
	Count                        int64
	Total, Min, Median, P95, Max time.Duration
}

// Load reads the run in a directory, such as a Config.RunDir, or the path that jobfan status --json gives.
func Load(ctx context.Context, dir string) (*Report, error) {
	run, err := record.Open(dir)
	if err != nil {
		return nil, err
	}
	status, err := coordinator.StatusOf(ctx, run)
	if err != nil {
		return nil, err
	}
	r, err := report.Read(run, status)
	if err != nil {
		return nil, err
	}
	public := &Report{Run: r.Run, Name: r.Name, State: string(r.State), Error: r.Error, Started: r.Began, Wall: r.Wall}
	for _, s := range r.Stages {
		public.Stages = append(public.Stages, stageOf(s))
	}
	for _, t := range r.Timers {
		public.Timers = append(public.Timers, Timer(t))
	}
	return public, nil
}

func stageOf(s *report.Stage) Stage {
	stage := Stage{
		Name: s.Name, State: string(s.State), Error: s.Error, Needs: s.Needs, Wall: s.Wall, QueueWait: s.QueueWait,
		Busy: s.Busy, CPU: s.CPU, PeakMemory: s.PeakMemory, Suggested: s.Suggested, Tasks: make([]Task, len(s.Tasks)),
	}
	for i, t := range s.Tasks {
		task := Task{Number: t.Number, Label: t.Label, Command: t.Command, State: string(t.State)}
		for _, a := range t.Attempts {
			task.Attempts = append(task.Attempts, Attempt{
				State: string(a.State), Started: a.Began, Elapsed: a.Elapsed, CPU: a.CPU, PeakMemory: a.Memory(),
				Host: a.Host, SlurmJob: a.Job, Cause: a.Cause, ExitCode: a.ExitCode, Signal: a.Signal, Detail: a.Detail,
			})
		}
		stage.Tasks[i] = task
	}
	return stage
}
