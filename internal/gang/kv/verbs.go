package kv

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// routes holds the verbs. Programs in any language call them, so none may change.
var routes = map[string]route{
	"set":       {serve: (*Store).serveSet, besidesPost: http.MethodPut},
	"get":       {serve: (*Store).serveGet, besidesPost: http.MethodGet},
	"add":       {serve: (*Store).serveAdd},
	"cas":       {serve: (*Store).serveSwap, options: []string{"old", "old-sha256"}},
	"barrier":   {serve: (*Store).serveBarrier},
	"init":      {serve: (*Store).serveInit},
	"push":      {serve: (*Store).servePush, options: []string{"async"}},
	"pull":      {serve: (*Store).servePull, besidesPost: http.MethodGet},
	"command":   {serve: (*Store).serveCommand},
	"heartbeat": {serve: (*Store).serveHeartbeat, keyless: true},
	"join":      {serve: (*Store).serveJoin, keyless: true},
	"part":      {serve: (*Store).servePart, keyless: true},
}

func (s *Store) serveSet(_ context.Context, c call) ([]byte, error) {
	// A copy, since the body's spare capacity is not counted against the store's room.
	value := slices.Clone(c.body)
	s.mu.Lock()
	defer s.mu.Unlock()
	return nil, s.put(c.key, value)
}

func (s *Store) serveGet(ctx context.Context, c call) ([]byte, error) { return s.get(ctx, c.key) }

func (s *Store) serveAdd(_ context.Context, c call) ([]byte, error) {
	delta, err := parseInteger(c.body)
	if err != nil {
		return nil, err
	}
	sum, err := s.add(c.key, delta)
	return fmt.Appendln(nil, sum), err
}

func (s *Store) serveSwap(_ context.Context, c call) ([]byte, error) {
	old := sha256.Sum256([]byte(c.query.Get("old")))
	if c.query.Has("old-sha256") {
		sum, err := hex.DecodeString(c.query.Get("old-sha256"))
		if err != nil || len(sum) != len(old) || c.query.Has("old") {
			return nil, usage.Errorf("give either old, or old-sha256 with 64 hexadecimal digits")
		}
		old = [sha256.Size]byte(sum)
	}
	swapped, err := s.swap(c.key, old, slices.Clone(c.body))
	return fmt.Appendln(nil, swapped), err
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

func (s *Store) serveInit(ctx context.Context, c call) ([]byte, error) {
	numbers, err := c.numbers()
	if err = errors.Join(err, c.needRank()); err != nil {
		return nil, err
	}
	return nil, s.initVector(ctx, c.key, c.rank, numbers)
}

func (s *Store) servePush(ctx context.Context, c call) ([]byte, error) {
	gradient, err := c.numbers()
	if err != nil {
		return nil, err
	}
	if c.query.Has("async") {
		if value := c.query.Get("async"); value != "" {
			return nil, usage.Errorf("async takes no value, not %.40q; leave it out for a synchronous push", value)
		}
		return nil, s.pushAsync(c.key, gradient)
	}
	if err := c.needRank(); err != nil {
		return nil, err
	}
	return nil, s.push(ctx, c.key, c.rank, gradient)
}

func (s *Store) servePull(_ context.Context, c call) ([]byte, error) {
	weights, err := s.pull(c.key)
	if c.wantsBinary {
		return encodeNumbers(weights), err
	}
	return fmt.Appendf(nil, "[%s]\n", FormatNumbers(weights, ", ")), err
}

func (s *Store) serveCommand(_ context.Context, c call) ([]byte, error) {
	id, err := parseInteger([]byte(c.key))
	if err != nil {
		return nil, err
	}
	warning, err := s.command(c.rank, id, c.body)
	if warning == "" {
		return nil, err
	}
	return fmt.Appendln(nil, warning), nil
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
