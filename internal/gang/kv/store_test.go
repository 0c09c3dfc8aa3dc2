package kv

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobfan/jobfan/internal/text/usage"
)

const token = "secret"

// A pipeListener carries HTTP in memory, where synctest can tell that a call is blocked.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	l <- far
	return near, nil
}

func workers(n int) (members []Member) {
	for i := range n {
		members = append(members, Member{"worker", i})
	}
	return members
}

// inGang runs test on a simulated clock, with a store of three workers and a client for each.
func inGang(t *testing.T, opts Options, test func(t *testing.T, s *Store, c []*Client)) {
	synctest.Test(t, func(t *testing.T) {
		opts.Token, opts.Members = token, workers(3)
		s, listener := NewStore(opts), make(pipeListener)
		server := &http.Server{Handler: s}
		go func() { _ = server.Serve(listener) }()
		synctest.Wait()
		defer server.Close()
		defer s.Close()
		var clients []*Client
		for rank := range opts.Members {
			c := NewClient("store:1", token, rank)
			c.transport.DialContext = listener.dial
			defer c.Close()
			clients = append(clients, c)
		}
		test(t, s, clients)
	})
}

// blocked starts a call, and checks that it waits.
func blocked(t *testing.T, call func() error) chan error {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- call() }()
	stillBlocked(t, result)
	return result
}

func stillBlocked(t *testing.T, result chan error) {
	t.Helper()
	synctest.Wait()
	if len(result) > 0 {
		t.Fatalf("the call did not wait: %v", <-result)
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if !errors.Is(err, usage.Err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a usage error with %q", err, want)
	}
}

func pulls(t *testing.T, c *Client, key string, want ...float64) {
	t.Helper()
	got, err := c.Pull(t.Context(), key)
	if err != nil || !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-11 }) {
		t.Errorf("pulled %v, %v; want %v", got, err, want)
	}
}

