package page

import (
	"slices"
	"time"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report"
)

// data is what the script reads. Whatever grows with the number of tasks is
// held in columns, which are smaller and parse faster than a list of objects.
type data struct {
	Run, Name, Title, StateText string
	State                       record.State
	Began, Written              time.Time `json:",omitzero"`
	Wall                        micros
	// Ref, Retries and Steps are the Guide's.
	Ref          string
	Retries      bool
	Steps        []Step
	Errors       []string
	Failures     []failure
	Stages       []stage
	CriticalPath []int
	Timers       []timer
	Results      []sweep
	Tasks        tasks
	Attempts     attempts
	Spans        spans
	Waits        waits
	Lanes        []lane
	Gaps         []interval
	Texts        []string

	known map[string]text
}

type micros = int64

// A text is an index into data.Texts, for strings that repeat.
type text int

type stage struct {
	Name, Paste string
	// Flag is what a command needs besides a task's number, and WhyPending is set if some are.
	Flag, WhyPending                             string
	Needs                                        []string
	State                                        record.State
	Slurm                                        bool
	Counts                                       record.Counts
	At, Wall, QueueWait, MaxQueueWait, Busy, CPU micros
	Efficiency                                   float64
	PeakMemory, AskedMemory                      int64
	Slowest                                      []int // rows of tasks
}

type failure struct {
	Stage    int
	Cause    string
	Prospect report.Prospect
	Tasks    []int // rows of tasks
	Steps    []Step
}

type timer struct {
	Name                         string
	Count                        int64
	Total, Min, Median, P95, Max micros
}

type tasks struct {
	Stage, Number []int
	State         []text
	// A task's Inputs is empty if it is its Label.
	Label, Command, Inputs []string
	Busy, CPU              []micros
	Memory                 []int64
}

// The attempts of a task are adjacent, and so are the spans of an attempt.
type attempts struct {
	Task, Number, Slot, Lane     []int
	At, Elapsed, CPU             []micros
	Memory                       []int64
	Host, Job, State, Cause, Why []text
	// Stderr is the end of it, or jobfan's explanation of a failure. It is leftOut if the page has no room for it.
	Stderr []text
}

type spans struct {
	Attempt     []int
	Name        []text
	At, Elapsed []micros
}

type waits struct {
	Stage, Lane []int
	Job, Host   []text
	// Open says that the job is still in the queue.
	Open        []bool
	At, Elapsed []micros
}

func newData(r *report.Report, guide Guide) *data {
	d := &data{
		Run: r.Run, Name: r.Name, Title: report.Clip(r.Title), State: r.State, StateText: r.StateText(),
		Began: r.Began, Written: r.Written, Wall: r.Wall.Microseconds(),
		Ref: guide.Run, Retries: guide.Retries, Steps: guide.Steps, known: map[string]text{},
	}
	for _, e := range r.Errors() {
		d.Errors = append(d.Errors, e.String())
	}
	for _, s := range r.Stages {
		d.addFailures(s, guide)
		d.addStage(r, s)
	}
	d.addStderr(r)
	d.addResults(r)
	for _, s := range r.CriticalPath {
		d.CriticalPath = append(d.CriticalPath, slices.Index(r.Stages, s))
	}
	for _, t := range r.Timers {
		d.Timers = append(d.Timers, timer{
			Name: t.Name, Count: t.Count, Total: t.Total.Microseconds(), Min: t.Min.Microseconds(),
			Median: t.Median.Microseconds(), P95: t.P95.Microseconds(), Max: t.Max.Microseconds(),
		})
	}
	d.layOut()
	return d
}

// rowsOf turns indices into the tasks of the stage that is added next into rows of d.Tasks.
func (d *data) rowsOf(tasks []int) []int {
	rows := make([]int, len(tasks))
	for i, task := range tasks {
		rows[i] = len(d.Tasks.Number) + task
	}
	return rows
}

