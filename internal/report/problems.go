package report

import (
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
)

// A Prospect is what has become of a task after a failed attempt.
type Prospect string

const (
	StillFailed Prospect = "failed"
	TryingAgain Prospect = "retrying"
	Recovered   Prospect = "recovered"
)

// A Failure is the tasks of a stage whose last failed attempts ended alike, and that have one prospect.
type Failure struct {
	record.Outcome
	Prospect Prospect
	// Tasks holds indices into the stage's tasks, in order.
	Tasks []int
}

// Outcome returns how the attempt failed, or the zero Outcome.
func (a Attempt) Outcome() record.Outcome {
	if a.State != record.Failed {
		return record.Outcome{}
	}
	return record.OutcomeOf(a.Cause, a.ExitCode, a.Signal)
}

// LastFailure returns the index of the task's last failed attempt, or -1.
func (t Task) LastFailure() int {
	for i, a := range slices.Backward(t.Attempts) {
		if a.State == record.Failed {
			return i
		}
	}
	return -1
}

// failuresOf returns the largest groups first. It leaves out cancelled tasks, which the user has seen to.
func failuresOf(tasks []Task) (failures []Failure) {
	prospects := map[record.State]Prospect{
		record.Failed: StillFailed, record.Pending: TryingAgain, record.Running: TryingAgain, record.Succeeded: Recovered,
	}
	for i, t := range tasks {
		last := t.LastFailure()
		if last < 0 || prospects[t.State] == "" {
			continue
		}
		outcome, prospect := t.Attempts[last].Outcome(), prospects[t.State]
		at := slices.IndexFunc(failures, func(f Failure) bool { return f.Outcome == outcome && f.Prospect == prospect })
		if at < 0 {
			at, failures = len(failures), append(failures, Failure{Outcome: outcome, Prospect: prospect})
		}
		failures[at].Tasks = append(failures[at].Tasks, i)
	}
	slices.SortStableFunc(failures, func(a, b Failure) int { return len(b.Tasks) - len(a.Tasks) })
	return failures
}

// An Error says why jobfan could not do its part.
type Error struct {
	// Stage is empty for an error of the whole run.
	Stage, Text string
}

func (e Error) String() string {
	if e.Stage == "" {
		return e.Text
	}
	return "stage " + e.Stage + ": " + e.Text
}

// Errors returns the errors of a pipeline's stages, and the run's own unless it only repeats one of them.
func (r *Report) Errors() (errors []Error) {
	for _, s := range r.Stages {
		if r.Pipeline && s.Error != "" {
			errors = append(errors, Error{s.Name, s.Error})
		}
	}
	if r.Error != "" && !slices.ContainsFunc(errors, func(e Error) bool { return strings.HasSuffix(r.Error, e.Text) }) {
		errors = append(errors, Error{Text: r.Error})
	}
	return errors
}

// StateText returns the run's state, with what a reader must know about it.
func (r *Report) StateText() string {
	text := string(r.State)
	if r.Paused {
		text += " but paused"
	}
	if r.State == record.Abandoned {
		text += ": it has no coordinator"
	}
	return text
}
