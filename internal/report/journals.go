package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
)

// journals is what the writers of one run have recorded, sorted by its subject.
type journals struct {
	run         *record.Run
	tries       map[int][]try // by task
	submissions map[string]record.Submission
	entered     map[string]*record.Enter   // by writer
	workers     map[string]*worker         // by writer
	firstTask   map[string]int             // by writer
	overheads   map[string]record.Overhead // by writer
	batches     map[record.BatchID]record.Worker
}

// A try is all that the journals say of one attempt.
type try struct {
	number int
	// writer made the attempt. A verdict on it may come from another.
	writer string
	end    *record.End
	// peak is the most memory that was recorded as it ran, which is all there is if it has no end.
	peak   int64
	timers []record.Timer
	// printed is its output so far, for as long as its end does not tell.
	printed *record.Printed
}

// A worker is the process that ran attempts on one node of a Slurm job.
type worker struct {
	// job names the job, also where steps of one allocation share an id.
	job         string
	coordinator int
	wait        Wait
	// lag is how far its clock must at least be behind the coordinator's.
	lag    time.Duration
	asked  resource.Set
	packed bool
}

func readJournals(run *record.Run) (*journals, error) {
	j := &journals{
		run: run, tries: map[int][]try{}, submissions: map[string]record.Submission{},
		entered: map[string]*record.Enter{}, workers: map[string]*worker{}, batches: map[record.BatchID]record.Worker{},
		firstTask: map[string]int{}, overheads: map[string]record.Overhead{},
	}
	return j, run.Follow().Poll(j.add)
}

func (j *journals) add(e record.Entry) {
	switch {
	case e.Start != nil:
		t := j.try(e.Start.Task, e.Start.Attempt)
		t.writer, j.firstTask[e.Writer] = e.Writer, cmp.Or(j.firstTask[e.Writer], e.Start.Task)
		t.learn(&record.End{Attempt: *e.Start, State: record.Running})
	case e.End != nil:
		t := j.try(e.End.Task, e.End.Try.Attempt)
		t.writer = cmp.Or(t.writer, e.Writer)
		t.learn(e.End)
	case e.Output != nil:
		j.try(e.Output.Task, e.Output.Attempt).printed = &e.Output.Printed
	case e.Memory != nil:
		t := j.try(e.Memory.Task, e.Memory.Attempt)
		t.peak = max(t.peak, e.Memory.Peak)
	case e.Overhead != nil:
		old := j.overheads[e.Writer]
		j.overheads[e.Writer] = record.Overhead{SetUp: max(old.SetUp, e.Overhead.SetUp), Worker: max(old.Worker, e.Overhead.Worker)}
	case len(e.Timers) > 0:
		t := j.try(e.Timers[0].Task, e.Timers[0].Attempt)
		t.timers = append(t.timers, e.Timers...)
	case e.Submission != nil && e.Submission.At != 0:
		j.submissions[e.Submission.Name] = *e.Submission
	case e.Enter != nil:
		j.entered[e.Writer] = e.Enter
	}
}

// try returns the attempt, which it puts in order among the task's if it is new.
func (j *journals) try(task, number int) *try {
	tries := j.tries[task]
	i, found := slices.BinarySearchFunc(tries, number, func(t try, n int) int { return cmp.Compare(t.number, n) })
	if !found {
		tries = slices.Insert(tries, i, try{number: number})
		j.tries[task] = tries
	}
	return &tries[i]
}

// finality orders what may be said of one attempt, as journals come in any order.
var finality = []record.State{record.Running, record.Undecided, record.Cancelled, record.Failed, record.Succeeded}

// learn keeps the more final outcome, and the figures of whichever has them.
func (t *try) learn(end *record.End) {
	other := t.end
	if other == nil {
		t.end = end
		return
	}
	if slices.Index(finality, other.State) > slices.Index(finality, end.State) {
		end, other = other, end
	}
	if end.At == 0 {
		end.Attempt = other.Attempt
	}
	if end.Elapsed == 0 {
		end.Elapsed, end.CPU, end.MaxRSS = other.Elapsed, other.CPU, other.MaxRSS
		end.PeakMemory, end.Partial = other.PeakMemory, other.Partial
	}
	if end.Segment == "" {
		end.Printed = other.Printed
	}
	t.end = end
}

// stderr returns nil if the attempt has written nothing there.
func (j *journals) stderr(t try) *record.Output {
	printed := t.end.Printed
	if printed.Segment == "" && t.printed != nil {
		printed = *t.printed
	}
	if len(printed.Stderr) == 0 {
		return nil
	}
	_, stderr := j.run.Outputs(printed)
	return &stderr
}

// queued returns the waits, up to now, of the arrays that have jobs which have not begun.
func (j *journals) queued(live []record.Submission, now time.Duration) (waits []Wait) {
	begun := map[string]bool{} // by job
	for writer := range j.entered {
		begun[withoutNumber(writer)] = true
	}
	counts := map[string]int{} // by array
	for job := range begun {
		counts[withoutNumber(job)]++
	}
	for _, s := range live {
		if at := s.At.Duration(); counts[s.Name] < s.Jobs {
			waits = append(waits, Wait{Job: s.ID, At: at, Elapsed: max(0, now-at)})
		}
	}
	return waits
}

// worker returns the worker that wrote a journal, or nil if none did.
func (j *journals) worker(writer string) *worker {
	if w, ok := j.workers[writer]; ok {
		return w
	}
	job := withoutNumber(writer) // a worker writes as ARRAY_INDEX_NODE
	submission, ok := j.submissions[withoutNumber(job)]
	if !ok {
		return nil
	}
	spec, ok := j.batches[submission.Batch]
	if !ok {
		batch, _ := j.run.Batch(submission.Batch) // without it, the run's flags stand in
		spec, j.batches[submission.Batch] = batch.Worker, batch.Worker
	}
	w := &worker{job: job, coordinator: submission.Batch.Coordinator, asked: spec.Resources, packed: spec.Packed}
	w.wait.At = submission.At.Duration()
	if enter := j.entered[writer]; enter != nil {
		waited := (enter.At - submission.At).Duration()
		w.wait.Job, w.wait.Host, w.wait.Elapsed, w.lag = enter.Job, enter.Node, max(0, waited), max(0, -waited)
	}
	j.workers[writer] = w
	return w
}

// withoutNumber drops the last underscore of name, and what follows it.
func withoutNumber(name string) string { return name[:max(0, strings.LastIndexByte(name, '_'))] }
