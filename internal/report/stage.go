package report

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/gang/roster"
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
	labels   *record.Labels
	timers   timerSums
	// shared says that other stages have tasks in the same jobs. The wait for a job is then that of the stage which it served first.
	shared bool
	// now is 0 unless a coordinator is at work.
	now time.Duration
	// flags is what the run's command asks for each task. A Go program has none.
	flags request
	// spells holds, for each coordinator, the time from the first work that it
	// set going to the end of the last.
	spells map[int]period
	waits  map[string]Wait // by job
	// reserved is the CPU time that the measured attempts could have used, in seconds.
	reserved float64
	advisor  advisor
}

// A stageSource is where a stage is read from.
type stageSource struct {
	record.Part
	// whole is the status of the run, or of the pipeline that the stage is in.
	whole *record.Status
	// outlook is set if the stage is yet to start. Of its run, only the tasks that are up to date then count.
	outlook *record.Outlook
}

// readStages fills s and returns it, or a stage for each function: if a client has called any, or a Go program several.
func readStages(s *Stage, part stageSource, timers timerSums) ([]*Stage, error) {
	run := part.Run
	history, err := run.History()
	if err != nil {
		return nil, err
	}
	if history.NextJob = part.whole.NextJob; !part.whole.Coordinator.MayLive() {
		history.Coordinator.TakeAsGone()
	}
	blank := stageReader{timers: timers, shared: part.Stage.Shared, stored: history.Reader(), labels: run.Labels(history.Status)}
	if blank.journals, err = readJournals(run); err != nil {
		return nil, err
	}
	if history.Coordinator.MayLive() && !history.Ended() {
		blank.now = record.Now().Duration()
	}
	command, _ := run.Command() // a report is worth having without it
	blank.flags = newRequest(resourcesOf(command))

	whole := blank.of(s)
	readers, byFunction := []*stageReader{whole}, map[string]*stageReader{}
	total := history.Counts().Total()
	calls := total > 0 && run.LedByClient()
	if !calls && part.Stage.Name == "" {
		functions, err := blank.stored.Functions(history.Status)
		if err != nil {
			return nil, err
		}
		calls = slices.ContainsFunc(functions, func(f record.Function) bool { return f.Name != functions[0].Name })
	}
	if calls {
		readers, blank.shared = nil, true
	} else {
		s.Tasks = make([]Task, 0, total)
	}
	blocked := run.Blocked(history.Status)
	for standing := range history.Tasks() {
		if part.outlook != nil && !part.outlook.Kept.Has(standing.Task) {
			continue
		}
		t, err := blank.stored.Task(standing.Task)
		if err != nil {
			return nil, err
		}
		r := whole
		if calls {
			if r = byFunction[t.Func]; r == nil {
				r = blank.of(&Stage{Function: true})
				readers, byFunction[t.Func] = append(readers, r), r
			}
		}
		r.Name = cmp.Or(r.Name, t.Program())
		if part.outlook == nil {
			r.Counts.Add(standing)
		}
		r.addTask(t, standing.State)
		added := &r.Tasks[len(r.Tasks)-1]
		added.Dropped, added.Blocked = standing.Dropped, blocked.Has(standing.Task)
	}
	stages := make([]*Stage, len(readers))
	for i, r := range readers {
		r.finish(history)
		stages[i] = r.Stage
	}
	return stages, nil
}

// of returns a reader like r, which has read nothing yet, for s.
func (r *stageReader) of(s *Stage) *stageReader {
	fresh := *r
	fresh.Stage, fresh.spells, fresh.waits = s, map[int]period{}, map[string]Wait{}
	return &fresh
}

