package report

import (
	"cmp"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report/live"
)

// addWaits says what the stages wait for, in the words of jobfan status --running.
func (r *Report) addWaits(run *record.Run) error {
	var waits []live.Wait
	switch r.State {
	case record.Abandoned: // the record alone may not show that
		waits = []live.Wait{{For: []string{live.NoCoordinator}}}
	case record.Running:
		view, err := live.Watch(run).Look()
		if err != nil {
			return err
		}
		waits = view.Waits
	default: // nothing waits
	}
	for _, s := range r.Stages {
		if s.Counts.Pending == 0 && s.State != record.Pending {
			continue
		}
		for _, wait := range waits {
			if wait.Stage == "" || wait.Stage == s.Name {
				s.Waiting = append(s.Waiting, wait.For...)
			}
		}
	}
	return nil
}

// WaitingText returns what the pending tasks wait for. With nothing to say, they have started since they were read.
func (s *Stage) WaitingText() string { return cmp.Or(strings.Join(s.Waiting, "; "), "their turn") }

// pending returns the indices of the tasks that have yet to start.
func (s *Stage) pending() (tasks []int) {
	for i, t := range s.Tasks {
		if t.State == record.Pending {
			tasks = append(tasks, i)
		}
	}
	return tasks
}
