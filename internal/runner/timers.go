package runner

import (
	"errors"
	"os"
	"strconv"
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

// timersFile returns where an attempt is to write its timers, or "". No two
// commands share a file, so a process that outlives one cannot add to the next.
// A warm worker keeps that of its slot.
func (r *Runner) timersFile(slot int, t record.Task) string {
	switch {
	case r.place.Timers == "" || r.onGoroutine(t):
		return ""
	case t.Input != nil:
		return r.place.Timers + ".slot" + strconv.Itoa(slot)
	}
	return r.place.Timers + "." + strconv.Itoa(t.ID) + "." + strconv.Itoa(t.Try.Attempt)
}

// recordTimers moves the timers of an attempt that has ended from its file to the record.
func (r *Runner) recordTimers(slot int, t record.Task) error {
	path := r.timersFile(slot, t)
	// Most attempts have no timers, and asking costs less than an open that fails.
	if path == "" || errors.Is(syscall.Access(path, 0), syscall.ENOENT) {
		return nil
	}
	var table stats.Table
	spans := map[int][][2]record.Micros{}
	// The file is the task's, so one that cannot be read or removed is no fault of the run.
	_ = timerfile.Read(path, func(s timerfile.Span) {
		if row := table.Add(s.Name, s.Length, maxTimerNames); len(spans[row]) < maxSpans {
			spans[row] = append(spans[row], [2]record.Micros{record.Micros(s.Start.UnixMicro()), record.Micros(s.Length.Microseconds())})
		}
	})
	_ = os.Remove(path)
	if len(table.Rows) == 0 {
		return nil
	}
	timers := make([]record.Timer, len(table.Rows))
	for i, row := range table.Rows {
		timers[i] = record.Timer{Task: t.ID, Attempt: t.Try.Attempt, Name: record.Text(row.Name), Durations: row.Durations, Spans: spans[i]}
	}
	return r.place.Record(record.Entry{Timers: timers})
}
