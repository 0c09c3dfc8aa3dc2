package runner

import (
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/timers/stats"
	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

// These bound an attempt's entry, however many timers it stopped.
const (
	maxTimerNames = 100
	maxSpans      = 16 // of each name
)

// timersFile returns where an attempt is to write its timers and metrics, or "". No two
// commands share a file, so a process that outlives one cannot add to the next.
// A warm worker keeps that of its slot.
func (r *Runner) timersFile(slot int, t record.Task) string {
	switch {
	case r.place.Timers == "":
		return ""
	case t.Input != nil && !r.onGoroutine(t):
		return timerfile.OfSlot(r.place.Timers, slot)
	}
	return timerfile.OfAttempt(r.place.Timers, t.ID, t.Try.Attempt)
}

// callHere calls a function on a goroutine, with a context that leads to its file.
func (r *Runner) callHere(ctx context.Context, s *Slot, t record.Task) ([]byte, error) {
	if r.calls == nil {
		return s.caller.Call(ctx, t.Func, t.Input)
	}
	call := r.calls.Begin(ctx, r.place.Timers, t.ID, t.Try.Attempt)
	value, err := s.caller.Call(call, t.Func, t.Input)
	s.callWrote = call.End()
	return value, err
}

// foldTimersFile moves the timers of an attempt that has ended from its file to the record, and its metrics to its end.
func (r *Runner) foldTimersFile(s *Slot, t record.Task, end *record.End) error {
	if r.onGoroutine(t) && !s.callWrote {
		return nil
	}
	path := r.timersFile(s.number, t)
	// Most attempts have no file, and asking costs less than an open that fails.
	if path == "" || errors.Is(syscall.Access(path, 0), syscall.ENOENT) {
		return nil
	}
	var table stats.Table
	spans := map[int][][2]record.Micros{}
	// The file is the task's, so one that cannot be read or removed is no fault of the run.
	metrics, _ := timerfile.Read(path, func(s timerfile.Span) {
		if row := table.Add(s.Name, s.Length, maxTimerNames); len(spans[row]) < maxSpans {
			spans[row] = append(spans[row], [2]record.Micros{record.Micros(s.Start.UnixMicro()), record.Micros(s.Length.Microseconds())})
		}
	})
	_ = os.Remove(path)
	if end.Metrics = record.MetricsOf(metrics); len(table.Rows) == 0 {
		return nil
	}
	timers := make([]record.Timer, len(table.Rows))
	for i, row := range table.Rows {
		timers[i] = record.Timer{Task: t.ID, Attempt: t.Try.Attempt, Name: record.Text(row.Name), Durations: row.Durations, Spans: spans[i]}
	}
	return r.place.Record(record.Entry{Timers: timers})
}
