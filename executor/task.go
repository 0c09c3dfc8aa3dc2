package executor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A Task is one command, one call of a function, or one request to a warm worker.
//
// Its identity in a recorded run is its content: all but Resources, Labels, Label and After.
type Task struct {
	// Args is the program and its arguments. No shell reads them. With Input, it
	// is the warm worker to ask, in place of Config.Warm.
	Args []string
	// Func names a function from Define. Func.Task sets it.
	Func string
	// Input is the function's argument, or the data for a warm worker. It is
	// encoded as JSON when it is submitted, and is a json.RawMessage in a Result.
	Input any
	// Parameters is a JSON object that a warm worker gets beside Input.
	Parameters json.RawMessage
	// Env holds KEY=VALUE pairs that are added to the inherited environment.
	Env []string
	// Dir is the working directory. The default is that of the submitter.
	Dir string
	// Resources overrides Config.Resources for this task.
	Resources map[string]string
	// Labels are the inputs that the task was made from, for reports.
	Labels []string
	// Label names the task in jobfan status, in reports and for --task. Its first 200 bytes are kept.
	// The default is what tells its Labels from those of the others, or else its command or call.
	Label string
	// Container is an image, in which Apptainer runs the command.
	Container string

	// Reads and Writes are the task's files or directories, relative to the
	// submitter's working directory, not to Dir. Tasks of one executor that use one
	// path take turns in the order given, unless both only read it. A reader is
	// cancelled if the writer before it does not succeed.
	//
	// What a task that does not succeed has half written is removed. With
	// Config.RunDir a task is skipped only while it is up to date: it was the last
	// to write its files, they exist, and what it reads has the same content.
	Reads, Writes []string
	// After holds futures, of any executor, that must succeed first. If one does
	// not, the task is cancelled. With Config.RunDir it runs again whenever one of
	// them has. A Result does not repeat them.
	After []*Future
}

// Command returns the task that runs the named program.
func Command(name string, args ...string) Task {
	return Task{Args: append([]string{name}, args...)}
}

// A Result says how a task ended. Its figures describe the last attempt, and
// one that is not known is zero.
type Result struct {
	// Index counts from 0 in what was given to Submit, Stream or AsCompleted.
	Index int
	// Number is the task's number in its run, from 1, as in JOBFAN_TASK.
	Number int
	// Task is the task as it last ran: its Resources show what retries raised.
	Task Task
	// Err is nil, a *TaskError, or an error that wraps ErrCancelled and the reason.
	Err error
	// Value is what a function returned, or the result from a warm worker.
	Value json.RawMessage
	// Stdout and Stderr are never nil, can be written more than once, and are
	// valid until the executor is closed.
	Stdout, Stderr io.WriterTo
	// Attempts counts the tries, those of earlier executors in RunDir included.
	Attempts int
	// Skipped reports that the task succeeded earlier in Config.RunDir. The
	// rest of the result is then the recorded one.
	Skipped bool
	// Why tells a reader why a task with Reads, Writes or After had to run, if its
	// run has a record. Its words may change.
	Why string
	// Grown holds the resources that retries had raised, if any.
	Grown        map[string]string
	Elapsed, CPU time.Duration
	// MaxRSS is the peak resident memory in bytes of the task's largest process.
	MaxRSS int64
	// PeakMemory is that of all its processes together, or of the warm worker that
	// served it, or for a function on a goroutine of the whole program. Each is 0 if it is not known.
	PeakMemory     int64
	Host, SlurmJob string
}

// A Cause says why a task failed.
type Cause string

// The causes of a failure.
const (
	CauseExit        Cause = "exit"          // it exited with a status other than 0
	CauseSignal      Cause = "signal"        // a signal ended it
	CauseNotStarted  Cause = "not-started"   // its program could not be started
	CauseTimeout     Cause = "timeout"       // it ran for longer than Config.Timeout
	CauseOutOfMemory Cause = "out-of-memory" // it was killed for the memory it used
	CauseTimeLimit   Cause = "time-limit"    // its Slurm job reached its time limit
	CausePreempted   Cause = "preempted"     // its Slurm job had to give way to another
	CauseNodeFailure Cause = "node-failure"  // its Slurm node went down
	CauseLost        Cause = "lost"          // its Slurm job ended and left no result

	CauseMissingOutput Cause = "missing-output" // it exited with 0, and lacks a file that it should write
)

// A TaskError is the failure of a task. Find it with [errors.As].
type TaskError struct {
	// Task names the task for a reader, by its command.
	Task  string
	Cause Cause
	// ExitCode is set for CauseExit, and Signal if a signal ended the task.
	ExitCode int
	Signal   syscall.Signal
	// Detail is the end of the task's stderr, why it did not start, or the
	// error of a function or warm worker. A panic comes with its stack.
	Detail string
	// SlurmJob is the id of the job that ran the task, such as "41_2".
	SlurmJob string
}

func (e *TaskError) Error() string {
	text := e.Task + ": "
	switch e.Cause {
	case CauseExit:
		text += fmt.Sprintf("exit status %d", e.ExitCode)
	case CauseSignal:
		text += "signal: " + e.Signal.String()
	default:
		text += string(e.Cause)
	}
	if e.SlurmJob != "" {
		text += " (job " + e.SlurmJob + ")"
	}
	if detail := strings.TrimSpace(e.Detail); detail != "" {
		// The last line of stderr mostly says why, but that of a stack does not.
		line := detail[strings.LastIndexByte(detail, '\n')+1:]
		if strings.HasPrefix(detail, "panic: ") {
			line, _, _ = strings.Cut(detail, "\n")
		}
		text += ": " + line
	}
	return text
}

var (
	// ErrCancelled is wrapped by the error of a task that was stopped or never started.
	ErrCancelled = errors.New("cancelled")
	// ErrDropped is wrapped, with ErrCancelled, by the error of a task that the
	// user has given up. Its run can succeed without it.
	ErrDropped = errors.New("the task was dropped")
	// ErrClosed is the error of a call on a closed executor, and the reason
	// given to the tasks that Close cancels.
	ErrClosed = errors.New("executor is closed")
	// ErrInvalid is wrapped by the error for a bad Config or Task.
	ErrInvalid = usage.Err
)
