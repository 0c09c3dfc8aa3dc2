package live

import (
	"slices"

	"github.com/jobfan/jobfan/internal/record"
)

// Runs finds the user's live runs in a directory, again and again. It serves one goroutine.
type Runs struct {
	Root record.Root
	// resting holds the last coordinator of each run that had ended, by its path. Only another can wake it.
	resting map[string]record.Coordinator
}

// A Run is one on which a coordinator or a job may be at work.
type Run struct {
	*record.Run
	State  record.State
	Paused bool
	Counts record.Counts
	// Working counts the running tasks that hold a slot.
	Working int
}

// Look returns them, the latest first. It passes over a run that cannot be read.
func (r *Runs) Look() (found []Run, err error) {
	all, err := r.Root.List()
	resting := map[string]record.Coordinator{}
	for _, run := range slices.Backward(all) {
		if last, known := r.resting[run.Path]; known {
			if now, err := run.Coordinator(); err == nil && now == last {
				resting[run.Path] = last
				continue
			}
		}
		status, err := run.Status()
		if err != nil {
			continue
		}
		if trustRecord(status); !status.Live() {
			resting[run.Path] = status.Coordinator
			continue
		}
		run.Foresee(status)
		counts, working := status.Counts(), status.Working().Count()
		for _, s := range status.Stages {
			working += s.Working
		}
		found = append(found, Run{run, status.State(counts), status.Paused(), counts, working})
	}
	r.resting = resting
	return found, err
}

// trustRecord takes the job of a next coordinator to be in the queue, as only Slurm knows better.
func trustRecord(status *record.Status) {
	if !status.Coordinator.MayLive() && !status.Ended() {
		status.NextJob = status.LeadJobs().Name
	}
}