func allAlive(t *testing.T, s *Store) {
	t.Helper()
	if death := s.Death(); death != nil {
		t.Fatal(death)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestGetWaitsForAnyKeyAndValue(t *testing.T) {
	inGang(t, Options{}, func(t *testing.T, _ *Store, c []*Client) {
		for key, want := range map[string]string{"a//b/../": "", "..": "\x00\xff\n", "?x=%2F #\x00\xff": "é"} {
			var got []byte
			get := blocked(t, func() (err error) { got, err = c[0].Get(t.Context(), key); return err })
			must(t, c[1].Set(t.Context(), key+"other", nil))
			stillBlocked(t, get)
			must(t, c[1].Set(t.Context(), key, []byte(want)), <-get)
			if string(got) != want {
				t.Errorf("%q holds %q, want %q", key, got, want)
			}
		}
	})
}

func TestCountersAndSwapsAreAtomic(t *testing.T) {
	inGang(t, Options{}, func(t *testing.T, _ *Store, c []*Client) {
		ctx := t.Context()
		var wg sync.WaitGroup
		for i := range 30 {
			wg.Go(func() {
				won, err := c[i%3].CompareAndSwap(ctx, "leader", nil, fmt.Append(nil, i))
				if won {
					_, err = c[0].Add(ctx, "winners", 1)
				}
				if err = errors.Join(err, errorOf(c[i%3].Add(ctx, "n", -2))); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		for key, want := range map[string]string{"winners": "1", "n": "-60"} {
			if swapped, err := c[0].CompareAndSwap(ctx, key, []byte(want), []byte("text")); !swapped {
				t.Errorf("%s is not %s: %v", key, want, err)
			}
		}
		refused(t, errorOf(c[0].Add(ctx, "n", 1)), "is no counter")
		must(t, errorOf(c[0].Add(ctx, "low", math.MinInt64)))
		refused(t, errorOf(c[0].Add(ctx, "low", -1)), "overflow")
	})
}

func TestBarrierIsReusableAndForgetsWhoHangsUp(t *testing.T) {
	inGang(t, Options{}, func(t *testing.T, s *Store, c []*Client) {
		for range 3 {
			ctx, hangUp := context.WithCancel(t.Context())
			gone := blocked(t, func() error { return c[2].Barrier(ctx, "b", 2) })
			hangUp()
			if err := <-gone; !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
			synctest.Wait()
			first := blocked(t, func() error { return c[0].Barrier(t.Context(), "b", 2) })
			refused(t, c[1].Barrier(t.Context(), "b", 3), "for 2 callers, not 3")
			must(t, c[1].Barrier(t.Context(), "b", 2), <-first)
		}
		refused(t, c[0].Barrier(t.Context(), "b", 0), "1 or more")
		if len(s.meetings) > 0 {
			t.Errorf("left behind: %v", s.meetings)
		}
	})
}

func TestARoundCountsMembers(t *testing.T) {
	inGang(t, Options{Workers: []int{1, 2}}, func(t *testing.T, _ *Store, c []*Client) {
		ctx := t.Context()
		refused(t, c[0].Init(ctx, "w", []float64{0}), "only workers take part")
		first := blocked(t, func() error { return c[1].Init(ctx, "w", []float64{1}) })
		refused(t, errorOf(c[2].Pull(ctx, "w")), "init it first")
		must(t, c[2].Init(ctx, "w", []float64{2}), <-first)
		pulls(t, c[0], "w", 1)

		early := blocked(t, func() error { return c[1].Push(ctx, "w", []float64{10}) })
		late := blocked(t, func() error { return c[1].Push(ctx, "w", []float64{100}) })
		pulls(t, c[0], "w", 1)
		must(t, c[2].Push(ctx, "w", []float64{20}), <-early)
		pulls(t, c[0], "w", 30)
		stillBlocked(t, late)
		must(t, c[2].Push(ctx, "w", []float64{200}), <-late)
		pulls(t, c[0], "w", 300)

		short := blocked(t, func() error { return c[2].Init(ctx, "u", []float64{1}) })
		refused(t, c[1].Init(ctx, "u", []float64{1, 2}), `worker 1 gave the vector "u" 2 numbers, but worker 2 gave it 1`)
		refused(t, <-short, "worker 2 gave it 1")
	})
}

func TestARoundDoesNotWaitForAWorkerThatLeft(t *testing.T) {
	inGang(t, Options{Workers: []int{0, 1}}, func(t *testing.T, s *Store, c []*Client) {
		call := func() error { return c[0].Init(t.Context(), "w", []float64{1}) }
		first := blocked(t, call)
		s.Leave(2)
		stillBlocked(t, first)
		s.Leave(1)
		refused(t, <-first, "worker 1 has exited")
		refused(t, call(), "worker 1 has exited")
		allAlive(t, s)
	})
}

func TestOptimizersMatchWorkedValues(t *testing.T) {
	for optimizer, want := range map[string][2][]float64{
		`"name":"sgd","momentum":0.9`: {{0.799, 2.098}, {0.517301, 1.884102}},
		`"name":"Adam"`:               {{0.900000015733, 2.099999967732}, {0.806723986198, 2.049880479689}},
	} {
		for _, push := range []func(*Client, context.Context, string, []float64) error{(*Client).Push, (*Client).PushAsync} {
			inGang(t, Options{Workers: []int{0}}, func(t *testing.T, _ *Store, c []*Client) {
				ctx, body := t.Context(), []byte(`{"lr":0.1,"wd":0.01,"rescale_grad":0.5,`+optimizer+`}`)
				must(t, c[0].Command(ctx, 0, body), c[0].Init(ctx, "w", []float64{1, 2}), push(c[0], ctx, "w", []float64{4, -2}))
				pulls(t, c[0], "w", want[0]...)
				must(t, push(c[0], ctx, "w", []float64{2, 6}))
				pulls(t, c[0], "w", want[1]...)

				// With fresh state, a gradient of 0 moves nothing.
				must(t, c[0].Command(ctx, 0, []byte("{"+optimizer+"}")), push(c[0], ctx, "w", []float64{0, 0}))
				pulls(t, c[0], "w", want[1]...)
			})
		}
	}
}

func TestWhatIsRefusedChangesNothing(t *testing.T) {
	var warning string
	inGang(t, Options{Workers: []int{1}, Warn: func(message string) { warning = message }}, func(t *testing.T, s *Store, clients []*Client) {
		ctx, c := t.Context(), clients[1]
		must(t, c.Init(ctx, "w", []float64{1, 2}))
		refused(t, c.Init(ctx, "w", []float64{3, 4}), "has had its init")
		refused(t, c.Init(ctx, "u", nil), "at least one number")
		refused(t, c.Push(ctx, "u", []float64{1}), "init it first")
		refused(t, c.Push(ctx, "w", []float64{1}), "has 2 numbers, but the push has 1")
		refused(t, c.Push(ctx, "w", []float64{1, math.NaN()}), "index 1 is NaN")
		refused(t, c.PushAsync(ctx, "w", []float64{1, 1}), "needs an optimizer")
		must(t, c.Command(ctx, 0, []byte(`{"name":"sgd","lr":10}`)))
		for body, want := range map[string]string{
			`import os`: "is a JSON object", `null`: "is a JSON object", `{"name":"lion"}`: "use sgd or adam",
			`{"name":"sgd","beta1":0.9}`: "it has lr, momentum, rescale_grad, wd", `{"name":"sgd","lr":null}`: "lr must be a number",
			`{"name":"adam","beta1":1}`: "below 1", `{"name":"adam","epsilon":0}`: "above 0",
		} {
			refused(t, c.Command(ctx, 0, []byte(body)), want)
		}
		must(t, c.Command(ctx, 7, []byte("hello")))
		if want := `unknown command 7 from worker 1 (rank 1), with the body "hello"`; !strings.Contains(warning, want) {
			t.Errorf("warned that %s, want %s", warning, want)
		}
		refused(t, c.Push(ctx, "w", []float64{1, math.MaxFloat64}), "overflows")
		must(t, c.Push(ctx, "w", []float64{1, 1}))
		pulls(t, c, "w", -9, -8)

		refused(t, c.Set(ctx, "", nil), "1 to 1024 bytes")
		refused(t, c.Set(ctx, strings.Repeat("k", maxKey+1), nil), "not 1025")
		refused(t, c.Set(ctx, "k", make([]byte, MaxValue+1)), "at most 64 MiB")
		s.mu.Lock()
		s.room = entryCost + len("k") + len("12345")
		s.mu.Unlock()
		must(t, c.Set(ctx, "k", []byte("12345")), c.Set(ctx, "k", nil), c.Set(ctx, "k", []byte("54321")))
		refused(t, c.Set(ctx, "k", []byte("123456")), "the store is full")
		refused(t, c.Init(ctx, "u", []float64{1}), "the store is full")
		if got, _ := c.Get(ctx, "k"); string(got) != "54321" {
			t.Errorf("k is %q", got)
		}
	})
}

// beatUntilDeath is a supervisor of the ranks. It gives up after an hour.
func beatUntilDeath(t *testing.T, s *Store, c *Client, ranks ...int) time.Duration {
	began := time.Now()
	for s.Death() == nil && time.Since(began) < time.Hour {
		interval, err := c.Heartbeat(t.Context(), ranks...)
		must(t, err)
		select {
		case <-s.Dead():
		case <-time.After(interval):
		}
	}
	return time.Since(began).Round(time.Second)
}

func TestEveryBlockedCallNamesTheDead(t *testing.T) {
	minute := Options{Workers: []int{0, 1}, HeartbeatTimeout: time.Minute}
	for why, end := range map[string]func(*testing.T, *Store, []*Client) time.Duration{
		"no heartbeat for 1m0s": func(t *testing.T, s *Store, c []*Client) time.Duration { return beatUntilDeath(t, s, c[0], 0, 2) },
		"it joined the store, then sent no heartbeat for 1m0s": func(t *testing.T, s *Store, c []*Client) time.Duration {
			must(t, errorOf(c[1].Join(t.Context())))
			return beatUntilDeath(t, s, c[0], 0, 1, 2)
		},
		"exit 9\n100%": func(t *testing.T, s *Store, c []*Client) time.Duration {
			time.AfterFunc(time.Minute, func() { s.Kill(1, "exit 9\n100%") })
			return beatUntilDeath(t, s, c[0], 0, 1, 2)
		},
	} {
		inGang(t, minute, func(t *testing.T, s *Store, c []*Client) {
			ctx, one := t.Context(), []float64{1}
			first := blocked(t, func() error { return c[0].Init(ctx, "w", one) })
			must(t, c[1].Init(ctx, "w", one), <-first, c[0].Set(ctx, "there", nil))
			allAlive(t, s)
			calls := []func() error{
				func() error { return errorOf(c[0].Get(ctx, "k")) }, func() error { return c[0].Barrier(ctx, "b", 2) },
				func() error { return c[0].Init(ctx, "u", one) }, func() error { return c[0].Push(ctx, "w", one) },
			}
			var results []chan error
			for _, call := range calls {
				results = append(results, blocked(t, call))
			}
			if took := end(t, s, c); took != time.Minute {
				t.Errorf("found after %v", took)
			}
			s.Kill(2, "too late to be the cause")
			for i, call := range calls {
				for _, err := range []error{<-results[i], call(), s.Death()} {
					if dead, ok := errors.AsType[*DeadError](err); !ok || *dead != (DeadError{Member{"worker", 1}, 1, why}) {
						t.Errorf("call %d: got %v, want worker 1: %s", i, err, why)
					}
				}
			}
			must(t, errorOf(c[0].Get(ctx, "there")))
		})
	}
}

func TestSilenceThatIsNoDeath(t *testing.T) {
	inGang(t, Options{HeartbeatTimeout: time.Minute}, func(t *testing.T, s *Store, c []*Client) {
		must(t, errorOf(c[1].Join(t.Context())), c[1].Part(t.Context()), errorOf(c[2].Join(t.Context())))
		s.Leave(2)
		beatUntilDeath(t, s, c[0], 0, 1)
		allAlive(t, s)
	})
	inGang(t, Options{}, func(t *testing.T, s *Store, c []*Client) {
		get := blocked(t, func() error { return errorOf(c[0].Get(t.Context(), "k")) })
		beatUntilDeath(t, s, c[0])
		s.Close()
		s.Kill(0, "stopped with the gang")
		allAlive(t, s)
		if err := <-get; err == nil || err.Error() != errClosed.Error() {
			t.Errorf("after Close: %v", err)
		}
	})
}
