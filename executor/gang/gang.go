// Package gang is for the members of a gang that `jobfan gang` has started.
// [Join] tells a member who it is, and connects it to the gang's store:
//
//   - keys, with [Member.Set], [Member.Get], [Member.Add] and [Member.CompareAndSwap];
//   - barriers, with [Member.Barrier];
//   - vectors, with [Member.Init], [Member.Push] and [Member.Pull], which the
//     store updates by the optimizer from [Member.SetOptimizer].
//
// The three have separate names. A name has 1 to 1024 bytes, a value or vector
// at most 64 MiB, and the store 1 GiB.
//
// # Errors
//
// Every operation is atomic, and one that is refused changes nothing. A call
// that the program got wrong fails with an error that matches
// [github.com/jobfan/jobfan/executor.ErrInvalid]. No call waits for a dead
// member: it fails with a [*DeadError]. A call whose context ends returns that
// context's cause, and may have taken effect.
package gang

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/gang/kv"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// beatTimeout bounds one heartbeat, and so the wait in Close.
const beatTimeout = 10 * time.Second

// A Member is this process's place in its gang. It is safe for concurrent use.
type Member struct {
	// Role is the NAME of its --role NAME=COUNT.
	Role string
	// RoleIndex counts from 0 within the role, and Rank among all Size members.
	RoleIndex, Rank, Size int
	// Cluster has each role's addresses, as host:port, by RoleIndex.
	Cluster map[string][]string

	client *kv.Client
	close  func() error
}

// A DeadError names the member whose death ended the gang. It fails every call
// that is waiting, and every later one that would have to.
type DeadError struct {
	Role            string
	RoleIndex, Rank int

	why string
}

func (e *DeadError) Error() string {
	return (&kv.DeadError{Member: kv.Member{Role: e.Role, RoleIndex: e.RoleIndex}, Why: e.why}).Error()
}

// Join reads the member's environment and reaches the store; ctx bounds only
// that. From then until Close the member sends heartbeats of its own, so the
// gang ends if this process is stopped or frozen. Join fails outside a gang.
func Join(ctx context.Context) (*Member, error) {
	client, err := kv.FromEnvironment()
	if err != nil {
		return nil, err
	}
	m := &Member{client: client}
	if err := m.readEnvironment(); err != nil {
		return nil, err
	}
	interval, err := client.Join(ctx)
	if err != nil {
		client.Close()
		return nil, err
	}
	stop, parted := make(chan struct{}), make(chan error)
	go func() { parted <- beat(client, interval, stop) }()
	m.close = sync.OnceValue(func() error {
		defer client.Close()
		close(stop)
		return <-parted
	})
	return m, nil
}

func (m *Member) readEnvironment() error {
	var errs []error
	check := func(name string, err error) {
		if err != nil {
			errs = append(errs, usage.Errorf("%s is %.60q, which is not what jobfan gang set; pass its variables on unchanged", name, os.Getenv(name)))
		}
	}
	number := func(name string) int {
		n, err := strconv.Atoi(os.Getenv(name))
		check(name, err)
		return n
	}
	m.Role = os.Getenv("JOBFAN_ROLE")
	m.RoleIndex, m.Rank, m.Size = number("JOBFAN_ROLE_INDEX"), number(kv.RankVariable), number("JOBFAN_SIZE")
	check("JOBFAN_CLUSTER", json.Unmarshal([]byte(os.Getenv("JOBFAN_CLUSTER")), &m.Cluster))
	return errors.Join(errs...)
}

// beat lets a heartbeat finish before it parts: one that arrived later would
// make the store expect more.
func beat(client *kv.Client, interval time.Duration, stop <-chan struct{}) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			ctx, cancel := context.WithTimeout(context.Background(), beatTimeout)
			_, _ = client.Join(ctx) // the store judges how many may be lost
			cancel()
		case <-stop:
			ctx, cancel := context.WithTimeout(context.Background(), beatTimeout)
			defer cancel()
			if err := client.Part(ctx); err != nil {
				return fmt.Errorf("leaving the gang's store: %w", err)
			}
			return nil
		}
	}
}

// Close ends the member's own heartbeats; its node's supervisor goes on with
// them. Call it before the process exits, if a script around it goes on. A
// further call only returns the same.
func (m *Member) Close() error { return m.close() }

// Set stores value under key.
func (m *Member) Set(ctx context.Context, key string, value []byte) error {
	return m.client.Set(ctx, key, value)
}

// Get waits until key is set, and returns its value.
func (m *Member) Get(ctx context.Context, key string) ([]byte, error) {
	value, err := m.client.Get(ctx, key)
	return value, public(err)
}

// Add adds delta to the counter under key and returns the sum. A counter
// starts at 0, and is decimal text to Get and Set.
func (m *Member) Add(ctx context.Context, key string, delta int64) (int64, error) {
	return m.client.Add(ctx, key, delta)
}

// CompareAndSwap sets key to new if it holds old, and reports whether it did.
// A key that was never set counts as empty.
func (m *Member) CompareAndSwap(ctx context.Context, key string, old, new []byte) (bool, error) {
	return m.client.CompareAndSwap(ctx, key, old, new)
}

// Barrier waits until n callers wait at name, which can then be used again.
// A caller whose ctx ends no longer counts.
func (m *Member) Barrier(ctx context.Context, name string, n int) error {
	return public(m.client.Barrier(ctx, name, n))
}

// public replaces the store's DeadError, which a caller could not name.
func public(err error) error {
	if dead, ok := errors.AsType[*kv.DeadError](err); ok {
		return &DeadError{Role: dead.Role, RoleIndex: dead.RoleIndex, Rank: dead.Rank, why: dead.Why}
	}
	return err
}
