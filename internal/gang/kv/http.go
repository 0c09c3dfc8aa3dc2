package kv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/sys/httpauth"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// The headers of a 410, which hold a DeadError. Their values are percent-encoded.
const (
	deadRank  = "Jobfan-Dead-Rank"
	deadRole  = "Jobfan-Dead-Role"
	deadIndex = "Jobfan-Dead-Index"
	deadWhy   = "Jobfan-Dead-Why"
)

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
	// besidesPost is another method that it takes, if any.
	besidesPost string
	// keyless says that the path is only /VERB.
	keyless bool
	// options are the query parameters that it takes besides rank.
	options []string
}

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

// ServeHTTP routes by hand, since a ServeMux would redirect a key such as a//b.
func (s *Store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	verb, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	route, known := routes[verb]
	switch {
	case !httpauth.HasToken(r, s.opts.Token):
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "the token is wrong or missing; send the header Authorization: Bearer $"+TokenVariable, http.StatusUnauthorized)
		return
	case !known:
		http.Error(w, "the path is /VERB/KEY, and the verbs are "+strings.Join(slices.Sorted(maps.Keys(routes)), ", "), http.StatusNotFound)
		return
	case r.Method != http.MethodPost && r.Method != route.besidesPost:
		w.Header().Set("Allow", strings.TrimSuffix(http.MethodPost+", "+route.besidesPost, ", "))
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
	if verb == "get" || (verb == "pull" && c.wantsBinary) {
		w.Header().Set("Content-Type", binaryType)
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
	_, _ = w.Write(answer) // the caller may have hung up
}

func (s *Store) readCall(w http.ResponseWriter, r *http.Request, route route, key string) (c call, err error) {
	c = call{
		key: key, rank: NoRank,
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
	if err := route.checkKey(key); err != nil {
		return c, err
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

func (r route) checkKey(key string) error {
	switch {
	case r.keyless && key != "":
		return usage.Errorf("this verb takes no key, so leave out %.40q", "/"+key)
	case !r.keyless && (key == "" || len(key) > maxKey):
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
	if c.rank == NoRank {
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
