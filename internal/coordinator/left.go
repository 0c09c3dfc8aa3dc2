package coordinator

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// Trouble on the coordinator's side never cancels jobs. The coordinator leaves
// the run instead, as it does on a hang-up, and a successor takes the jobs up.

// A LeftError says that the coordinator could not go on, and has left the run's jobs running.
type LeftError struct{ Err error }

func (e *LeftError) Error() string { return e.Err.Error() }
func (e *LeftError) Unwrap() error { return e.Err }

// causeFor returns the cause with which to end a stage's tasks for an error, which may be a cancellation.
func causeFor(lead *record.Lead, err error) error {
	if errors.Is(err, executor.ErrCancelled) {
		return err
	}
	return lead.Trouble(err)
}

// causeOfLeadsEnd returns the cause with which to end all stages, once the context of the run's lead has ended.
func (c *Coordinator) causeOfLeadsEnd() error {
	cause := context.Cause(c.lead.Context())
	if errors.Is(cause, record.ErrCancelRequested) || errors.Is(cause, os.ErrClosed) || !c.mayHaveJobs() {
		return cause
	}
	return record.LeaveFor(cause)
}

// mayHaveJobs reports whether the run has jobs that a successor could take up, as far as the record can be read.
func (c *Coordinator) mayHaveJobs() bool {
	if !c.lead.Lasts() {
		return false
	}
	if !c.isPipeline() {
		return len(c.lead.Submissions()) > 0
	}
	c.mu.Lock()
	stages := slices.Clone(c.stages)
	leads := make([]*record.Lead, len(stages))
	for i, s := range stages {
		leads[i] = s.lead
	}
	c.mu.Unlock()
	if slices.ContainsFunc(leads, func(l *record.Lead) bool { return l != nil && len(l.Submissions()) > 0 }) {
		return true
	}
	// A stage that has not been reached may have jobs from before.
	return c.lead.Number > 1 && slices.ContainsFunc(c.run.StageRuns(), func(run *record.Run) bool {
		status, err := run.Status()
		return err != nil || status.HasJobs()
	})
}

// leave gives up the lead of a run that goes on, and returns the error of Run.
// why is what ended it: a request to leave, or trouble.
func (c *Coordinator) leave(asked bool, why error) error {
	err := c.lead.Leave()
	switch {
	case errors.Is(err, record.ErrReplaced), errors.Is(why, record.ErrReplaced):
		return record.ErrReplaced
	case asked:
		return err
	}
	return &LeftError{why} // err can only repeat it
}

// hasSubmitted reports whether Slurm has taken jobs of the run that have not ended.
func hasSubmitted(lead *record.Lead) bool {
	return slices.ContainsFunc(lead.Submissions(), func(s record.Submission) bool { return s.ID != "" || s.Allocation != "" })
}
