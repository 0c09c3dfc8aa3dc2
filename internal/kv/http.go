package kv

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/usage"
)

const (
	// The headers of a 410: the dead member's rank, its role and index, and the cause.
	deadRank, deadRole, deadIndex, deadWhy = "Jobfan-Dead-Rank", "Jobfan-Dead-Role", "Jobfan-Dead-Index", "Jobfan-Dead-Why"
)

var errToken = usage.Errorf("the token is wrong or missing; send the header Authorization: Bearer $%s", TokenVariable)

// A call is a request for /VERB/KEY that has passed the checks common to all verbs.
type call struct {
	key   string
	rank  int
	query url.Values
	body  []byte
	// sendsBinary and wantsBinary are about the form of vectors.
	sendsBinary, wantsBinary bool
}

type route struct {
	serve func(*Store, context.Context, call) ([]byte, error)
	// reads allows GET, and keyless leaves out the /KEY.
	reads, keyless bool
	// options are the query parameters that it takes besides rank.
	options []string
}

var routes = map[string]route{
	"set":       {serve: (*Store).serveSet},
	"get":       {serve: (*Store).serveGet, reads: true},
	"add":       {serve: (*Store).serveAdd},
	"cas":       {serve: (*Store).serveSwap, options: []string{"old", "old-sha256"}},
	"barrier":   {serve: (*Store).serveBarrier},
	"init":      {serve: (*Store).serveInit},
	"push":      {serve: (*Store).servePush, options: []string{"async"}},
	"pull":      {serve: (*Store).servePull, reads: true},
	"command":   {serve: (*Store).serveCommand},
	"heartbeat": {serve: (*Store).serveHeartbeat, keyless: true},
	"join":      {serve: (*Store).serveJoin, keyless: true},
	"part":      {serve: (*Store).servePart, keyless: true},
}

// ServeHTTP routes by hand, since a ServeMux would redirect a key such as a//b.
func (s *Store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	verb, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	route, known := routes[verb]
	switch {
	case !s.admits(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, errToken.Error(), http.StatusUnauthorized)
		return
	case !known:
		http.Error(w, "the path is /VERB/KEY, and the verbs are "+strings.Join(slices.Sorted(maps.Keys(routes)), ", "), http.StatusNotFound)
		return
	case r.Method != http.MethodPost && r.Method != http.MethodPut && (r.Method != http.MethodGet || !route.reads):
		w.Header().Set("Allow", "POST, PUT")
		http.Error(w, fmt.Sprintf("use POST for %s", verb), http.StatusMethodNotAllowed)
		return
	}
	c, err := s.readCall(w, r, route, key)
	var answer []byte
	if err == nil {
		answer, err = route.serve(s, r.Context(), c)
	}
	if err != nil {
		refuse(w, err)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if verb == "get" || c.wantsBinary {
		w.Header().Set("Content-Type", binaryType)
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
	_, _ = w.Write(answer) // the caller may have hung up
}

// admits compares hashes, so that the time taken does not even tell the token's length.
func (s *Store) admits(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(s.opts.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && token != "" && strings.EqualFold(scheme, "Bearer")
}

func (s *Store) readCall(w http.ResponseWriter, r *http.Request, route route, key string) (c call, err error) {
	c = call{
		key: key, rank: noRank,
		sendsBinary: r.Header.Get("Content-Type") == binaryType, wantsBinary: r.Header.Get("Accept") == binaryType,
	}
	if r.ContentLength > MaxValue {
		return c, errTooLarge
	}
	// The server notices a caller that hangs up only once the body has been read.
	if c.body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, MaxValue)); err != nil {
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			err = errTooLarge
		}
		return c, err
	}
	if !route.keyless {
		if err := checkKey(key); err != nil {
			return c, err
		}
	}
	if c.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return c, usage.Errorf("percent-encode the query: %w", err)
	}
	for name := range c.query {
		if name != "rank" && !slices.Contains(route.options, name) {
			return c, usage.Errorf("there is no parameter %.40q here, only %s", name, strings.Join(slices.Concat(route.options, []string{"rank"}), ", "))
		}
	}
	if c.query.Has("rank") {
		c.rank, err = s.parseRank(c.query.Get("rank"))
	}
	return c, err
}

func checkKey(key string) error {
	if key == "" || len(key) > maxKey {
		return usage.Errorf("a key or name has 1 to %d bytes, not %d", maxKey, len(key))
	}
	return nil
}

func (s *Store) parseRank(text string) (int, error) {
	rank, err := strconv.Atoi(text)
	if err != nil || rank < 0 || rank >= len(s.members) {
		return 0, usage.Errorf("this gang has the ranks 0 to %d, not %.40q", len(s.members)-1, text)
	}
	return rank, nil
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	switch dead, isDead := errors.AsType[*DeadError](err); {
	case isDead:
		status = http.StatusGone
		w.Header().Set(deadRank, strconv.Itoa(dead.Rank))
		w.Header().Set(deadRole, url.PathEscape(dead.Role))
		w.Header().Set(deadIndex, strconv.Itoa(dead.RoleIndex))
		w.Header().Set(deadWhy, url.PathEscape(dead.Why))
	case errors.Is(err, errTooLarge), errors.Is(err, errFull):
		status = http.StatusRequestEntityTooLarge
	case errors.Is(err, usage.Err):
		status = http.StatusBadRequest
	}
	http.Error(w, err.Error(), status)
}

func (c call) needRank() error {
	if c.rank == noRank {
		return usage.Errorf("this call counts members, so say which one you are: add ?rank=$%s", RankVariable)
	}
	return nil
}

func (c call) numbers() ([]float64, error) {
	if c.sendsBinary {
		return decodeNumbers(c.body)
	}
	return ParseNumbers(string(c.body))
}

func (s *Store) serveSet(_ context.Context, c call) ([]byte, error) {
	// A copy, since the body's spare capacity is not counted against the store's room.
	return nil, s.set(c.key, slices.Clone(c.body))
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
	return nil, s.barrier(ctx, c.key, size)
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

// serveHeartbeat takes a supervisor's word for the ranks in the body.
func (s *Store) serveHeartbeat(_ context.Context, c call) ([]byte, error) {
	for word := range strings.FieldsSeq(string(c.body)) {
		rank, err := s.parseRank(word)
		if err != nil {
			return nil, err
		}
		s.note(rank, func(p *pulse) { p.last = time.Now() })
	}
	return s.nextBeat(), nil
}

// serveJoin takes a member's own heartbeat. From now on, only those count for it.
func (s *Store) serveJoin(_ context.Context, c call) ([]byte, error) {
	if err := c.needRank(); err != nil {
		return nil, err
	}
	s.note(c.rank, func(p *pulse) { p.last, p.own = time.Now(), time.Now() })
	return s.nextBeat(), nil
}

// servePart hands a member's heartbeats back to its supervisor.
func (s *Store) servePart(_ context.Context, c call) ([]byte, error) {
	if err := c.needRank(); err != nil {
		return nil, err
	}
	s.note(c.rank, func(p *pulse) { p.own = time.Time{} })
	return nil, nil
}

// nextBeat is the interval in seconds.
func (s *Store) nextBeat() []byte { return fmt.Appendln(nil, s.interval().Seconds()) }