// finish follows the last addTask.
func (r *stageReader) finish(history *record.History) {
	r.Slurm = len(r.journals.submissions) > 0
	if r.Function {
		r.State = functionState(r.Counts)
	}
	r.State = cmp.Or(r.State, history.State(r.Counts))
	r.Error = cmp.Or(r.Error, history.Fatal())
	if r.now != 0 && (!r.shared || (len(r.Needs) == 0 && r.State == record.Running)) {
		for _, queued := range history.Submissions() {
			r.noteWork(queued.Batch.Coordinator, period{queued.At.Duration(), max(queued.At.Duration(), r.now)})
		}
	}
	if r.Counts.Pending > 0 && r.now != 0 {
		r.Queued = r.journals.queued(history.Submissions(), r.now)
	}
	r.sumUp()
	r.Failures = failuresOf(r.Tasks)
	r.Suggested = r.advisor.suggest(history.Complete() && r.Counts.Done() == r.Counts.Total())
	r.work = periods(slices.Collect(maps.Values(r.spells))).union()
}

// functionState returns "" while calls are left, as it then depends on the run.
func functionState(counts record.Counts) record.State {
	switch {
	case counts.Pending+counts.Running > 0:
		return ""
	case counts.Failed > 0:
		return record.Failed
	case counts.Done() < counts.Total():
		return record.Cancelled
	}
	return record.Succeeded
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

func (r *stageReader) addTask(stored record.Task, state record.State) {
	own := r.flags
	if len(stored.Resources) > 0 {
		own = newRequest(resource.Merge(r.flags.Set, stored.Resources))
	}
	tries := slices.DeleteFunc(r.journals.tries[stored.ID], func(t try) bool { return t.end == nil })
	t := Task{Number: stored.ID, Label: strings.Clone(r.labels.For(stored)), State: state, Attempts: make([]Attempt, len(tries))}
	uses, latest := make([]use, len(tries)), own
	for i, try := range tries {
		w := r.journals.worker(try.writer)
		if latest = own; w != nil && len(w.asked) > 0 {
			latest = newRequest(w.asked)
		}
		a := &t.Attempts[i]
		*a = r.attempt(try, w, state == record.Running && i == len(tries)-1)
		nodes, nodeShare := spread(stored, w)
		uses[i] = use{a, latest, w, try.end.Late, try.end.Partial, r.journals.overheads[try.writer], nodeShare}

		r.Busy, r.CPU, r.PeakMemory = r.Busy+a.Elapsed, r.CPU+a.CPU, max(r.PeakMemory, a.Memory())
		if a.CPU > 0 {
			r.reserved += try.end.Elapsed.Duration().Seconds() * float64(nodes*max(latest.CPUs, 1))
		}
	}
	if len(r.flags.Set) == 0 {
		own = latest
	}
	r.AskedMemory = max(r.AskedMemory, latest.Memory)
	r.advisor.add(own, uses)
	t.Asked = latest.Set
	t.setTexts(stored, r.stored)
	r.Tasks = append(r.Tasks, t)
}

// spread returns on how many nodes a task ran, and the part of it on the fullest. Only a gang is measured on several.
func spread(t record.Task, w *worker) (nodes int, nodeShare float64) {
	gang, _, ok := roster.Unwrap(t.Args)
	if !ok || w == nil || w.packed {
		return 1, 1
	}
	nodes = w.asked.Nodes()
	return nodes, float64(gang.PerNode(nodes)) / float64(gang.Size())
}

// attempt converts t, and notes its time as work. The worker is nil outside
// Slurm. Unless mayRun is set, an attempt with no outcome was cut off.
func (r *stageReader) attempt(t try, w *worker, mayRun bool) Attempt {
	e := t.end
	a := Attempt{
		Number: t.number, At: e.At.Duration(), Elapsed: max(0, e.Elapsed.Duration()), CPU: e.CPU.Duration(),
		MaxRSS: e.MaxRSS, PeakMemory: max(e.PeakMemory, t.peak),
		Host: e.Host, Job: e.Job, Slot: e.Slot, State: e.State, Cause: e.Cause, ExitCode: e.ExitCode, Detail: e.Detail,
		Signal: syscall.Signal(e.Signal), stderr: r.journals.stderr(t),
	}
	if len(e.Metrics)+len(e.Columns)+len(e.ValueAt) > 0 || bytes.HasPrefix(e.Value, []byte("{")) || e.Elapsed == 0 {
		r.mayHaveResults = true
	}
	if e.Seen != nil {
		a.Why = string(e.Seen.Why)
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
	r.spells[coordinator] = r.spells[coordinator].covering(p)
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
