package runner

import (
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// This file puts into the record what attempts use, and what the runner needs beside them.

const (
	// A running attempt's memory is recorded once it has run for firstNote, and then if it has changed by a
	// tenth, at most once in a tenth of its age or in longestSilence. Each entry may cost a shared file system a sync.
	firstNote      = 3 * time.Second
	longestSilence = time.Minute
	// notableMemory is the least of a set-up's or a worker's own that is worth an entry. Advice always allows for that much.
	notableMemory = 32 << 20
)

// scope says what is a task's own in this place.
func (r *Runner) scope() process.Scope {
	switch {
	case r.ownJob():
		return process.OwnJob
	case r.place.Job != "" && r.place.Slots == 1: // it may be a step in the user's own allocation
		return process.OwnCgroup
	}
	return process.OwnTree
}

// ownJob reports whether a task here has a Slurm job to itself.
func (r *Runner) ownJob() bool { return r.place.Job != "" && !r.place.Packed }

func setUsage(end *record.End, u process.Usage) {
	end.CPU, end.PeakMemory, end.Partial = record.Micros(u.CPU.Microseconds()), u.PeakMemory, u.Partial
}

// usageOnGoroutine is that of a function in this process. It has no figures of its own, so it gets
// the peak of the whole program, and the programs that it starts are not seen. Quick calls share a reading.
func (s *Slot) usageOnGoroutine(began time.Time, elapsed time.Duration) process.Usage {
	if elapsed > 10*time.Millisecond {
		s.ownPeak = recent{}
	}
	return process.Usage{Partial: true, PeakMemory: s.ownPeak.get(began.Add(elapsed), 100*time.Millisecond, func() int64 {
		peak, _ := process.OwnMemory()
		return peak
	})}
}

// A gauge shows the attempt in a slot to the goroutine that records its memory.
type gauge struct {
	mu           sync.Mutex
	meter        *process.Meter // nil between attempts
	began, noted time.Time
	last         record.Memory
}

func (g *gauge) show(t record.Task, meter *process.Meter, began time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.meter, g.began, g.noted, g.last = meter, began, began, record.Memory{Task: t.ID, Attempt: t.Try.Attempt}
}

func (g *gauge) clear() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.meter = nil
}

// memory returns what the attempt held when it was last measured.
func (g *gauge) memory() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	bytes, _ := g.meter.Memory()
	return bytes
}

// news returns an entry if one is due, or nil.
func (g *gauge) news(now time.Time) *record.Memory {
	g.mu.Lock()
	defer g.mu.Unlock()
	bytes, peak := g.meter.Memory()
	silence := min(max(firstNote, now.Sub(g.began)/10), longestSilence)
	if bytes == 0 || now.Sub(g.noted) < silence || !differs(bytes, g.last.Bytes) && !differs(peak, g.last.Peak) {
		return nil
	}
	g.noted, g.last.Bytes, g.last.Peak = now, bytes, peak
	return new(g.last)
}

func differs(now, noted int64) bool {
	return noted == 0 || max(now-noted, noted-now) > max(noted/10, 4<<20)
}

// noteMemory records the memory of long attempts, and a worker's own, until the runner closes.
// A failure to record shows again at the next start or end.
func (r *Runner) noteMemory() {
	var own int64
	for open := true; open; {
		open = clock.Sleep(r.open, time.Second) == nil
		r.machine.mu.Lock()
		slots := r.slots // it is only ever appended to, or replaced
		r.machine.mu.Unlock()
		for _, s := range slots {
			if news := s.gauge.news(time.Now()); news != nil {
				_ = r.place.Record(record.Entry{Memory: news})
			}
		}
		if r.place.Job == "" {
			continue
		}
		if peak, mapped := process.OwnMemory(); peak-mapped > max(notableMemory, own+own/10) {
			own = peak - mapped
			_ = r.place.Record(record.Entry{Overhead: &record.Overhead{Worker: own}})
		}
	}
}
