package slurm

import (
	"iter"
	"maps"
	"slices"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
)

// A ledger says where each unfinished task is. A task waits in the queue of its
// class, then lies in a part of a batch, which comes to belong to a job of an
// array. If the job ends without a result for it, it goes back to a queue.
type ledger struct {
	// pages holds tasks by number, with no more than their places. What they
	// run is read from stored when it is needed.
	pages  map[int]*[pageSize]task
	stored *record.TaskReader
	// open counts the tasks that have a ticket, and failures the tickets that ended in one.
	open, failures int
	// latest is the last word on tasks that have started. An attempt that runs
	// is an End in the state Running.
	latest map[int]*record.End
	// early holds outcomes of adopted tasks that the engine has not asked for yet.
	early map[int]*record.End

	// stragglers holds the attempts that jobs still make at tasks which they no longer have.
	stragglers map[int]straggler

	delays []delayed

	classes []*class
	byKey   map[string]*class         // those that take new tasks
	series  int                       // counts those not adopted
	batches map[record.BatchID]*batch // packed ones, while a part may still be claimed
	arrays  []*array                  // those not settled, oldest first
	jobs    map[string]*job           // those not settled, by name
}

func newLedger(lead *record.Lead) ledger {
	return ledger{
		pages: map[int]*[pageSize]task{}, stored: lead.Past.Reader(),
		latest: map[int]*record.End{}, early: map[int]*record.End{}, stragglers: map[int]straggler{},
		byKey: map[string]*class{}, batches: map[record.BatchID]*batch{}, jobs: map[string]*job{},
	}
}

const pageSize = 1024

// A task is kept small: a million may wait at once.
type task struct {
	ticket  engine.Ticket // zero before the engine gives the task, and once it has ended
	part    *part
	attempt int32 // the one that it waits for
	// stopped says that it is to be cancelled by itself: a request or its future
	// says so, or an adopted job has it and the run's new list does not.
	stopped bool
}

// given reports whether a caller waits for the task.
func (t *task) given() bool { return t.ticket != engine.Ticket{} }

func (t *task) cancelled() bool {
	return t.stopped || (t.given() && cancelled(t.ticket.Context()))
}

func (l *ledger) task(id int) *task {
	page := l.pages[id/pageSize]
	if page == nil {
		page = new([pageSize]task)
		l.pages[id/pageSize] = page
	}
	return &page[id%pageSize]
}

// tasks yields by number all tasks that the ledger may know, and blanks between them.
func (l *ledger) tasks() iter.Seq2[int, *task] {
	return func(yield func(int, *task) bool) {
		for _, n := range slices.Sorted(maps.Keys(l.pages)) {
			page := l.pages[n]
			for i := range page {
				if !yield(n*pageSize+i, &page[i]) {
					return
				}
			}
		}
	}
}

// A batch is the ledger's side of a record.Batch. What the file lists never
// changes; what still counts is told by the tasks, which point to their parts.
type batch struct {
	id    record.BatchID
	class *class
	parts []*part
}

// A part is what a job takes at a time: one task, unless the job is packed.
type part struct {
	batch *batch
	spans spans
	held  int  // tasks that still lie in it
	job   *job // nil until a packed worker claims it
}

// unclaimed reports whether the part waits for a packed worker.
func (p *part) unclaimed() bool { return p.job == nil && p.held > 0 }

// claimed returns the part that a claim is for, or nil if its batch is done with.
func (l *ledger) claimed(claim record.Claim) *part {
	if b := l.batches[claim.Batch]; b != nil && claim.Part < len(b.parts) {
		return b.parts[claim.Part]
	}
	return nil
}

// newBatch puts tasks into the parts of a new batch. holds says which of them still count.
func (l *ledger) newBatch(cl *class, b record.Batch, holds func(id int, try record.Try) bool) *batch {
	made := &batch{id: b.ID, class: cl}
	for _, s := range b.Parts {
		p := &part{batch: made, spans: s}
		for id, try := range p.spans.all() {
			if holds(id, try) {
				l.task(id).moveTo(p)
				l.task(id).attempt = int32(try.Attempt)
			}
		}
		made.parts = append(made.parts, p)
	}
	if cl.shape.Packed {
		l.batches[b.ID] = made
		cl.batches = append(cl.batches, made)
	}
	return made
}

func (t *task) moveTo(p *part) {
	if t.part != nil {
		t.part.held--
	}
	t.part = p
	if p != nil {
		p.held++
	}
}

// held yields the attempts that still lie in the parts.
func (l *ledger) held(parts ...*part) iter.Seq2[int, record.Try] {
	return func(yield func(int, record.Try) bool) {
		for _, p := range parts {
			for id, try := range p.spans.all() {
				if p.held == 0 {
					break
				}
				if l.task(id).part == p && !yield(id, try) {
					return
				}
			}
		}
	}
}
