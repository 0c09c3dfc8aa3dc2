package process

import (
	"runtime"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/machine"
)

const (
	// quickGap is the time to a task's first sample, so a shorter one costs none, and between those of one that grows.
	quickGap = 20 * time.Millisecond
	// steadyGap is for a task that has not changed, and idleGap for a worker that waits for a request.
	steadyGap = 100 * time.Millisecond
	idleGap   = time.Second
	// The sampler rests restFactor times as long as it has worked, however many tasks there are.
	restFactor = 20
)

// sampler is the one goroutine that reads all meters. It runs while there are any.
var sampler = sampling{due: map[*Meter]time.Time{}, wake: make(chan struct{}, 1)}

type sampling struct {
	wake chan struct{}

	mu  sync.Mutex
	due map[*Meter]time.Time
	// until is when the goroutine wakes by itself, or zero if there is none. It reads nothing before rested.
	until, rested time.Time
	// added keeps the goroutine through the gaps between short tasks.
	added bool
	// leastShared is the least shared memory that our cgroup has had. More may be the tasks'.
	leastShared int64
	begun       bool
}

func (s *sampling) add(m *Meter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.begun {
		s.begun, s.leastShared = true, machine.MemoryGroup().Shared()
	}
	s.added = true
	s.schedule(m, m.began.Add(quickGap))
}

// hurry has m read no later than at.
func (s *sampling) hurry(m *Meter, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if due, ok := s.due[m]; ok && at.Before(due) {
		s.schedule(m, at)
	}
}

func (s *sampling) schedule(m *Meter, at time.Time) {
	s.due[m] = at
	if s.until.IsZero() {
		s.until = at
		go s.run()
	} else if at.Before(s.until) && s.rested.Before(s.until) {
		s.until = at
		clock.Wake(s.wake)
	}
}

func (s *sampling) remove(m *Meter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.due, m); len(s.due) == 0 && time.Until(s.until) > 2*quickGap {
		clock.Wake(s.wake) // so that it does not outlast the executor by long
	}
}

func (s *sampling) run() {
	var known lineage
	for {
		ripe, pause, goOn := s.ripe()
		switch {
		case !goOn:
			return
		case len(ripe) == 0:
			select {
			case <-time.After(pause):
			case <-s.wake:
			}
			continue
		}
		// The thread's own clock leaves out the time for which a busy machine keeps it waiting.
		runtime.LockOSThread()
		before := threadTime()
		known = known.next()
		shared := s.sharedNow()
		for _, m := range ripe {
			next := time.Now().Add(m.sample(known, shared))
			s.mu.Lock()
			if _, ok := s.due[m]; ok {
				s.due[m] = next
			}
			s.mu.Unlock()
		}
		worked := threadTime() - before
		runtime.UnlockOSThread()
		s.mu.Lock()
		s.rested = time.Now().Add(restFactor * worked)
		s.mu.Unlock()
	}
}

// ripe returns the meters to read now, or else how long to wait. It reports false if the goroutine is to end.
func (s *sampling) ripe() (ripe []*Meter, pause time.Duration, goOn bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.due) == 0 && !s.added {
		s.until = time.Time{}
		return nil, 0, false
	}
	now := time.Now()
	s.until, s.added = now.Add(idleGap), false
	for _, due := range s.due {
		if due.Before(s.until) {
			s.until = due
		}
	}
	if len(s.due) == 0 {
		s.until = now.Add(quickGap)
	} else if s.until.Before(s.rested) {
		s.until = s.rested
	}
	pause = s.until.Sub(now)
	for m, due := range s.due {
		// Those that are nearly due share the census.
		if pause <= 0 && due.Sub(now) < min(now.Sub(m.began), steadyGap)/2 {
			ripe = append(ripe, m)
		}
	}
	return ripe, pause, true
}

// sharedMemory is by how much the shared memory of our cgroup has grown, and how many tasks run in it.
type sharedMemory struct {
	growth int64
	tasks  int
}

func (s *sampling) sharedNow() sharedMemory {
	shared := machine.MemoryGroup().Shared()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leastShared = min(s.leastShared, shared)
	return sharedMemory{shared - s.leastShared, max(1, len(s.due))}
}
