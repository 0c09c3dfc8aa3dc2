package report

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
)

// slowestKept is the length of Stage.Slowest.
const slowestKept = 5

// A stageReader fills a Stage from its run. The times that it leaves count from 1970.
type stageReader struct {
	*Stage
	journals *journals
	stored   *record.TaskReader
	timers   timerSums
	// shared says that other stages have tasks in the same jobs. The wait for a job is then that of the stage which it served first.
	shared bool
	// now is 0 unless a coordinator is at work.
	now time.Duration
	// flags is what the run's command asks for each task. A Go program has none.
	flags request
	// work holds, for each coordinator, the time from the first work that it
	// set going to the end of the last.
	work  map[int]period
	waits map[string]Wait // by job
	// reserved is the CPU time that the measured attempts could have used, in seconds.
	reserved float64
	advisor  advisor
}

// readStage fills s, and returns when it was at work.
func readStage(s *Stage, part record.Part, timers timerSums) (periods, error) {
	run := part.Run
	history, err := run.History()
	if err != nil {
		return nil, err
	}
	r := stageReader{Stage: s, timers: timers, shared: part.Stage.Shared, work: map[int]period{}, waits: map[string]Wait{}}
	if r.journals, err = readJournals(run); err != nil {
		return nil, err
	}
	if history.Coordinator.MayLive() && !history.Ended() {
		r.now = record.Now().Duration()
	}
	command, _ := run.Command() // a report is worth having without it
	r.flags, r.advisor.smallParent = newRequest(resourcesOf(command)), command.Saved()
	s.Counts, s.Slurm = history.Counts(), len(r.journals.submissions) > 0
	s.State = cmp.Or(s.State, stateOf(history.Status, s.Counts))

	s.Tasks = make([]Task, 0, s.Counts.Total())
	r.stored = history.Reader()
	for standing := range history.Tasks() {
		t, err := r.stored.Task(standing.Task)
		if err != nil {
			return nil, err
		}
		s.Name = cmp.Or(s.Name, t.Program())
		r.addTask(t, standing.State)
	}
	if r.now != 0 && (!r.shared || (len(s.Needs) == 0 && s.State == record.Running)) {
		for _, queued := range history.Submissions() {
			r.noteWork(queued.Batch.Coordinator, period{queued.At.Duration(), max(queued.At.Duration(), r.now)})
		}
	}
	r.sumUp()
	s.Suggested = r.advisor.suggest(history.Complete() && s.Counts.Done() == s.Counts.Total())
	return periods(slices.Collect(maps.Values(r.work))).union(), nil
}

func resourcesOf(command record.Command) (all resource.Set) {
	for _, flag := range command.Flags {
		if flag[0] == "job-resources" {
			set, _ := resource.Parse(string(flag[1])) // it was checked before it was saved
			all = resource.Merge(all, set)
		}
	}
	return all
}

func stateOf(status *record.Status, counts record.Counts) record.State {
	switch {
	case !status.Ended() && status.Live():
		return record.Running
	case counts.Failed > 0 || status.Fatal() != "":
		return record.Failed
	case counts.Done() < counts.Total() || !status.Complete():
		return record.Cancelled
	}
	return record.Succeeded
}

func (r *stageReader) addTask(stored record.Task, state record.State) {
	own := r.flags
	if len(stored.Resources) > 0 {
		own = newRequest(resource.Merge(r.flags.Set, stored.Resources))
	}
	tries := slices.DeleteFunc(r.journals.tries[stored.ID], func(t try) bool { return t.end == nil })
	t := Task{Number: stored.ID, State: state, Attempts: make([]Attempt, len(tries))}
	uses, latest := make([]use, len(tries)), own
	for i, try := range tries {
		w := r.journals.worker(try.writer)
		if latest = own; w != nil && len(w.asked) > 0 {
			latest = newRequest(w.asked)
		}
		a := &t.Attempts[i]
		*a = r.attempt(try, w, state == record.Running && i == len(tries)-1)
		uses[i] = use{a, latest, w, try.end.Late}

		r.Busy, r.CPU, r.PeakMemory = r.Busy+a.Elapsed, r.CPU+a.CPU, max(r.PeakMemory, a.MaxRSS)
		r.reserved += try.end.Elapsed.Duration().Seconds() * float64(max(latest.CPUs, 1))
	}
	if len(r.flags.Set) == 0 {
		own = latest
	}
	r.AskedMemory = max(r.AskedMemory, latest.Memory)
	r.advisor.add(stored.Args, own, uses)
	t.setTexts(stored, r.stored)
	r.Tasks = append(r.Tasks, t)
}

// attempt converts t, and notes its time as work. The worker is nil outside
// Slurm. Unless mayRun is set, an attempt with no outcome was cut off.
func (r *stageReader) attempt(t try, w *worker, mayRun bool) Attempt {
	e := t.end
	a := Attempt{
		Number: t.number, At: e.At.Duration(), Elapsed: max(0, e.Elapsed.Duration()), CPU: e.CPU.Duration(), MaxRSS: e.MaxRSS,
		Host: e.Host, Job: e.Job, Slot: e.Slot, State: e.State, Cause: e.Cause, ExitCode: e.ExitCode, Detail: e.Detail,
	}
	if e.State == record.Running || e.State == record.Undecided {
		if a.State = record.Cancelled; mayRun {
			a.State = record.Running
		}
	}
	if e.At == 0 {
		return a
	}
	a.Began = e.At.Time()
	var coordinator int
	if w == nil { // the writer is coordinator.N
		coordinator, _ = strconv.Atoi(t.writer[strings.LastIndexByte(t.writer, '.')+1:])
	} else {
		coordinator, a.At = w.coordinator, a.At+w.lag
	}
	if w != nil && (!r.shared || r.journals.firstTask[t.writer] == e.Task) {
		r.noteWork(coordinator, period{w.wait.At, w.wait.At + w.wait.Elapsed})
		if _, ok := r.waits[w.job]; !ok {
			r.waits[w.job] = w.wait
		}
	}
	if mayRun && e.State == record.Running {
		a.Elapsed = max(0, r.now-a.At)
	}
	r.timers.add(&a, t.timers)
	r.noteWork(coordinator, period{a.At, a.At + a.Elapsed})
	return a
}

func (r *stageReader) noteWork(coordinator int, p period) {
	r.work[coordinator] = r.work[coordinator].covering(p)
}

// sumUp works out the figures that need all tasks.
func (r *stageReader) sumUp() {
	if r.reserved > 0 {
		r.Efficiency = r.CPU.Seconds() / r.reserved
	}
	r.Waits = slices.SortedFunc(maps.Values(r.waits), func(a, b Wait) int {
		return cmp.Or(cmp.Compare(a.Elapsed, b.Elapsed), cmp.Compare(a.Job, b.Job))
	})
	if n := len(r.Waits); n > 0 {
		r.QueueWait, r.MaxQueueWait = (r.Waits[(n-1)/2].Elapsed+r.Waits[n/2].Elapsed)/2, r.Waits[n-1].Elapsed
	}
	for i, t := range r.Tasks {
		busy := t.Busy()
		place := slices.IndexFunc(r.Slowest, func(other int) bool { return r.Tasks[other].Busy() < busy })
		if place < 0 {
			place = len(r.Slowest)
		}
		if busy > 0 && place < slowestKept {
			r.Slowest = slices.Insert(r.Slowest, place, i)[:min(len(r.Slowest)+1, slowestKept)]
		}
	}
}
