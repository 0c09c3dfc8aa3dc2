package record

import (
	"encoding/binary"
	"maps"
	"os"
	"slices"

	"github.com/jobfan/jobfan/executor"
)

// maxTasks bounds the ids in a run, and so the memory that a damaged record can claim.
const maxTasks = 100_000_000

// A cell is the standing of one task in four bytes: attempt, phase and cause.
// A later entry makes a greater cell, so journals can be read in any order.
type cell uint32

type phase uint32

const (
	untouched phase = iota
	queued
	startedHere // by the coordinator, with which it dies
	startedInJob
	undecided
	retrying
	cancelled
	failed
	succeeded
)

var causes = []executor.Cause{
	"", executor.CauseExit, executor.CauseSignal, executor.CauseNotStarted, executor.CauseTimeout,
	executor.CauseOutOfMemory, executor.CauseTimeLimit, executor.CausePreempted, executor.CauseNodeFailure,
	executor.CauseLost, executor.CauseMissingOutput,
}

func newCell(attempt int, p phase, cause executor.Cause) cell {
	return cell(attempt)<<8 | cell(p)<<4 | cell(max(0, slices.Index(causes, cause)))
}

func (c cell) attempt() int          { return int(c >> 8) }
func (c cell) phase() phase          { return phase(c >> 4 & 15) }
func (c cell) cause() executor.Cause { return causes[min(int(c&15), len(causes)-1)] }

// supersedes orders cells, but for the first success, which is final.
func (c cell) supersedes(old cell) bool {
	if old.phase() == succeeded {
		return c.phase() == succeeded && c < old
	}
	return c.phase() == succeeded || c > old
}

// cellOf returns the task that an entry is about, or 0, and its standing.
func cellOf(e Entry) (id int, c cell) {
	switch {
	case e.Queue != nil:
		return e.Queue.Task, newCell(e.Queue.Attempt, queued, "")
	case e.Start != nil && e.Start.Job == "":
		return e.Start.Task, newCell(e.Start.Attempt, startedHere, "")
	case e.Start != nil:
		return e.Start.Task, newCell(e.Start.Attempt, startedInJob, "")
	case e.End == nil:
		return 0, 0
	}
	p := failed
	switch {
	case e.End.State == Succeeded:
		p = succeeded
	case e.End.State == Undecided:
		p = undecided
	case e.End.Next != nil:
		p = retrying
	case e.End.State == Cancelled:
		p = cancelled
	}
	return e.End.Task, newCell(e.End.Try.Attempt, p, e.End.Cause)
}

// A state is all entries folded into one value. It is the one idea of where a
// task stands, for the coordinator and for readers alike. Saved, it is the
// summary, which spares a reader the entries before it.
type state struct {
	Read        map[string]position   `json:"read"`
	List        Listing               `json:"list"`
	Submissions map[string]Submission `json:"submissions,omitempty"` // those not settled
	Waiting     Waiting               `json:"waiting,omitzero"`
	Steering    Steering              `json:"steering,omitzero"`
	Marks       Marks                 `json:"marks,omitzero"`
	LeadJobs    LeadJobs              `json:"lead_jobs,omitzero"`
	// Closed is the last coordinator that ended in good order, and Error what it said.
	Closed int    `json:"closed,omitempty"`
	Error  string `json:"error,omitempty"`
	// Moves counts the entries about attempts, but for those that only say what they hold.
	Moves int64 `json:"moves,omitempty"`
	// Slots holds, by writer and number, what each slot ran last.
	Slots map[string][]holder `json:"slots,omitempty"`
	// Cells is the run-length form of cells, and is set only on disk.
	Cells []byte `json:"cells"`

	cells   []cell          // by id
	settled map[string]bool // submissions; a later coordinator's word may be read first
}

func newState() *state {
	return &state{Read: map[string]position{}, Submissions: map[string]Submission{}, settled: map[string]bool{}, Slots: map[string][]holder{}}
}

func (s *state) cell(id int) cell {
	if id < len(s.cells) {
		return s.cells[id]
	}
	return 0
}

