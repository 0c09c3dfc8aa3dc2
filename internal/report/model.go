// Package report says where the time of a run went, and what to ask Slurm for
// next time. [Read] makes a [Report] from a run's record, and each Write
// function shows it in one format. All formats show the same figures.
package report

import (
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
)

// A Report describes a run. One that is no pipeline has a single stage, or one
// for each function that a client has called. In all of it, a figure that is not known is zero.
type Report struct {
	Run, Name string
	// Title is the command, or the pipeline file.
	Title string
	// Began is when the first work began. Every At counts from it.
	Began time.Time
	// Wall leaves out the pauses between one coordinator and the next.
	Wall   time.Duration
	Stages []*Stage
	// CriticalPath is the chain of stages that decided when the run ended.
	CriticalPath []*Stage
	Timers       []Timer
}

// A Stage sums up its tasks.
type Stage struct {
	Name   string
	Needs  []string
	State  record.State
	Slurm  bool
	Counts record.Counts
	// Function says that it is the calls of one function, whose needs are not known.
	Function bool

	At, Wall time.Duration
	// End is later than At plus Wall if other stages worked while it was paused.
	End time.Duration
	// QueueWait is the median over its Slurm jobs, and MaxQueueWait the longest.
	QueueWait, MaxQueueWait time.Duration
	// Busy and CPU are sums over all attempts.
	Busy, CPU time.Duration
	// Efficiency is CPU over Busy times the CPUs that a task asked for.
	Efficiency float64
	// PeakMemory is the most that a task used, and AskedMemory what one asked for.
	PeakMemory, AskedMemory int64
	// Suggested is a value for --job-resources.
	Suggested string

	Tasks []Task
	// Slowest holds indices into Tasks, the slowest first.
	Slowest []int
	Waits   []Wait

	// work is when it was at work.
	work periods
}

// SuggestedFlag returns Suggested as words to paste into a command, or "".
func (s *Stage) SuggestedFlag() string {
	if s.Suggested == "" {
		return ""
	}
	return input.CommandLine([]string{"--job-resources", s.Suggested})
}

// A Task is a task with all its attempts, in order.
type Task struct {
	Number int
	// Label is its name for a reader.
	Label string
	// Command and Inputs are cut after MaxText bytes, as a run may hold gigabytes of them.
	Command, Inputs string
	State           record.State
	Attempts        []Attempt
	// stored is where the whole texts are, if one was cut.
	stored *record.TaskReader
}

// Busy returns the time of all the task's attempts.
func (t Task) Busy() (sum time.Duration) {
	for _, a := range t.Attempts {
		sum += a.Elapsed
	}
	return sum
}

// An Attempt is one try at a task.
type Attempt struct {
	Number           int
	At, Elapsed, CPU time.Duration
	// MaxRSS is the peak of its largest process, and PeakMemory that of all together.
	MaxRSS, PeakMemory int64
	Host, Job          string
	Slot               int
	State              record.State
	Cause              executor.Cause
	ExitCode           int
	// Detail is the end of stderr after a failure.
	Detail string
	Spans  []Span
	// Began is the time of day, which At cannot give after a pause. It is zero
	// if the attempt's job ended before it could start.
	Began time.Time
}

// A Span is one run of a timer inside an attempt.
type Span struct {
	Name        string
	At, Elapsed time.Duration
}

// A Wait is the time that a Slurm job spent in the queue.
type Wait struct {
	Job, Host   string
	At, Elapsed time.Duration
}

// A Timer sums up all runs of the timers of one name. Each stage is one too.
type Timer struct {
	Name                         string
	Count                        int64
	Total, Min, Median, P95, Max time.Duration
}
