package slurm

import (
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/shape"
	"github.com/jobfan/jobfan/internal/slurmcmd"
)

// A ledger says where each unfinished task is. A task waits in the queue of its
// class, then lies in a part of a batch, which comes to belong to a job of an
// array. If the job ends without a result for it, it goes back to a queue.
type ledger struct {
	pages  map[int]*[pageSize]task
	stored *record.TaskReader
	// open counts the tasks that have a ticket.
	open int
	// latest is the last word on tasks that have started. An attempt that runs
	// is an End in the state Running.
	latest map[int]*record.End
	// early holds outcomes of adopted tasks that the engine has not asked for yet.
	early map[int]*record.End

	classes []*class
	byKey   map[string]*class
	batches map[record.BatchID]*batch
	arrays  []*array        // those not settled, oldest first
	jobs    map[string]*job // those not settled, by name
}

func newLedger(lead *record.Lead) ledger {
	return ledger{
		pages: map[int]*[pageSize]task{}, stored: lead.Past.Reader(),
		latest: map[int]*record.End{}, early: map[int]*record.End{},
		byKey: map[string]*class{}, batches: map[record.BatchID]*batch{}, jobs: map[string]*job{},
	}
}

const pageSize = 1024

// A task is kept small: a million may wait at once.
type task struct {
	ticket  engine.Ticket // zero before the engine gives the task, and once it has ended
	part    *part
	attempt int32 // the one that it waits for
	// dropped says that an adopted job has it, and the run's new list does not.
	dropped bool
}

func (t *task) given() bool { return t.ticket != engine.Ticket{} }

func (t *task) cancelled() bool {
	return (t.dropped && t.part != nil) || (t.given() && t.ticket.Context().Err() != nil)
}

func (l *ledger) task(id int) *task {
	page := l.pages[id/pageSize]
	if page == nil {
		page = new([pageSize]task)
		l.pages[id/pageSize] = page
	}
	return &page[id%pageSize]
}

// A class is the tasks that need the same kind of job.
type class struct {
	shape shape.Job
	label string // starts the names of its jobs
	next  record.BatchID
	// An adopted class is an earlier coordinator's, and gets no new tasks or
	// jobs. It is stale if its tasks now ask for another kind of job.
	adopted, stale bool
	worker         record.Worker // of an adopted class
	fitted         *class        // the last that it was found to fit

	queue spans
	// oldest and newest are when tasks joined the queue, and cut when it last gave a batch.
	oldest, newest, cut time.Time
	batches             []*batch // packed ones with parts that no worker has claimed
}

type batch struct {
	id    record.BatchID
	class *class
	parts []*part
}

type part struct {
	batch *batch
	spans spans
	held  int  // tasks that still lie in it
	job   *job // nil until a packed worker claims it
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
		l.batches[b.ID], cl.batches = made, append(cl.batches, made)
	}
	return made
}

func (t *task) moveTo(p *part) {
	if t.part != nil {
		t.part.held--
	}
	if t.part = p; p != nil {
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

// unclaimed returns the parts that wait for a packed worker, and how many tasks they hold.
func (cl *class) unclaimed() (parts []*part, tasks int) {
	for _, b := range cl.batches {
		for _, p := range b.parts {
			if p.job == nil && p.held > 0 {
				parts, tasks = append(parts, p), tasks+p.held
			}
		}
	}
	return parts, tasks
}

// An array is one submission.
type array struct {
	record.Submission
	class *class
	jobs  []*job
	live  int // jobs not settled
	// accepted says that there is no more submitting to do, and unsure that an
	// sbatch gave no clear answer, so that jobs of unknown id may bear its name.
	accepted, unsure bool
	// throttled is the Throttle that Slurm knows of.
	throttled int
}

// A job is one index of an array. Should the array have been submitted twice,
// it is whichever of the two jobs started first.
type job struct {
	array *array
	index int
	parts []*part
	// workers holds the journals that were seen, with their last entry if they are closed.
	workers map[string]*record.Close
	// began says that a worker got as far as tasks.
	began bool
	// ranAs is the id under which a worker ran in it.
	ranAs string

	// queued and accounted are what squeue and sacct last said.
	queued, accounted slurmcmd.Job
	goneAt            time.Time
	log               string // the end of its output, once it is gone
	logRead           time.Time
	// fenced says that no worker can start in it any more, and hidden that one
	// had, whose journal does not show here yet.
	fenced, hidden bool
	// preempted says that its grace time was seen to begin, and told that its worker knows.
	preempted, told bool
	// cancelAt is set if it is no longer wanted.
	cancelAt   time.Time
	cancelSent bool
	settled    bool
}

func (l *ledger) newArray(s record.Submission, cl *class, b *batch) *array {
	a := &array{Submission: s, class: cl, live: s.Jobs, throttled: s.Throttle}
	for i := range s.Jobs {
		j := &job{array: a, index: i}
		if !cl.shape.Packed {
			j.own(b.parts[i])
		}
		a.jobs, l.jobs[j.name()] = append(a.jobs, j), j
	}
	l.arrays = append(l.arrays, a)
	return a
}

func (j *job) own(p *part) {
	if p.job == nil {
		p.job, j.parts = j, append(j.parts, p)
	}
}

func (j *job) name() string { return jobName(j.array.Name, j.index) }

// id returns the job's id in Slurm, as far as it is known.
func (j *job) id() string {
	switch {
	case j.ranAs != "":
		return j.ranAs
	case j.array.Allocation != "":
		return j.array.Allocation
	case j.queued.Array != "":
		return j.queued.ID()
	case j.array.ID == "":
		return ""
	}
	return j.array.ID + "_" + strconv.Itoa(j.index)
}

func jobName(array string, index int) string { return array + "_" + strconv.Itoa(index) }

// writerName names the journal of the worker on one node of a job. Making that
// journal is the worker's claim to the job's work.
func writerName(job string, node int) string { return job + "_" + strconv.Itoa(node) }

// jobOf returns the unsettled job that a journal belongs to, or nil.
func (l *ledger) jobOf(writer string) *job {
	return l.jobs[writer[:max(0, strings.LastIndexByte(writer, '_'))]]
}

// liveJobs yields the jobs that are not settled, oldest first.
func (l *ledger) liveJobs() iter.Seq[*job] {
	return func(yield func(*job) bool) {
		for _, a := range l.arrays {
			for _, j := range a.jobs {
				if !j.settled && !yield(j) {
					return
				}
			}
		}
	}
}

// closed reports whether all the job's workers have ended in good order.
func (j *job) closed() bool {
	for _, last := range j.workers {
		if last == nil {
			return false
		}
	}
	return len(j.workers) >= j.array.class.shape.Nodes
}
