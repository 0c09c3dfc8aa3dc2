// Package pipe puts an executor behind lines of JSON, for a program in another
// language. docs/protocol.md describes them.
package pipe

import (
	"errors"
	"io"
	"strings"

	"github.com/segmentio/encoding/json"
	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// Version is that of the protocol. It is raised only for a change that an older client would misread.
const Version = 1

// A request is any line from the client.
type request struct {
	// Question, unless it is 0, asks for an answer with that number.
	Question int `json:"question"`

	Define     int             `json:"define"`
	Name       string          `json:"name"`
	Names      []string        `json:"names"`
	Worker     []string        `json:"worker"`
	Env        []string        `json:"env"`
	Parameters json.RawMessage `json:"parameters"`
	Resources  json.RawMessage `json:"resources"`

	Call     int             `json:"call"`
	Function int             `json:"function"`
	Data     json.RawMessage `json:"data"`
	Key      string          `json:"key"`
	Label    string          `json:"label"`

	Cancel record.Ranges `json:"cancel"`
	Kill   record.Ranges `json:"kill"`
	Ask    int           `json:"ask"`
	End    bool          `json:"end"`
	Abort  bool          `json:"abort"`
}

// A Greeting is the first line to the client.
type Greeting struct {
	Protocol int    `json:"protocol"`
	Run      string `json:"run"`
	Values   string `json:"values"`
	// Snapshots maps each frozen path to its copy.
	Snapshots map[string]string `json:"snapshots,omitempty"`
}

// An answer follows a define, cancel, kill or ask that is a question.
type answer struct {
	Answer    int          `json:"answer"`
	Error     string       `json:"error,omitempty"`
	Cancelled int          `json:"cancelled,omitempty"`
	Task      int          `json:"task,omitempty"`
	State     record.State `json:"state,omitempty"`
	Attempts  int          `json:"attempts,omitempty"`
	SlurmJob  string       `json:"slurm_job,omitempty"`
}

// An outcome is how a call ended.
type outcome struct {
	Call     int             `json:"call"`
	Task     int             `json:"task"`
	State    record.State    `json:"state"`
	Result   json.RawMessage `json:"result,omitempty"`
	Cause    executor.Cause  `json:"cause,omitempty"`
	ExitCode int             `json:"exit_code,omitempty"`
	Signal   string          `json:"signal,omitempty"`
	Error    string          `json:"error,omitempty"`
	Attempts int             `json:"attempts"`
	Skipped  bool            `json:"skipped,omitempty"`
	Host     string          `json:"host,omitempty"`
	SlurmJob string          `json:"slurm_job,omitempty"`
	Stdout   string          `json:"stdout,omitempty"`
	Stderr   string          `json:"stderr,omitempty"`
}

func outcomeOf(r executor.Result) outcome {
	o := outcome{
		Call: r.Index + 1, Task: r.Number, State: record.Succeeded, Result: r.Value, Attempts: r.Attempts, Skipped: r.Skipped,
		Host: r.Host, SlurmJob: r.SlurmJob, Stdout: head(r.Stdout), Stderr: head(r.Stderr),
	}
	if failure, failed := errors.AsType[*executor.TaskError](r.Err); failed {
		o.State, o.Cause, o.ExitCode, o.Signal, o.Error = record.Failed, failure.Cause, failure.ExitCode, unix.SignalName(failure.Signal), r.Err.Error()
	} else if r.Err != nil {
		o.State, o.Error = record.Cancelled, r.Err.Error()
	}
	return o
}

// maxOutput bounds each stream of a call's output in its outcome. The record has all of it.
const maxOutput = 1 << 20

var errFull = errors.New("jobfan logs has the rest")

type cutWriter struct{ text strings.Builder }

func (w *cutWriter) Write(data []byte) (int, error) {
	n, _ := w.text.Write(data[:min(len(data), maxOutput-w.text.Len())])
	if n < len(data) {
		return n, errFull
	}
	return n, nil
}

func head(output io.WriterTo) string {
	var w cutWriter
	if _, err := output.WriteTo(&w); err != nil {
		return w.text.String() + "\njobfan: this output is cut short: " + err.Error() + "\n"
	}
	return w.text.String()
}