// apply folds in an entry. It returns the task whose standing it now gives, or 0.
func (s *state) apply(e Entry) int {
	switch {
	case e.List != nil && e.List.Coordinator >= s.List.Coordinator:
		if e.List.Coordinator > s.List.Coordinator || e.List.Anew {
			s.List = Listing{Coordinator: e.List.Coordinator}
		}
		for _, pair := range e.List.Tasks {
			s.List.Tasks.addRange([2]int{max(1, pair[0]), min(pair[1], maxTasks)})
		}
		s.List.Complete = e.List.Complete
	case e.Submission != nil && e.Submission.Settled:
		s.settled[e.Submission.Name] = true
		delete(s.Submissions, e.Submission.Name)
	case e.Submission != nil && !s.settled[e.Submission.Name]:
		if e.Submission.supersedes(s.Submissions[e.Submission.Name]) {
			s.Submissions[e.Submission.Name] = *e.Submission
		}
	case e.Steering != nil && e.Steering.Coordinator >= s.Steering.Coordinator:
		s.Steering = *e.Steering
	case e.Marks != nil && e.Marks.Coordinator >= s.Marks.Coordinator:
		s.Marks = *e.Marks
	case e.LeadJobs != nil && e.LeadJobs.Coordinator >= s.LeadJobs.Coordinator:
		s.LeadJobs = *e.LeadJobs
	case e.Waiting != nil && e.Waiting.Coordinator >= s.Waiting.Coordinator:
		s.Waiting = *e.Waiting
	case e.Close != nil && e.Close.Coordinator > s.Closed:
		s.Closed, s.Error = e.Close.Coordinator, e.Close.Error
	}
	s.noteSlots(e)
	id, c := cellOf(e)
	if id > 0 || e.Output != nil {
		s.Moves++
	}
	if id <= 0 || id > maxTasks || !c.supersedes(s.cell(id)) {
		return 0
	}
	if listed := s.List.Tasks; id >= cap(s.cells) && len(listed) > 0 {
		// Growing step by step would, at the last step, hold the cells twice.
		s.cells = append(make([]cell, 0, max(id+id/4, listed[len(listed)-1][1])+1), s.cells...)
	}
	s.cells = grown(s.cells, id)
	s.cells[id] = c
	return id
}

// supersedes orders two entries about one array: one with its id comes later, and then that of a later coordinator.
func (s *Submission) supersedes(old Submission) bool {
	if (s.ID == "") != (old.ID == "") {
		return s.ID != ""
	}
	return s.Coordinator >= old.Coordinator
}

// clone returns a state that shares nothing which apply changes.
func (s *state) clone() *state {
	c := *s
	c.Read, c.Submissions, c.settled = maps.Clone(s.Read), maps.Clone(s.Submissions), maps.Clone(s.settled)
	c.cells, c.List.Tasks, c.Slots = slices.Clone(s.cells), slices.Clone(s.List.Tasks), map[string][]holder{}
	for writer, slots := range s.Slots {
		c.Slots[writer] = slices.Clone(slots)
	}
	return &c
}

// grown returns s, made long enough to have the index i.
func grown[T any](s []T, i int) []T {
	return append(s, make([]T, max(0, i+1-len(s)))...)
}

// summary returns the state as it is saved.
func (s *state) summary() []byte {
	saved := *s
	for rest := s.cells; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == rest[0] {
			n++
		}
		saved.Cells = binary.AppendUvarint(binary.AppendUvarint(saved.Cells, uint64(n)), uint64(rest[0]))
		rest = rest[n:]
	}
	return appendLine(nil, &saved)
}

// loadSummary returns the saved state, or an empty one if that is missing,
// damaged, or ahead of a journal that a crash has cut.
func (r *Run) loadSummary() *state {
	s := newState()
	if readJSON(r.path(summaryFile), s) != nil || s.Read == nil || s.Slots == nil {
		return newState()
	}
	for name, at := range s.Read {
		if !IsCoordinator(name) {
			continue // workers sync before they are read
		}
		if info, err := os.Stat(r.journalPath(name)); err != nil || info.Size() < at.Offset {
			return newState()
		}
	}
	for data := s.Cells; len(data) > 0; {
		n, a := binary.Uvarint(data)
		c, b := binary.Uvarint(data[max(a, 0):])
		if a <= 0 || b <= 0 || n > uint64(maxTasks+1-len(s.cells)) {
			return newState()
		}
		s.cells, data = append(s.cells, slices.Repeat([]cell{cell(c)}, int(n))...), data[a+b:]
	}
	s.Cells = nil
	return s
}
