package record

import (
	"iter"
	"time"
)

// This file says what moves in a run, and what does not.

// maxSlots bounds the memory that a damaged entry can claim.
const maxSlots = 1 << 20

// A holder is the attempt that last started in a slot.
type holder struct {
	Task    int    `json:"task"`
	Attempt int    `json:"attempt"`
	At      Micros `json:"at"`
	Job     string `json:"job,omitempty"`
}

// noteSlots keeps Slots up to date with an entry.
func (s *state) noteSlots(e Entry) {
	switch {
	case e.Start != nil && e.Start.Task > 0 && e.Start.Slot >= 0 && e.Start.Slot <= maxSlots:
		slots := s.Slots[e.Writer]
		if e.Start.Slot >= len(slots) {
			slots = grown(slots, e.Start.Slot)
			s.Slots[e.Writer] = slots
		}
		slots[e.Start.Slot] = holder{e.Start.Task, e.Start.Attempt, e.Start.At, e.Start.Job}
	case e.Close != nil:
		delete(s.Slots, e.Writer)
	}
}

// holders yields the attempts that are the last in their slots, and have no end. Those of a coordinator count only with here.
func (s *state) holders(here bool) iter.Seq[holder] {
	return func(yield func(holder) bool) {
		for _, slots := range s.Slots {
			for _, h := range slots {
				c := s.cell(max(0, h.Task))
				if c.attempt() == h.Attempt && (c.phase() == startedInJob || (here && c.phase() == startedHere)) && !yield(h) {
					return
				}
			}
		}
	}
}

// Working returns the listed tasks that hold a slot. More than these may count as
// running, since a slot takes its next task before the end of the last is safe on disk.
func (s *Status) Working() TaskSet {
	if s.Ended() {
		return nil
	}
	var pairs [][2]int
	for h := range s.state.holders(s.Coordinator.MayLive()) {
		pairs = append(pairs, [2]int{h.Task, h.Task})
	}
	return TaskSet{}.Union(pairs).Within(s.Listed())
}

// Working is [Status.Working] at this moment.
func (l *Lead) Working() TaskSet {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.present().Working()
}

// RunningInJobs returns the tasks that run in jobs, and when each began, by its node's clock.
func (l *Lead) RunningInJobs() map[int]time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	began := map[int]time.Time{}
	for h := range l.state.holders(false) {
		began[h.Task] = h.At.Time()
	}
	return began
}

// jobRunning returns the job in which a task holds a slot, or "".
func (l *Lead) jobRunning(id int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state.cell(id).phase() == startedInJob {
		for h := range l.state.holders(false) {
			if h.Task == id {
				return h.Job
			}
		}
	}
	return ""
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
