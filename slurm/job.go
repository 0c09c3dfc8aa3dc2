package slurm

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
	"github.com/jobfan/jobfan/slurm/internal/worker"
)

// An array is one submission.
type array struct {
	record.Submission
	class *class
	jobs  []*job
	// live counts the jobs that are not settled, and running those of them that a worker has entered.
	live, running int
	// accepted says that there is no more submitting to do, and unsure that an
	// sbatch gave no clear answer, so that jobs of unknown id may bear its name.
	accepted, unsure bool
	// throttled is the Throttle that Slurm was last known to have. throttleInDoubt
	// says that a call to change it may or may not have got through since.
	throttled       int
	throttleInDoubt bool
	// held says that Slurm has surely been told to hold it, where Held says that it may have been.
	held, wasHeld bool
	// listed says that squeue has shown it.
	listed bool
}

// A job is one index of an array. Should the array have been submitted twice,
// it is whichever of the two jobs started first.
type job struct {
	array *array
	index int
	parts []*part
	// workers holds the journals that were seen, with their last entry if they are closed.
	workers   map[string]*record.Close
	enteredAt time.Time // when the first was seen
	// began says that a worker got as far as tasks.
	began bool
	// ranAs is the id under which a worker ran in it, and node where.
	ranAs, node string

	// queued and accounted are what squeue and sacct last said.
	queued, accounted slurmcmd.Job
	listedAt          time.Time // when squeue last showed it alive
	goneAt            time.Time // since when it has not, or the job is alive only in Slurm's books
	log               string    // the end of its output, once it is gone
	logRead           time.Time
	// seenStarted says that squeue has shown it on a node. requeued says that Slurm has put it
	// back in the queue, where it is of no use: it is held, or its journal is taken.
	seenStarted, requeued bool
	// overdue says that squeue shows it as running long after its workers have left.
	overdue bool
	// fenced says that no worker can start in it any more, and hidden that one
	// had, whose journal does not show here yet.
	fenced, hidden bool
	// reread says that its journals have been read since it ended, past any cache.
	reread bool
	// preempted says that its grace time was seen to begin, and told that its worker knows.
	preempted, told bool
	// cancelAt is when to cancel it, and zero while it is wanted.
	cancelAt   time.Time
	cancelSent bool
	// settled says that the job has ended, and all its tasks were dealt with.
	settled bool
}

// newArray adds an array and its jobs. Unless they are packed, each owns the part of b at its index.
func (l *ledger) newArray(s record.Submission, b *batch) *array {
	a := &array{Submission: s, class: b.class, live: s.Jobs, throttled: s.Throttle}
	for i := range s.Jobs {
		j := &job{array: a, index: i}
		if !j.packed() {
			j.own(b.parts[i])
		}
		a.jobs = append(a.jobs, j)
		l.jobs[j.name()] = j
	}
	l.arrays = append(l.arrays, a)
	return a
}

// own gives a part to the job, unless it has one already.
func (j *job) own(p *part) {
	if p.job == nil {
		p.job = j
		j.parts = append(slices.DeleteFunc(j.parts, func(done *part) bool { return done.held == 0 }), p)
	}
}

func (j *job) packed() bool { return j.array.class.shape.Packed }

// entered reports whether the journal of any of its workers has been seen.
func (j *job) entered() bool { return len(j.workers) > 0 }

// idle reports whether a packed job has run out of tasks, and is still there.
func (j *job) idle() bool {
	return j.packed() && j.began && !j.closed() && !slices.ContainsFunc(j.parts, func(p *part) bool { return p.held > 0 })
}

// unwanted reports whether we have cancelled the job, or are about to.
func (j *job) unwanted() bool { return !j.cancelAt.IsZero() }

func (j *job) name() string { return worker.JobName(j.array.Name, j.index) }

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

// signalled reports whether Slurm, or anyone else, told one of its workers to stop.
func (j *job) signalled() bool {
	for _, last := range j.workers {
		if last != nil && last.Signalled {
			return true
		}
	}
	return false
}
