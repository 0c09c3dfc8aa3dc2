package report

import (
	"encoding/json"
	"io"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

type reportJSON struct {
	Run          string       `json:"run"`
	Name         string       `json:"name,omitempty"`
	Title        string       `json:"title,omitempty"`
	State        record.State `json:"state"`
	Error        string       `json:"error,omitempty"`
	Started      time.Time    `json:"started"`
	Seconds      float64      `json:"seconds"`
	CriticalPath []string     `json:"critical_path"`
	Stages       []stageJSON  `json:"stages"`
	Timers       []timerJSON  `json:"timers"`
}

type stageJSON struct {
	Name         string        `json:"name"`
	Count        int           `json:"count"`
	Seconds      float64       `json:"seconds"`
	State        record.State  `json:"state"`
	Error        string        `json:"error,omitempty"`
	Waiting      []string      `json:"waiting,omitempty"`
	Needs        []string      `json:"needs,omitempty"`
	Slurm        bool          `json:"slurm"`
	Counts       record.Counts `json:"counts"`
	Start        *float64      `json:"start_seconds,omitempty"`
	QueueWait    float64       `json:"queue_wait_seconds,omitempty"`
	MaxQueueWait float64       `json:"max_queue_wait_seconds,omitempty"`
	Busy         float64       `json:"busy_seconds,omitempty"`
	CPU          float64       `json:"cpu_seconds,omitempty"`
	Efficiency   float64       `json:"cpu_efficiency,omitempty"`
	PeakMemory   int64         `json:"peak_memory_bytes,omitempty"`
	AskedMemory  int64         `json:"asked_memory_bytes,omitempty"`
	Suggested    string        `json:"suggested_resources,omitempty"`
	Slowest      []taskJSON    `json:"slowest,omitempty"`
}

type taskJSON struct {
	Task        int     `json:"task"`
	Seconds     float64 `json:"seconds"`
	CommandLine string  `json:"command_line"`
	Label       string  `json:"label"`
}

type timerJSON struct {
	Name    string  `json:"name"`
	Count   int64   `json:"count"`
	Seconds float64 `json:"seconds"`
	Min     float64 `json:"min_seconds"`
	Median  float64 `json:"median_seconds"`
	P95     float64 `json:"p95_seconds"`
	Max     float64 `json:"max_seconds"`
}

// WriteJSON writes the report as one object on one line, without the tasks.
func WriteJSON(w io.Writer, r *Report) error {
	out := reportJSON{
		Run: r.Run, Name: r.Name, Title: r.Title, State: r.State, Error: r.Error, Started: r.Began, Seconds: seconds(r.Wall),
		CriticalPath: []string{}, Timers: []timerJSON{},
	}
	for _, s := range r.CriticalPath {
		out.CriticalPath = append(out.CriticalPath, s.Name)
	}
	for _, s := range r.Stages {
		out.Stages = append(out.Stages, stageAsJSON(s))
	}
	for _, t := range r.Timers {
		out.Timers = append(out.Timers, timerJSON{
			t.Name, t.Count, seconds(t.Total), seconds(t.Min), seconds(t.Median), seconds(t.P95), seconds(t.Max),
		})
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(out)
}

func stageAsJSON(s *Stage) stageJSON {
	out := stageJSON{
		Name: s.Name, Count: s.Counts.Total(), Seconds: seconds(s.Wall), State: s.State, Needs: s.Needs, Slurm: s.Slurm,
		Error: s.Error, Waiting: s.Waiting, Counts: s.Counts, QueueWait: seconds(s.QueueWait), MaxQueueWait: seconds(s.MaxQueueWait),
		Busy: seconds(s.Busy), CPU: seconds(s.CPU), Efficiency: s.Efficiency,
		PeakMemory: s.PeakMemory, AskedMemory: s.AskedMemory, Suggested: s.Suggested,
	}
	if s.Wall > 0 {
		out.Start = new(seconds(s.At))
	}
	for _, i := range s.Slowest {
		t := s.Tasks[i]
		command, _ := t.wholeTexts()
		out.Slowest = append(out.Slowest, taskJSON{t.Number, seconds(t.Busy()), command, t.Label})
	}
	return out
}

// seconds divides once, so that no stray digits print, as they do after Duration.Seconds.
func seconds(d time.Duration) float64 { return float64(d) / float64(time.Second) }
