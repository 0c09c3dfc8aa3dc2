package record

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobfan/jobfan/internal/sys/clock"
)

const (
	// maxUncommitted is how many steps may wait before Add does.
	maxUncommitted = 4096
	// A Committer rests restFactor times as long as its last sync took, up to
	// longestRest, so that syncing takes little from a flow of short tasks.
	restFactor  = 8
	longestRest = 100 * time.Millisecond
	// duePause is how often a step that is not due is looked at.
	duePause = 10 * time.Millisecond
)

// A Committer holds entries back until the output that they point to is safe,
// while their slots go on. Those that wait together share one sync. Set its
// fields, and call Start. It is then safe for concurrent use.
type Committer struct {
	Segment *Segment
	// Write records a group of entries, which may be empty.
	Write func([]Entry) error
	// Fail is told why a group could not be kept. No later one is.
	Fail func(error)
	// Gather is the least time that a group waits for more.
	Gather time.Duration
	// Due, unless it is nil, reports whether a step that was added at a time may go.
	Due func(added time.Time) bool

	waiting atomic.Int64 // steps that have not been taken to their end
	wake    chan struct{}
	closing chan struct{}
	done    sync.WaitGroup
	err     error // the loop's alone

	mu    sync.Mutex
	room  sync.Cond
	steps []step
}

type step struct {
	entry *Entry
	then  func(error)
	added time.Time
}

// Start starts the goroutine that Close ends.
func (c *Committer) Start() {
	c.wake, c.closing, c.room.L = make(chan struct{}, 1), make(chan struct{}), &c.mu
	c.done.Go(c.loop)
}

// Add has an entry written once all output so far is safe.
func (c *Committer) Add(e Entry) {
	if e.End != nil {
		e.End = new(*e.End) // the caller keeps its own
	}
	c.add(step{entry: &e})
}

// Then calls fn, in its turn, once all output so far is safe and the entries before
// it are written, or with the reason why they are not. fn must not wait for c. A
// nil fn only brings about a call of Write.
func (c *Committer) Then(fn func(error)) { c.add(step{then: fn}) }

// Idle reports whether all that was added has been done.
func (c *Committer) Idle() bool { return c.waiting.Load() == 0 }

func (c *Committer) add(s step) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.steps) >= maxUncommitted {
		c.room.Wait()
	}
	s.added = time.Now()
	c.steps = append(c.steps, s)
	c.waiting.Add(1)
	clock.Wake(c.wake)
}

func (c *Committer) loop() {
	var rested time.Time
	for {
		select {
		case <-c.wake:
		case <-c.closing:
		}
		select {
		case <-time.After(max(c.Gather, time.Until(rested))):
			began := time.Now()
			if c.commit(); !c.Idle() {
				clock.Wake(c.wake)
			}
			rested = time.Now().Add(min(restFactor*time.Since(began), longestRest))
		case <-c.closing:
			for c.commit(); !c.Idle(); c.commit() {
				time.Sleep(duePause)
			}
			return
		}
	}
}

// commit takes the due steps to their end.
func (c *Committer) commit() {
	c.mu.Lock()
	n := 0
	for n < len(c.steps) && (c.Due == nil || c.Due(c.steps[n].added)) {
		n++
	}
	due := c.steps[:n]
	c.steps = c.steps[n:]
	c.room.Broadcast()
	c.mu.Unlock()
	if n == 0 {
		return
	}

	var entries []Entry
	for _, s := range due {
		if s.entry != nil {
			entries = append(entries, *s.entry)
		}
	}
	if c.err == nil {
		if c.err = c.Segment.Sync(); c.err == nil {
			c.err = c.Write(entries)
		}
		if c.err != nil {
			c.Fail(c.err)
		}
	}
	for _, s := range due {
		if s.then != nil {
			s.then(c.err)
		}
	}
	clear(due)
	c.waiting.Add(int64(-n))
}

// Close does all that waits, in its time. Nothing may be added any more.
func (c *Committer) Close() {
	close(c.closing)
	c.done.Wait()
}
