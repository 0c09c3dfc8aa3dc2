package record

import (
	"maps"
	"time"
)

// This file says what moves in a run, and what does not.

// A jobStart says when an attempt began, and in which job. If at is 0, neither is known.
type jobStart struct {
	at  Micros
	job string
}

// noteRunning keeps inJobs up to date with the entry that now gives a task's standing.
func (s *state) noteRunning(id int, e Entry) {
	switch {
	case e.Start != nil && e.Start.Job != "":
		s.inJobs[id] = jobStart{e.Start.At, e.Start.Job}
	case len(s.inJobs) > 0:
		delete(s.inJobs, id)
	}
}

// RunningInJobs returns the tasks that run in jobs, and when each began, by its node's clock.
func (l *Lead) RunningInJobs() map[int]time.Time {
	l.mu.Lock()
	starts, past := maps.Clone(l.state.inJobs), l.Past
	l.mu.Unlock()
	began := map[int]time.Time{}
	for id, start := range starts {
		if at := start.completed(past, id).at; at != 0 {
			began[id] = at.Time()
		}
	}
	return began
}

// completed looks up a start under an earlier coordinator, whose entries were only skimmed.
func (s jobStart) completed(past *History, id int) jobStart {
	if s.at != 0 {
		return s
	}
	if last, err := past.Last(id); err == nil && last.Start != nil {
		return jobStart{last.Start.At, last.Start.Job}
	}
	return jobStart{}
}

// Standing returns where a task stands that was added.
func (l *Lead) Standing(id int) Standing {
	l.mu.Lock()
	defer l.mu.Unlock()
	return (&Status{Coordinator: Coordinator{Number: l.Number, Alive: true}, state: l.state}).Standing(id)
}

// Added returns how many tasks the lead has been given.
func (l *Lead) Added() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return TaskSet(l.listed).Count()
}

// Moves returns a number that grows whenever a task starts, prints or ends.
func (s *Status) Moves() int64 { return s.state.Moves }
