// Package live says what runs in a run at this moment, and why the rest waits. It
// reads only the record, each entry once, and makes no call to Slurm.
//
// A [Watcher] gives a [View] whenever it is asked, and [Runs] finds the runs that are live.
// All text in these may be users', and is not escaped.
package live

import (
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// A View is a run at one moment. It does not change.
type View struct {
	At     time.Time
	State  record.State
	Paused bool
	Counts record.Counts
	// Complete says that the end of the input is recorded.
	Complete bool
	// Error says why jobfan could not do its part.
	Error    string
	Steering record.Steering
	// Stages has one with no name for a run that is no pipeline.
	Stages []Stage
	// Running holds the tasks that have a slot, the oldest first. They may be fewer than Counts has.
	Running []Task
	// Failures holds the largest group first, and those of cancelled tasks last.
	Failures []Failure
	Waits    []Wait
}

// A Stage is how far one has come.
type Stage struct {
	record.StageStatus
	// Left is the time that it is likely to take yet, or 0 if that is not known.
	Left time.Duration
}

// A Task is one that runs, or has ended in a Failure.
type Task struct {
	Stage   string
	Number  int
	Label   string
	Attempt int
	Host    string
	Job     string
	// Began is by the clock of its host.
	Began   time.Time
	Elapsed time.Duration
	// Memory is what it last reported, in bytes, or 0.
	Memory int64
	// Straggler says that it has run far longer than those of its stage that have succeeded.
	Straggler bool
	// Detail is the last line of a failure's stderr, or of jobfan's explanation.
	Detail string
}

// A Failure is the tasks of a stage that ended alike.
type Failure struct {
	Stage string
	// Outcome is zero for tasks that were cancelled after they had started.
	record.Outcome
	Tasks record.TaskSet
	// First holds at most maxFirst of them.
	First []Task
}

// maxFirst bounds the tasks of a Failure that are read.
const maxFirst = 100

// A Wait says why a stage's tasks have not started. With no stage, it is about the whole run.
type Wait struct {
	Stage string
	// Tasks counts those that are pending. It is 0 also if they are not known yet.
	Tasks int
	// For holds phrases to follow "waiting for ".
	For []string
}

// TimeLeft estimates how long the running and the pending tasks will take, if so
// many are done after a time of work. It is 0 if there is nothing to go by.
func TimeLeft(worked time.Duration, done, running, pending int) time.Duration {
	if done <= 0 || running+pending == 0 {
		return 0
	}
	// The running tasks are half done, on average.
	left := float64(max(0, worked)) * (float64(done+running+pending)/(float64(done)+float64(running)/2) - 1)
	return time.Duration(min(left, 1<<62)).Truncate(time.Second) + time.Second
}
