package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// An event is one of Chrome's trace format. Its times are microseconds.
type event struct {
	Name     string    `json:"name"`
	Category string    `json:"cat,omitempty"`
	Phase    string    `json:"ph"`
	At       int64     `json:"ts"`
	Elapsed  int64     `json:"dur"`
	Process  int       `json:"pid"`
	Track    int       `json:"tid"`
	Args     eventArgs `json:"args"`
}

type eventArgs struct {
	// Name is that of a process or a track.
	Name     string         `json:"name,omitempty"`
	Stage    string         `json:"stage,omitempty"`
	Task     int            `json:"task,omitempty"`
	Attempt  int            `json:"attempt,omitempty"`
	Command  string         `json:"command,omitempty"`
	State    record.State   `json:"state,omitempty"`
	Cause    executor.Cause `json:"cause,omitempty"`
	ExitCode int            `json:"exit_code,omitempty"`
	Job      string         `json:"job,omitempty"`
	CPU      float64        `json:"cpu_seconds,omitempty"`
	MaxRSS   int64          `json:"max_rss_bytes,omitempty"`
	Peak     int64          `json:"peak_memory_bytes,omitempty"`
}

func newEvent(category, name string, at, elapsed time.Duration, args eventArgs) event {
	return event{Name: name, Category: category, Phase: "X", At: at.Microseconds(), Elapsed: elapsed.Microseconds(), Args: args}
}

func (e *event) end() int64 { return e.At + e.Elapsed }

// A bar is an event that needs room on a track, with the events nested in it.
// Its Track is the one that it would like.
type bar struct {
	event
	nested []event
	// task is set for an attempt, whose command is read only as it is written.
	task *Task
}

// WriteTrace writes the report as Chrome trace events, which Perfetto opens.
// Events on one track nest or follow each other, as the format demands.
func WriteTrace(w io.Writer, r *Report) error {
	var stages, waits []*bar
	attempts, strays := map[string][]*bar{}, map[string][]*bar{} // by host
	for _, s := range r.Stages {
		if s.Wall > 0 {
			stages = append(stages, &bar{event: newEvent("stage", s.Name, s.At, s.End-s.At, eventArgs{State: s.State})})
		}
		for _, wait := range s.Waits {
			waits = append(waits, &bar{event: newEvent("wait", s.Name+" waits", wait.At, wait.Elapsed, eventArgs{Stage: s.Name, Job: wait.Job})})
		}
		for i, t := range s.Tasks {
			for _, a := range t.Attempts {
				if !a.Began.IsZero() {
					b, crossing := attemptBar(s, &s.Tasks[i], a)
					attempts[a.Host], strays[a.Host] = append(attempts[a.Host], b), append(strays[a.Host], crossing...)
				}
			}
		}
	}
	t := tracer{out: bufio.NewWriter(w)}
	fmt.Fprint(t.out, `{"displayTimeUnit":"ms","traceEvents":[`)
	t.group("stages", "stage", stages)
	t.group("Slurm queue", "job", waits)
	for _, host := range slices.Sorted(maps.Keys(attempts)) {
		name := cmp.Or(host, "this machine")
		t.group(name, "slot", attempts[host])
		t.group(name+": concurrent timers", "timer", strays[host])
	}
	fmt.Fprint(t.out, "\n]}\n")
	return t.out.Flush()
}

// attemptBar also returns the timers that cannot nest, as they outlast one that began before them.
func attemptBar(s *Stage, t *Task, a Attempt) (b *bar, crossing []*bar) {
	category, name := "task", brief(t.Label, 80)
	if a.Number > 1 {
		category, name = "retry", fmt.Sprintf("%s (attempt %d)", name, a.Number)
	}
	b = &bar{event: newEvent(category, name, a.At, a.Elapsed, eventArgs{
		Stage: s.Name, Task: t.Number, Attempt: a.Number, State: a.State, Cause: a.Cause,
		ExitCode: a.ExitCode, Job: a.Job, CPU: seconds(a.CPU), MaxRSS: a.MaxRSS, Peak: a.PeakMemory,
	})}
	b.Track, b.task = a.Slot, t
	var open []int64 // the ends of the timers around the next
	for _, span := range a.Spans {
		e := newEvent("timer", span.Name, span.At, span.Elapsed, eventArgs{Stage: s.Name, Task: t.Number})
		for len(open) > 0 && open[len(open)-1] <= e.At {
			open = open[:len(open)-1]
		}
		if e.end() > b.end() || len(open) > 0 && e.end() > open[len(open)-1] {
			crossing = append(crossing, &bar{event: e})
		} else {
			b.nested, open = append(b.nested, e), append(open, e.end())
		}
	}
	return b, crossing
}

type tracer struct {
	out     *bufio.Writer
	line    []byte
	process int
}

// group writes bars as the tracks of one process. A bar whose own track is
// taken, as by another job on the node, gets the first that is free.
func (t *tracer) group(name, trackName string, bars []*bar) {
	if len(bars) == 0 {
		return
	}
	t.process++
	t.write(event{Name: "process_name", Phase: "M", Args: eventArgs{Name: name}})
	slices.SortStableFunc(bars, func(a, b *bar) int { return cmp.Compare(a.At, b.At) })
	var ends []int64 // of the last bar on each track
	for _, b := range bars {
		i := b.Track - 1
		if i < 0 || i >= len(ends) || ends[i] > b.At {
			i = slices.IndexFunc(ends, func(end int64) bool { return end <= b.At })
		}
		if i < 0 {
			i, ends = len(ends), append(ends, 0)
			t.write(event{Name: "thread_name", Phase: "M", Track: i + 1, Args: eventArgs{Name: fmt.Sprint(trackName, " ", i+1)}})
		}
		ends[i], b.Track = b.end(), i+1
		own := b.event
		if b.task != nil {
			own.Args.Command, _ = b.task.wholeTexts()
		}
		t.write(own)
		for _, e := range b.nested {
			e.Track = b.Track
			t.write(e)
		}
	}
}

func (t *tracer) write(e event) {
	separator := ",\n"
	if t.line == nil {
		separator = "\n"
	}
	// Perfetto takes a track's number for a thread's, which no two processes share.
	const tracksPerProcess = 100_000
	if e.Process = t.process; e.Track > 0 {
		e.Track += t.process * tracksPerProcess
	}
	// An event holds only strings and finite numbers, which can always be encoded.
	t.line, _ = json.Append(append(t.line[:0], separator...), &e, 0)
	_, _ = t.out.Write(t.line) // the buffer keeps the first error
}
