package kv

import (
	"cmp"
	"context"
	"slices"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A place is where callers meet: a barrier, or the init or push of a vector.
type place struct{ verb, name string }

// A meeting is the callers that wait at one place until size of them are there.
type meeting struct {
	size    int
	waiting []*arrival
}

type arrival struct {
	rank    int // a rank counts once in a round; with NoRank, every caller counts
	numbers []float64
	done    chan struct{}
	err     error
}

func (s *Store) serveBarrier(ctx context.Context, c call) ([]byte, error) {
	size, err := parseInteger(c.body)
	if err != nil {
		return nil, err
	}
	if size < 1 {
		return nil, usage.Errorf("a barrier is for 1 or more callers, not %d", size)
	}
	return nil, s.meet(ctx, place{"barrier", c.key}, int(size), &arrival{rank: NoRank}, func([]*arrival) error { return nil })
}

// meetWorkers is meet for a round of init or push.
func (s *Store) meetWorkers(ctx context.Context, at place, a *arrival, conclude func(round []*arrival) error) error {
	if !slices.Contains(s.opts.Workers, a.rank) { // a chief may well run the workers' script
		return usage.Errorf("only workers take part in a round of %s, and this is %v; it may pull, or push asynchronously", at.verb, s.members[a.rank])
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.workersPresent, func() { cancel(context.Cause(s.workersPresent)) })()
	return s.meet(ctx, at, len(s.opts.Workers), a, conclude)
}

// meet waits for a round of size callers. The last to come runs conclude, with
// s.mu held and the round in the order of ranks, and all get its result.
func (s *Store) meet(ctx context.Context, at place, size int, a *arrival, conclude func(round []*arrival) error) error {
	a.done = make(chan struct{})
	if err := s.arrive(at, size, a, conclude); err != nil {
		return err
	}
	err := s.await(ctx, a.done)
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-a.done: // a round that was concluded stands, whatever happened since
		return a.err
	default:
		s.depart(at, func(other *arrival) bool { return other == a })
		return err
	}
}

func (s *Store) arrive(at place, size int, a *arrival, conclude func([]*arrival) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := context.Cause(s.open); err != nil {
		return err
	}
	m := cmp.Or(s.meetings[at], &meeting{size: size})
	if m.size != size {
		return usage.Errorf("others wait at the %s %q for %d callers, not %d; give all the same number", at.verb, at.name, m.size, size)
	}
	s.meetings[at] = m
	m.waiting = append(m.waiting, a)
	round := m.round()
	if round == nil {
		return nil
	}
	err := conclude(round)
	for _, a := range round {
		a.err = err
		close(a.done)
	}
	s.depart(at, func(a *arrival) bool { return slices.Contains(round, a) })
	return nil
}

// round returns each member's earliest arrival, or nil while they are too few.
func (m *meeting) round() []*arrival {
	if len(m.waiting) < m.size {
		return nil
	}
	round := slices.Clone(m.waiting)
	slices.SortStableFunc(round, func(a, b *arrival) int { return cmp.Compare(a.rank, b.rank) })
	round = slices.CompactFunc(round, func(a, b *arrival) bool { return a.rank == b.rank && a.rank != NoRank })
	if len(round) < m.size {
		return nil
	}
	return round
}

// depart removes the arrivals for which goes is true. The caller holds s.mu.
func (s *Store) depart(at place, goes func(*arrival) bool) {
	m := s.meetings[at]
	if m.waiting = slices.DeleteFunc(m.waiting, goes); len(m.waiting) == 0 {
		delete(s.meetings, at)
	}
}
