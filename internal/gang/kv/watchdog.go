package kv

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

// longestInterval is the most time between two heartbeats.
const longestInterval = 15 * time.Second

// A DeadError names the member whose death ended the gang.
type DeadError struct {
	Member
	Rank int
	Why  string
}

func (e *DeadError) Error() string { return fmt.Sprintf("%v is dead: %s", e.Member, e.Why) }

// A liveness is what the watchdog knows of one member.
type liveness struct {
	last time.Time // the latest heartbeat from anyone
	own  time.Time // the latest from the member itself; zero unless it has joined
	left bool
}

// A watchdog finds the first death. It has a lock of its own, so that work on
// a large vector never holds up a heartbeat.
type watchdog struct {
	members []Member
	timeout time.Duration
	// open ends at the first death or at Close, and its cause fails the calls that wait.
	open context.Context
	end  context.CancelCauseFunc

	mu     sync.Mutex
	states []liveness
	// Silence counts from start at the earliest, and not at all while the members are suspended.
	start     time.Time
	suspended bool
}

func startWatchdog(members []Member, timeout time.Duration) *watchdog {
	open, end := context.WithCancelCause(context.Background())
	w := &watchdog{members: members, timeout: timeout, open: open, end: end, states: make([]liveness, len(members)), start: time.Now()}
	if timeout > 0 {
		go w.watch()
	}
	return w
}

// Dead is closed at the first death, or at Close.
func (w *watchdog) Dead() <-chan struct{} { return w.open.Done() }

// Death returns the first death, or nil before it.
func (w *watchdog) Death() *DeadError {
	death, _ := errors.AsType[*DeadError](context.Cause(w.open))
	return death
}

// Kill reports that a member failed. Only the first death before Close counts.
func (w *watchdog) Kill(rank int, why string) {
	w.end(&DeadError{Member: w.members[rank], Rank: rank, Why: why})
}

// Suspend says that the members have been stopped, or that they go on again.
func (w *watchdog) Suspend(suspended bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if suspended != w.suspended {
		w.start, w.suspended = time.Now(), suspended
	}
}

func (w *watchdog) note(rank int, change func(*liveness)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.states[rank])
}

// interval is how often to beat: three heartbeats in a row may be lost.
func (w *watchdog) interval() time.Duration {
	if w.timeout <= 0 {
		return longestInterval
	}
	return min(max(w.timeout/4, time.Millisecond), longestInterval)
}

func (w *watchdog) watch() {
	for {
		rank, since, why := w.quietest()
		if rank < 0 {
			return
		}
		rest := w.timeout - time.Since(since)
		if rest < 0 {
			w.Kill(rank, fmt.Sprintf("%s for %v", why, w.timeout))
			return
		}
		nap := min(rest+time.Millisecond, w.interval())
		due := time.Now().Add(nap)
		select {
		case <-w.open.Done():
			return
		case <-time.After(nap):
		}
		// The store itself was suspended, and could not have heard anyone.
		if time.Since(due) > w.interval()/2 {
			w.mu.Lock()
			w.start = time.Now()
			w.mu.Unlock()
		}
	}
}

// quietest returns the member that has been silent longest. The rank is -1 when all have left.
func (w *watchdog) quietest() (rank int, since time.Time, why string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.suspended {
		w.start = time.Now()
	}
	rank = -1
	for i, p := range w.states {
		heard, silence := p.last, "no heartbeat"
		if !p.own.IsZero() {
			heard, silence = p.own, "it joined the store, then sent no heartbeat"
		}
		if heard.Before(w.start) {
			heard = w.start
		}
		if !p.left && (rank < 0 || heard.Before(since)) {
			rank, since, why = i, heard, silence
		}
	}
	return rank, since, why
}

// serveHeartbeat records a supervisor's heartbeat for each rank in the body.
func (s *Store) serveHeartbeat(_ context.Context, c call) ([]byte, error) {
	for word := range strings.FieldsSeq(string(c.body)) {
		rank, err := s.parseRank(word)
		if err != nil {
			return nil, err
		}
		s.note(rank, func(p *liveness) { p.last = time.Now() })
	}
	return s.nextBeat(), nil
}

// serveJoin takes a member's own heartbeat. From now on, only those count for it.
func (s *Store) serveJoin(_ context.Context, c call) ([]byte, error) {
	if err := c.needRank(); err != nil {
		return nil, err
	}
	s.note(c.rank, func(p *liveness) { p.last, p.own = time.Now(), time.Now() })
	return s.nextBeat(), nil
}

// servePart hands a member's heartbeats back to its supervisor.
func (s *Store) servePart(_ context.Context, c call) ([]byte, error) {
	if err := c.needRank(); err != nil {
		return nil, err
	}
	s.note(c.rank, func(p *liveness) { p.own = time.Time{} })
	return nil, nil
}

// nextBeat is the interval in seconds.
func (s *Store) nextBeat() []byte { return fmt.Appendln(nil, s.interval().Seconds()) }