// addFailures comes before addStage.
func (d *data) addFailures(s *report.Stage, guide Guide) {
	for i, f := range s.Failures {
		d.Failures = append(d.Failures, failure{len(d.Stages), f.Title(), f.Prospect, d.rowsOf(f.Tasks), guide.Cures[&s.Failures[i]]})
	}
}

func (d *data) addStage(r *report.Report, s *report.Stage) {
	index := len(d.Stages)
	d.Stages = append(d.Stages, stage{
		Name: s.Name, Paste: s.SuggestionToPaste(), Needs: s.Needs, State: s.State, Slurm: s.Slurm, Counts: s.Counts,
		At: s.At.Microseconds(), Wall: s.Wall.Microseconds(), Busy: s.Busy.Microseconds(), CPU: s.CPU.Microseconds(),
		QueueWait: s.QueueWait.Microseconds(), MaxQueueWait: s.MaxQueueWait.Microseconds(),
		Efficiency: s.Efficiency, PeakMemory: s.PeakMemory, AskedMemory: s.AskedMemory, Slowest: d.rowsOf(s.Slowest),
	})
	if r.Pipeline {
		d.Stages[index].Flag = input.CommandLine([]string{"--stage", s.Name})
	}
	if s.Counts.Pending > 0 {
		d.Stages[index].WhyPending = "waiting for " + s.WaitingText()
	}
	for _, t := range s.Tasks {
		d.addTask(index, t)
	}
	for i, w := range slices.Concat(s.Waits, s.Queued) {
		c := &d.Waits
		c.Open = append(c.Open, i >= len(s.Waits))
		c.Stage = append(c.Stage, index)
		c.Job = append(c.Job, d.intern(w.Job))
		c.Host = append(c.Host, d.intern(w.Host))
		c.At = append(c.At, w.At.Microseconds())
		c.Elapsed = append(c.Elapsed, w.Elapsed.Microseconds())
	}
}

func (d *data) addTask(stage int, t report.Task) {
	c := &d.Tasks
	for _, a := range t.Attempts {
		d.addAttempt(len(c.Number), a)
	}
	c.Stage = append(c.Stage, stage)
	c.Number = append(c.Number, t.Number)
	c.State = append(c.State, d.intern(string(t.Standing())))
	c.Label = append(c.Label, t.Label)
	c.Command = append(c.Command, t.Command)
	if t.Inputs == t.Label {
		t.Inputs = ""
	}
	c.Inputs = append(c.Inputs, t.Inputs)
	c.Busy = append(c.Busy, t.Busy().Microseconds())
	c.CPU = append(c.CPU, t.CPU().Microseconds())
	c.Memory = append(c.Memory, t.PeakMemory())
}

func (d *data) addAttempt(task int, a report.Attempt) {
	c := &d.Attempts
	for _, s := range a.Spans {
		d.Spans.Attempt = append(d.Spans.Attempt, len(c.Task))
		d.Spans.Name = append(d.Spans.Name, d.intern(s.Name))
		d.Spans.At = append(d.Spans.At, s.At.Microseconds())
		d.Spans.Elapsed = append(d.Spans.Elapsed, s.Elapsed.Microseconds())
	}
	c.Task = append(c.Task, task)
	c.Number = append(c.Number, a.Number)
	c.Slot = append(c.Slot, a.Slot)
	c.At = append(c.At, a.At.Microseconds())
	c.Elapsed = append(c.Elapsed, a.Elapsed.Microseconds())
	c.CPU = append(c.CPU, a.CPU.Microseconds())
	c.Memory = append(c.Memory, a.Memory())
	c.Host = append(c.Host, d.intern(a.Host))
	c.Job = append(c.Job, d.intern(a.Job))
	c.State = append(c.State, d.intern(string(a.State)))
	c.Cause = append(c.Cause, d.intern(a.Outcome().Title()))
	c.Why = append(c.Why, d.intern(a.Why))
}

func (d *data) intern(s string) text {
	t, ok := d.known[s]
	if !ok {
		t = text(len(d.Texts))
		d.known[s] = t
		d.Texts = append(d.Texts, s)
	}
	return t
}
