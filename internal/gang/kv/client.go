package kv

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// The variables through which a member finds the store.
const (
	AddressVariable = "JOBFAN_STORE"
	TokenVariable   = "JOBFAN_STORE_TOKEN"
	RankVariable    = "JOBFAN_RANK"
)

// NoRank is the rank of a caller that is no member, or does not say which.
const NoRank = -1

// A Client calls a store. It is safe for concurrent use.
type Client struct {
	address, token string
	rank           int
	transport      *http.Transport
}

// NewClient returns a client of the store at address, a host:port, for the
// member with that rank, or with [NoRank]. It never uses a proxy.
func NewClient(address, token string, rank int) *Client {
	dialer := &net.Dialer{Timeout: 30 * time.Second}
	return &Client{address, token, rank, &http.Transport{DialContext: dialer.DialContext, MaxIdleConnsPerHost: 16, DisableCompression: true}}
}

// FromEnvironment returns the client of the member that this process belongs to.
func FromEnvironment() (*Client, error) {
	for _, name := range []string{AddressVariable, TokenVariable} {
		if os.Getenv(name) == "" {
			return nil, usage.Errorf("only a member of a gang has a store, and %s is not set here; start this program with jobfan gang", name)
		}
	}
	address, rank := os.Getenv(AddressVariable), NoRank
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, usage.Errorf("%s must be HOST:PORT, not %.60q", AddressVariable, address)
	}
	if text := os.Getenv(RankVariable); text != "" {
		var err error
		if rank, err = strconv.Atoi(text); err != nil || rank < 0 {
			return nil, usage.Errorf("%s must be a number from 0, not %.60q", RankVariable, text)
		}
	}
	return NewClient(address, os.Getenv(TokenVariable), rank), nil
}

// Close drops the connections that are kept for later calls.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Set stores value under key.
func (c *Client) Set(ctx context.Context, key string, value []byte) error {
	_, err := c.call(ctx, "set", key, "", value)
	return err
}

// Get waits until key is set, and returns its value.
func (c *Client) Get(ctx context.Context, key string) ([]byte, error) {
	return c.call(ctx, "get", key, "", nil)
}

// Add adds delta to a counter, which starts at 0, and returns the sum.
func (c *Client) Add(ctx context.Context, key string, delta int64) (int64, error) {
	answer, err := c.call(ctx, "add", key, "", strconv.AppendInt(nil, delta, 10))
	if err != nil {
		return 0, err
	}
	return parseInteger(answer)
}

// CompareAndSwap sets key to value if it holds old. A missing key counts as empty.
func (c *Client) CompareAndSwap(ctx context.Context, key string, old, value []byte) (bool, error) {
	answer, err := c.call(ctx, "cas", key, fmt.Sprintf("old-sha256=%x", sha256.Sum256(old)), value)
	if err != nil {
		return false, err
	}
	return strconv.ParseBool(strings.TrimSpace(string(answer)))
}

// Barrier waits until n callers wait at name.
func (c *Client) Barrier(ctx context.Context, name string, n int) error {
	_, err := c.call(ctx, "barrier", name, "", []byte(strconv.Itoa(n)))
	return err
}

// Init waits for all workers, and makes a vector of the lowest rank's numbers.
func (c *Client) Init(ctx context.Context, key string, numbers []float64) error {
	_, err := c.call(ctx, "init", key, "", encodeNumbers(numbers))
	return err
}

// Push waits until the sum of all workers' gradients has been applied.
func (c *Client) Push(ctx context.Context, key string, gradient []float64) error {
	_, err := c.call(ctx, "push", key, "", encodeNumbers(gradient))
	return err
}

// PushAsync applies gradient at once.
func (c *Client) PushAsync(ctx context.Context, key string, gradient []float64) error {
	_, err := c.call(ctx, "push", key, "async", encodeNumbers(gradient))
	return err
}

// Pull returns a vector.
func (c *Client) Pull(ctx context.Context, key string) ([]float64, error) {
	answer, err := c.call(ctx, "pull", key, "", nil)
	if err != nil {
		return nil, err
	}
	return decodeNumbers(answer)
}

// Command sends the controller a command. Its warning goes to ctx's logger.
func (c *Client) Command(ctx context.Context, id int, body []byte) error {
	warning, err := c.call(ctx, "command", strconv.Itoa(id), "", body)
	if len(warning) > 0 {
		zerolog.Ctx(ctx).Warn().Msg(strings.TrimSpace(string(warning)))
	}
	return err
}

// Heartbeat reports, for a supervisor, that these members live. It returns the
// time until the next one is due, which is positive unless there is an error.
func (c *Client) Heartbeat(ctx context.Context, ranks ...int) (time.Duration, error) {
	var body []byte
	for _, rank := range ranks {
		body = fmt.Appendln(body, rank)
	}
	return c.beat(ctx, "heartbeat", body)
}

// Join is the member's own heartbeat: until Part, its supervisor's do not count.
// It returns the time until the next one is due.
func (c *Client) Join(ctx context.Context) (time.Duration, error) { return c.beat(ctx, "join", nil) }

// Part ends the member's own heartbeats.
func (c *Client) Part(ctx context.Context) error {
	_, err := c.call(ctx, "part", "", "", nil)
	return err
}

func (c *Client) beat(ctx context.Context, verb string, body []byte) (time.Duration, error) {
	seconds, err := c.call(ctx, verb, "", "", body)
	if err != nil {
		return 0, err
	}
	return time.ParseDuration(strings.TrimSpace(string(seconds)) + "s")
}

// call never tries again: the first add or push may have been applied.
func (c *Client) call(ctx context.Context, verb, key, query string, body []byte) ([]byte, error) {
	if len(body) > MaxValue {
		return nil, errTooLarge
	}
	if err := routes[verb].checkKey(key); err != nil {
		return nil, err
	}
	if c.rank != NoRank {
		query += "&rank=" + strconv.Itoa(c.rank)
	}
	target := url.URL{Scheme: "http", Host: c.address, Path: "/" + verb + "/" + key, RawQuery: query}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {binaryType}, "Accept": {binaryType}}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, c.unreached(ctx, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, c.unreached(ctx, err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, refusal(response, strings.TrimSpace(string(answer)))
	}
	return answer, nil
}

func (c *Client) unreached(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("the gang's store at %s does not answer; the gang may have ended: %w", c.address, err)
}

// refusal turns a response that refuse wrote back into its error.
func refusal(response *http.Response, message string) error {
	switch h := response.Header; response.StatusCode {
	case http.StatusGone:
		rank, err1 := strconv.Atoi(h.Get(deadRank))
		index, err2 := strconv.Atoi(h.Get(deadIndex))
		role, err3 := url.PathUnescape(h.Get(deadRole))
		why, err4 := url.PathUnescape(h.Get(deadWhy))
		if errors.Join(err1, err2, err3, err4) == nil {
			return &DeadError{Member{role, index}, rank, why}
		}
	case http.StatusUnauthorized:
		return usage.Errorf("the store refused the token (401); use the %s that this gang gave its members", TokenVariable)
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return usage.Errorf("%s", message)
	}
	return errors.New(message)
}
