// Package kv is a gang's store: keys, barriers, vectors and a watchdog, over
// plain HTTP. [NewStore] is the server, and [NewClient] calls it.
//
// Every operation is atomic, and one that is refused changes nothing. Once a
// member is dead no call waits: each fails with a [*DeadError] that names it.
package kv

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// The limits, in bytes.
const (
	maxKey   = 1024
	MaxValue = 64 << 20
	maxTotal = 1 << 30
	// entryCost is charged for each key, so that empty values are not free.
	entryCost = 128
)

var (
	errClosed   = errors.New("the gang has ended, and its store is closed")
	errTooLarge = usage.Errorf("a value or vector may take at most %d MiB; split it, or pass a file's path", MaxValue>>20)
	errFull     = usage.Errorf("the store is full at %d GiB; reuse keys, or pass a file's path", maxTotal>>30)
)

// A Member is one process of a gang.
type Member struct {
	Role      string
	RoleIndex int
}

func (m Member) String() string { return fmt.Sprintf("%s %d", m.Role, m.RoleIndex) }

// Options describe the gang that a store serves.
type Options struct {
	// Token is what every request must bear. If it is empty, all are refused.
	Token string
	// Members are in the order of their ranks.
	Members []Member
	// Workers are the ranks that make up a round of init or push. None means all.
	Workers []int
	// HeartbeatTimeout is the silence after which a member is dead; 0 is off.
	HeartbeatTimeout time.Duration
	// Warn, unless it is nil, is told of commands that the store does not know.
	Warn func(message string)
}

// A Store is the [http.Handler] that a gang's members meet at.
type Store struct {
	opts Options
	*watchdog
	// workersPresent ends once a worker has left, as no round can be completed without it.
	workersPresent context.Context
	workerLeft     context.CancelCauseFunc

	mu        sync.Mutex
	room      int
	values    map[string][]byte // a value is replaced, never changed
	written   chan struct{}     // closed and replaced whenever a key appears
	meetings  map[place]*meeting
	vectors   map[string]vector
	optimizer *optimizer
}

// NewStore returns an empty store, whose watchdog runs until Close.
func NewStore(opts Options) *Store {
	if len(opts.Workers) == 0 {
		for rank := range opts.Members {
			opts.Workers = append(opts.Workers, rank)
		}
	}
	s := &Store{
		opts: opts, room: maxTotal, written: make(chan struct{}),
		values: map[string][]byte{}, meetings: map[place]*meeting{}, vectors: map[string]vector{},
	}
	s.workersPresent, s.workerLeft = context.WithCancelCause(context.Background())
	s.watchdog = startWatchdog(opts.Members, opts.HeartbeatTimeout)
	return s
}

// Close fails the calls that wait, and ends the watchdog.
func (s *Store) Close() { s.end(errClosed) }

// Leave reports that a member ended well, so that its silence is no death.
func (s *Store) Leave(rank int) {
	s.note(rank, func(p *liveness) { p.left = true })
	if slices.Contains(s.opts.Workers, rank) {
		s.workerLeft(usage.Errorf("%v has exited, so no round can be completed; have every worker init and push equally often", s.members[rank]))
	}
}

// await waits for event, unless the caller hangs up or the gang ends first.
func (s *Store) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.open.Done():
		return context.Cause(s.open)
	}
}

// reserve takes size bytes of the store's room, or gives them back. It needs s.mu.
func (s *Store) reserve(size int) error {
	if size > s.room {
		return errFull
	}
	s.room -= size
	return nil
}

// put stores a value and wakes those who wait for its key. The caller holds s.mu.
func (s *Store) put(key string, value []byte) error {
	old, exists := s.values[key]
	growth := len(value) - len(old)
	if !exists {
		growth += len(key) + entryCost
	}
	if err := s.reserve(growth); err != nil {
		return err
	}
	s.values[key] = value
	if !exists {
		close(s.written)
		s.written = make(chan struct{})
	}
	return nil
}

func (s *Store) serveSet(_ context.Context, c call) ([]byte, error) {
	// A copy, since the body's spare capacity is not counted against the store's room.
	value := slices.Clone(c.body)
	s.mu.Lock()
	defer s.mu.Unlock()
	return nil, s.put(c.key, value)
}

func (s *Store) serveGet(ctx context.Context, c call) ([]byte, error) {
	for {
		s.mu.Lock()
		value, exists := s.values[c.key]
		written := s.written
		s.mu.Unlock()
		if exists {
			return value, nil
		}
		if err := s.await(ctx, written); err != nil {
			return nil, err
		}
	}
}

// serveAdd keeps a counter as decimal text, so that get and set work on it too.
func (s *Store) serveAdd(_ context.Context, c call) ([]byte, error) {
	delta, err := parseInteger(c.body)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var sum int64
	if value, exists := s.values[c.key]; exists {
		if sum, err = parseInteger(value); err != nil {
			return nil, usage.Errorf("the key %q is no counter: %w", c.key, err)
		}
	}
	if (delta > 0 && sum > math.MaxInt64-delta) || (delta < 0 && sum < math.MinInt64-delta) {
		return nil, usage.Errorf("the counter %q is %d, and adding %d would overflow its 64 bits", c.key, sum, delta)
	}
	sum += delta
	return fmt.Appendln(nil, sum), s.put(c.key, strconv.AppendInt(nil, sum, 10))
}

// serveSwap knows the old value by its hash, so that a large one need not travel.
// A missing key counts as empty.
func (s *Store) serveSwap(_ context.Context, c call) ([]byte, error) {
	old := sha256.Sum256([]byte(c.query.Get("old")))
	if c.query.Has("old-sha256") {
		sum, err := hex.DecodeString(c.query.Get("old-sha256"))
		if err != nil || len(sum) != len(old) || c.query.Has("old") {
			return nil, usage.Errorf("give either old, or old-sha256 with 64 hexadecimal digits")
		}
		old = [sha256.Size]byte(sum)
	}
	value := slices.Clone(c.body)
	s.mu.Lock()
	defer s.mu.Unlock()
	if sha256.Sum256(s.values[c.key]) != old {
		return []byte("false\n"), nil
	}
	return []byte("true\n"), s.put(c.key, value)
}

func parseInteger(text []byte) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return 0, usage.Errorf("%.40q is not a whole number of at most 64 bits", text)
	}
	return n, nil
}
