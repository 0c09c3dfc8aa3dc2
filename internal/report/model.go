// Package report says where the time of a run went, and what to ask Slurm for
// next time. [Read] makes a [Report] from a run's record, and each Write
// function shows it in one format. All formats show the same figures.
package report

import (
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
)

// A Report describes a run. One that is no pipeline has a single stage, or one
// for each function that a program has called. In all of it, a figure that is not known is zero.
type Report struct {
	Run, Name string
	// Title is the command, or the pipeline file.
	Title string
	// State, Error and Paused are those that jobfan status gives.
	State  record.State
	Error  string
	Paused bool
	// Pipeline says that commands find a task by its stage and its number.
	Pipeline bool
	// Written is when the record was read.
	Written time.Time
	// Began is when the first work began. Every At counts from it.
	Began time.Time
	// Wall leaves out the pauses between one coordinator and the next.
	Wall   time.Duration
	Stages []*Stage
	// CriticalPath is the chain of stages that decided when the run ended.
	CriticalPath []*Stage
	Timers       []Timer
	// Results is nil until AddResults, and stays so if no task has reported anything.
	Results *Results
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
	// Error says why it failed, if not for its tasks.
	Error string
	// Waiting holds what its pending tasks wait for, as phrases to follow "waiting for".
	Waiting []string
	// Failures groups the tasks that have had a failed attempt.
	Failures []Failure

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
	// Queued has a wait for each array with jobs that are still in the queue. No figure counts them.
	Queued []Wait

	// work is when it was at work.
	work periods
	// fromPython says that its resources are a keyword's, and no flag's.
	fromPython bool
	// mayHaveResults says that some attempt has reported or returned something, or has yet to say so.
	mayHaveResults bool
}

// SuggestionToPaste returns Suggested as it is written in a command or in Python, or "".
func (s *Stage) SuggestionToPaste() string {
	switch {
	case s.Suggested == "":
		return ""
	case s.fromPython:
		return "job_resources=" + strconv.Quote(s.Suggested)
	}
	return input.CommandLine([]string{"--job-resources", s.Suggested})
}

// A Task is a task with all its attempts, in order.
type Task struct {
	Number int
	// Label is its name for a reader.
	Label string
	// Command and Inputs are cut after maxText bytes, as a run may hold gigabytes of them.
	Command, Inputs string
	State           record.State
	Attempts        []Attempt
	// Dropped and Blocked say that it is cancelled as the user gave it up, or for lack of an earlier result.
	Dropped, Blocked bool
	// Asked is the resources of its last attempt.
	Asked resource.Set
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

// CPU returns the CPU time of all the task's attempts.
func (t Task) CPU() (sum time.Duration) {
	for _, a := range t.Attempts {
		sum += a.CPU
	}
	return sum
}

// PeakMemory returns the most that one of the task's attempts used.
func (t Task) PeakMemory() (most int64) {
	for _, a := range t.Attempts {
		most = max(most, a.Memory())
	}
	return most
}

// Standing returns the task's state as a reader is told it.
func (t Task) Standing() record.State {
	switch {
	case t.Dropped:
		return record.Dropped
	case t.Blocked:
		return record.Blocked
	}
	return t.State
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
	Signal             syscall.Signal
	// Why says why a task with files had to run.
	Why string
	// Detail is the end of stderr after a failure.
	Detail string
	Spans  []Span
	// Began is the time of day, which At cannot give after a pause. It is zero
	// if the attempt's job ended before it could start.
	Began time.Time

	// stderr is nil if it is empty.
	stderr *record.Output
}

// Memory returns the attempt's peak. An old run knows only that of its largest process.
func (a Attempt) Memory() int64 { return max(a.PeakMemory, a.MaxRSS) }

// StderrSize returns how many bytes the attempt has written to stderr.
func (a Attempt) StderrSize() int64 {
	if a.stderr == nil {
		return 0
	}
	return a.stderr.Len()
}

// StderrEnd reads at most the last n bytes of the attempt's stderr from the record.
func (a Attempt) StderrEnd(n int64) (string, error) {
	if a.stderr == nil {
		return "", nil
	}
	var text strings.Builder
	_, err := a.stderr.After(max(0, a.stderr.Len()-n)).WriteTo(&text)
	return text.String(), err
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
