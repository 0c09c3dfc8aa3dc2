package runner

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/internal/sys/machine"
)

// This file holds starts back while the machine is busy or full, for Config.Load and
// Config.MemFree. All of it but Held needs the machine's mutex.

const (
	// lookEvery is how long a reading of the machine is good for.
	lookEvery = 100 * time.Millisecond
	// loadFades keeps a moment's lull from letting a task in.
	loadFades = time.Second
	// growthPause is how long a task must have kept its size to be taken for fully grown.
	growthPause = 2 * time.Second
	// notableHold is when a wait is worth a word.
	notableHold = 2 * lookEvery
)

// A restraint is what a Machine knows of the load and the free memory.
type restraint struct {
	// readLoad and readFree are those of package machine, but in tests.
	readLoad func() (float64, time.Duration)
	readFree func() int64

	// others is the load that our tasks did not account for at loadRead, and usual its recent mean.
	others, usual float64
	lag           time.Duration
	loadRead      time.Time
	free          recent
	// timed says that the waiting tasks will be looked at again.
	timed bool
}

func newRestraint() restraint { return restraint{readLoad: machine.Load, readFree: machine.FreeMemory} }

// A debut is how the task in a slot has come to show on the machine.
type debut struct {
	began, grew time.Time
	size        int64 // at grew
}

// A hold is why a runner's next task does not start, as a phrase to follow "Waiting for ".
type hold struct {
	reason string
	since  time.Time
	told   bool
}

func (r *Runner) restrained() bool { return r.cfg.Load > 0 || r.cfg.MemFree > 0 }

// Held returns a phrase to follow "Waiting for " while Config.Load or Config.MemFree holds a task back, or else "".
func (r *Runner) Held() string {
	r.machine.mu.Lock()
	defer r.machine.mu.Unlock()
	return r.held()
}

func (r *Runner) held() string {
	if len(r.queue) == 0 || r.busy >= r.limit || r.controls.Load().Paused {
		return ""
	}
	return r.hold.reason
}

// holdsBack reports whether the machine is too busy or too full for a task to start in s.
func (r *Runner) holdsBack(s *Slot) bool {
	m, now := r.machine, time.Now()
	var reason string
	if r.cfg.Load > 0 {
		if load := math.Round(m.load(now)); load >= r.cfg.Load {
			reason = fmt.Sprintf("a load below %s (now %.0f)", strconv.FormatFloat(r.cfg.Load, 'f', -1, 64), load)
		}
	}
	// What is lacking may lie with the slot's own worker, and waiting would not bring that back.
	if reason == "" && r.cfg.MemFree > 0 && (s.worker == nil || r.busy > 0) {
		free := m.free.get(now, lookEvery, m.readFree)
		size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
		if free < r.cfg.MemFree {
			reason = fmt.Sprintf("%s of free memory (now %s)", size(r.cfg.MemFree), size(free))
			r.evictIdle(s)
		} else if promised := m.promised(now); free-promised < r.cfg.MemFree {
			reason = fmt.Sprintf("%s of free memory (now %s, but running tasks may yet take %s)", size(r.cfg.MemFree), size(free), size(promised))
		}
	}
	if reason == "" {
		r.hold.reason, s.debut = "", debut{began: now, grew: now}
		return false
	}
	if r.hold.reason == "" {
		r.hold.since = now
	}
	if r.hold.reason = reason; !r.hold.told && now.Sub(r.hold.since) >= notableHold {
		r.hold.told = true
		r.log.Log().Msgf("Holding tasks back: waiting for %s.", reason)
	}
	if !m.timed {
		m.timed = true
		time.AfterFunc(lookEvery, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.timed = false
			m.admit()
		})
	}
	return true
}

// tasks yields the slots that have a task, with their runners.
func (m *Machine) tasks() iter.Seq2[*Runner, *Slot] {
	return func(yield func(*Runner, *Slot) bool) {
		for _, r := range m.runners {
			for _, s := range r.slots {
				if s.busy && s.task != 0 && !yield(r, s) {
					return
				}
			}
		}
	}
}

// load returns the machine's, with each of our tasks that is too new to show in a reading counted as busy.
func (m *Machine) load(now time.Time) float64 {
	var threads float64
	age := now.Sub(m.loadRead)
	if age >= lookEvery {
		threads, m.lag = m.readLoad()
	}
	var ours, unseen float64
	for _, s := range m.tasks() {
		cpus := float64(max(1, s.lease.share.CPUs))
		ours, unseen = ours+cpus, unseen+cpus*fade(now.Sub(s.debut.began), m.lag)
	}
	if age >= lookEvery {
		m.others, m.loadRead = threads-(ours-unseen), now
		m.usual = m.others + (m.usual-m.others)*fade(age, loadFades)
	}
	// Tasks that sleep make others negative, which says nothing of those that replace them.
	return max(max(m.others, m.usual)+ours, unseen)
}

// fade falls from 1 to 0, by two thirds in each period.
func fade(age, period time.Duration) float64 { return math.Exp(-age.Seconds() / period.Seconds()) }

// promised returns the memory that running tasks have yet to take. One that has not said
// what it needs is thought to need, while it grows, as much as the largest before it, or else Config.MemFree.
func (m *Machine) promised(now time.Time) (bytes int64) {
	for r, s := range m.tasks() {
		size, d := s.gauge.memory(), &s.debut
		if size > d.size+d.size/20+1<<20 {
			d.size, d.grew = size, now
		}
		need := s.lease.share.Memory
		if need == 0 && now.Sub(d.grew) < growthPause {
			need = cmp.Or(r.largest.Load(), r.cfg.MemFree)
		}
		bytes += max(0, need-size)
	}
	return bytes
}

// learnPeak notes what an attempt that has succeeded took. It needs no mutex.
func (r *Runner) learnPeak(bytes int64) {
	for old := r.largest.Load(); bytes > old && !r.largest.CompareAndSwap(old, bytes); {
		old = r.largest.Load()
	}
}
