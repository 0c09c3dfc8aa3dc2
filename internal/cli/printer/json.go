package printer

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"
	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/record"
)

// taskRecord is a task as --json prints it, but for its output.
type taskRecord struct {
	Task          int            `json:"task"`
	Stage         string         `json:"stage,omitempty"`
	Input         []string       `json:"input"`
	InputBase64   [][]byte       `json:"input_base64,omitempty"`
	Command       []string       `json:"command"`
	Function      string         `json:"function,omitempty"`
	CommandBase64 [][]byte       `json:"command_base64,omitempty"`
	State         record.State   `json:"state"`
	Cause         executor.Cause `json:"cause,omitempty"`
	ExitCode      *int           `json:"exit_code,omitempty"`
	Signal        string         `json:"signal,omitempty"`
	Error         string         `json:"error,omitempty"`
	Attempts      int            `json:"attempts"`
	Skipped       bool           `json:"skipped,omitempty"`
	Why           string         `json:"why,omitempty"`
	Dropped       bool           `json:"dropped,omitempty"`
	Seconds       float64        `json:"seconds,omitempty"`
	CPUSeconds    float64        `json:"cpu_seconds,omitempty"`
	MaxRSSBytes   int64          `json:"max_rss_bytes,omitempty"`
	PeakMemory    int64          `json:"peak_memory_bytes,omitempty"`
	Host          string         `json:"host,omitempty"`
	SlurmJob      string         `json:"slurm_job,omitempty"`
	Label         string         `json:"label,omitempty"`
}

// StateOf returns the state of a task that has ended.
func StateOf(r executor.Result) record.State {
	switch {
	case r.Err == nil:
		return record.Succeeded
	case errors.Is(r.Err, executor.ErrCancelled):
		return record.Cancelled
	}
	return record.Failed
}

// AppendRecord appends a task as a JSON object, without its output.
func AppendRecord(b []byte, stage string, r executor.Result, state record.State) []byte {
	r.Task.Args = roster.Command(r.Task.Args)
	t := taskRecord{
		Task: r.Number, Stage: stage, Label: r.Task.Label, State: state, Attempts: r.Attempts, Skipped: r.Skipped, Dropped: errors.Is(r.Err, executor.ErrDropped),
		Input: append([]string{}, r.Task.Labels...), InputBase64: rawUnlessText(r.Task.Labels),
		Command: append([]string{}, r.Task.Args...), Function: r.Task.Func, CommandBase64: rawUnlessText(r.Task.Args),
		Seconds: float64(r.Elapsed.Microseconds()) / 1e6, CPUSeconds: float64(r.CPU.Microseconds()) / 1e6,
		MaxRSSBytes: r.MaxRSS, PeakMemory: r.PeakMemory, Host: r.Host, SlurmJob: r.SlurmJob,
	}
	if !r.Skipped {
		t.Why = r.Why
	}
	if failure, ok := errors.AsType[*executor.TaskError](r.Err); ok {
		t.Cause, t.Signal = failure.Cause, unix.SignalName(failure.Signal)
		if failure.Cause == executor.CauseExit {
			t.ExitCode = &failure.ExitCode
		}
	}
	if r.Err != nil {
		t.Error = r.Err.Error()
	} else if state == record.Succeeded {
		t.ExitCode = new(0)
	}
	b, _ = json.Append(b, &t, 0) // no value of these types fails
	return b
}

// rawUnlessText returns the bytes of the words if JSON strings cannot hold them.
func rawUnlessText(words []string) (raw [][]byte) {
	if slices.ContainsFunc(words, func(word string) bool { return !utf8.ValidString(word) }) {
		for _, word := range words {
			raw = append(raw, []byte(word))
		}
	}
	return raw
}

// writeJSON writes a record as one line, with the output as its last fields.
func (w *writer) writeJSON(to io.Writer, object []byte, stdout, stderr record.Output) (err error) {
	_, _ = w.buffered(to).Write(object[:len(object)-1])
	if !w.Quiet {
		err = errors.Join(writeField(w.buf, "stdout", stdout), writeField(w.buf, "stderr", stderr))
	}
	_, _ = w.buf.WriteString("}\n")
	if flushErr := w.buf.Flush(); flushErr != nil { // err may only repeat it
		return flushErr
	}
	return err
}

// writeField leaves errors of writing to the caller's Flush.
func writeField(to *bufio.Writer, name string, value io.WriterTo) error {
	fmt.Fprintf(to, `,"%s":"`, name)
	text := stringWriter{to: to}
	_, err := value.WriteTo(&text)
	text.flush(true)
	if err == nil && text.lossy {
		fmt.Fprintf(to, `","%s_base64":"`, name)
		raw := base64.NewEncoder(base64.StdEncoding, to)
		_, err = value.WriteTo(raw)
		_ = raw.Close()
	}
	_ = to.WriteByte('"')
	return err
}

// A stringWriter writes the inside of a JSON string, piece by piece.
type stringWriter struct {
	to *bufio.Writer
	// pending may end in the first bytes of a character.
	pending, quoted []byte
	// lossy says that bytes which are not UTF-8 were replaced.
	lossy bool
}

func (w *stringWriter) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	w.flush(false)
	_, err := w.to.Write(nil)
	return len(p), err
}

func (w *stringWriter) flush(last bool) {
	end := len(w.pending)
	for i := max(0, end-utf8.UTFMax+1); i < end && !last; i++ {
		if !utf8.FullRune(w.pending[i:]) {
			end = i
		}
	}
	if end == 0 {
		return
	}
	w.lossy = w.lossy || !utf8.Valid(w.pending[:end])
	w.quoted = json.AppendEscape(w.quoted[:0], string(w.pending[:end]), 0)
	_, _ = w.to.Write(w.quoted[1 : len(w.quoted)-1])
	w.pending = slices.Delete(w.pending, 0, end)
}
