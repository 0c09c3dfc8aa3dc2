package page

import (
	"slices"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report"
)

// data is what the script reads. Whatever grows with the number of tasks is
// held in columns, which are smaller and parse faster than a list of objects.
type data struct {
	Run, Name, Title string
	Began            time.Time `json:",omitzero"`
	Wall             micros
	Stages           []stage
	CriticalPath     []int
	Timers           []timer
	Tasks            tasks
	Attempts         attempts
	Spans            spans
	Waits            waits
	Lanes            []lane
	Gaps             []interval
	Texts            []string

	known map[string]text
}

type micros = int64

// A text is an index into data.Texts, for strings that repeat.
type text int

type stage struct {
	Name, Paste                                  string
	Needs                                        []string
	State                                        record.State
	Slurm                                        bool
	Counts                                       record.Counts
	At, Wall, QueueWait, MaxQueueWait, Busy, CPU micros
	Efficiency                                   float64
	PeakMemory, AskedMemory                      int64
	Slowest                                      []int // rows of tasks
}

type timer struct {
	Name                         string
	Count                        int64
	Total, Min, Median, P95, Max micros
}

type tasks struct {
	Stage, Number   []int
	State           []text
	Command, Inputs []string
}

// The attempts of a task are adjacent, and so are the spans of an attempt.
type attempts struct {
	Task, Number, Slot, ExitCode, Lane []int
	At, Elapsed, CPU                   []micros
	MaxRSS                             []int64
	Host, Job, State, Cause, Detail    []text
}

type spans struct {
	Attempt     []int
	Name        []text
	At, Elapsed []micros
}

type waits struct {
	Stage, Lane []int
	Job, Host   []text
	At, Elapsed []micros
}

func newData(r *report.Report) *data {
	d := &data{
		Run: r.Run, Name: r.Name, Title: report.Clip(r.Title), Began: r.Began, Wall: r.Wall.Microseconds(),
		known: map[string]text{},
	}
	for _, s := range r.Stages {
		d.addStage(s)
	}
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

func (d *data) addStage(s *report.Stage) {
	index := len(d.Stages)
	var slowest []int
	for _, i := range s.Slowest {
		slowest = append(slowest, len(d.Tasks.Number)+i)
	}
	d.Stages = append(d.Stages, stage{
		Name: s.Name, Paste: s.SuggestedFlag(), Needs: s.Needs, State: s.State, Slurm: s.Slurm, Counts: s.Counts,
		At: s.At.Microseconds(), Wall: s.Wall.Microseconds(), Busy: s.Busy.Microseconds(), CPU: s.CPU.Microseconds(),
		QueueWait: s.QueueWait.Microseconds(), MaxQueueWait: s.MaxQueueWait.Microseconds(),
		Efficiency: s.Efficiency, PeakMemory: s.PeakMemory, AskedMemory: s.AskedMemory, Slowest: slowest,
	})
	for _, t := range s.Tasks {
		d.addTask(index, t)
	}
	for _, w := range s.Waits {
		c := &d.Waits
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
	c.State = append(c.State, d.intern(string(t.State)))
	c.Command = append(c.Command, t.Command)
	c.Inputs = append(c.Inputs, t.Inputs)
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
	c.ExitCode = append(c.ExitCode, a.ExitCode)
	c.At = append(c.At, a.At.Microseconds())
	c.Elapsed = append(c.Elapsed, a.Elapsed.Microseconds())
	c.CPU = append(c.CPU, a.CPU.Microseconds())
	c.MaxRSS = append(c.MaxRSS, a.MaxRSS)
	c.Host = append(c.Host, d.intern(a.Host))
	c.Job = append(c.Job, d.intern(a.Job))
	c.State = append(c.State, d.intern(string(a.State)))
	c.Cause = append(c.Cause, d.intern(string(a.Cause)))
	c.Detail = append(c.Detail, d.intern(a.Detail))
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
