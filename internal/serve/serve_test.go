package serve_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/runner/warm"
	"github.com/jobfan/jobfan/internal/serve"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

func TestRequests(t *testing.T) {
	s := start(t, serve.Options{Queue: 1}, executor.Config{})
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for _, c := range []struct {
		body   string
		status int
		want   string
	}{
		{"\ufeff{\"data\":\n{\"text\": [\"字\", 1.50]},\n\"parameters\": {\n}}", 200, `{"result":{"text":["字",1.50]}}`},
		{`{"data":"","parameters":null}`, 200, `{"result":""}`},
		{`{"data":null}`, 200, `{}`},
		{`{"data":` + nested(199) + `}`, 200, nested(199)},
		{`{"data":"\"` + strings.Repeat("[", 300) + `"}`, 200, `[[["}`},
		{`{"data":1,"parameters":{"fail":"no such label"}}`, 500, "no such label"},
		{`{"data":` + nested(200) + `}`, 422, "limit of 200 levels"},
		{``, 422, `{"detail":[{"type":"json_invalid"`},
		{`{"data":1} 2`, 422, `json_invalid`},
		{"{\"data\":\"\xff\"}", 422, "not UTF-8"},
		{`[1]`, 422, "must be an object"},
		{`null`, 422, `"missing"`},
		{`{"Data":1}`, 422, `"missing"`},
		{`{"data":1,"x":1}`, 422, `["body","x"]`},
		{`{"data":1,"parameters":[]}`, 422, `["body","parameters"]`},
		{`{"data":"` + strings.Repeat("x", 989) + `"}`, 200, "xxx"},
		{`{"data":"` + strings.Repeat("x", 990) + `"}`, 413, "at most 1000 bytes"},
	} {
		s.post(c.body).want(t, c.status, c.want)
	}
	ofNoLength := io.MultiReader(strings.NewReader(strings.Repeat(" ", 1001)))
	s.do(t.Context(), "POST", "/a/b", ofNoLength).want(t, 413, "at most")
	s.do(t.Context(), "GET", "/a/b", nil).want(t, 405, "POST /a/b")
	s.do(t.Context(), "POST", "/a", nil).want(t, 404, "POST /a/b")
	s.post(`{"data":1}`, "Sec-Fetch-Site", "cross-site").want(t, 403, "another origin")

	rapid.Check(t, func(t *rapid.T) {
		want := rapid.StringN(0, 100, -1).Draw(t, "data")
		body, _ := json.Marshal(map[string]string{"data": want})
		var got struct{ Result *string }
		if r := s.post(string(body)); json.Unmarshal([]byte(r.body), &got) != nil || got.Result == nil || *got.Result != want {
			t.Fatalf("got %d %s", r.status, r.body)
		}
		if r := s.post(string(body[:rapid.IntRange(0, len(body)-1).Draw(t, "cut")])); r.status != 422 {
			t.Fatalf("a part of a request got %d %s", r.status, r.body)
		}
	})
	if n := len(s.pids()); n != 1 {
		t.Errorf("%d workers were started, want 1", n)
	}
}

func TestToken(t *testing.T) {
	s := start(t, serve.Options{Token: "secret"}, executor.Config{})
	for _, wrong := range []string{"", "secret", "Bearer", "Bearer secre", "Bearer secrets", "Basic secret"} {
		s.post(`{"data":1}`, "Authorization", wrong).want(t, 401, "Bearer TOKEN")
	}
	s.post(`{"data":1}`, "Authorization", "bearer secret").want(t, 200, `{"result":1}`)
	s.do(t.Context(), "GET", "/healthz", nil).want(t, 200, `"slots":1`)
}

// Check only reads its address: nothing here listens or connects.
func TestCheck(t *testing.T) {
	for _, c := range []struct{ address, token, route, want string }{
		{"127.0.0.1:0", "", "a", ""},
		{"[::1]:8189", "", "/a/b.v2/", ""},
		{"localhost:8189", "", "a", ""},
		{":8189", "t", "a", ""},
		{":8189", "", "a", "needs a token"},
		{"0.0.0.0:8189", "", "a", "needs a token"},
		{"[::]:8189", "", "a", "needs a token"},
		{"192.0.2.1:8189", "", "a", "needs a token"},
		{"localhost.invalid:8189", "", "a", "needs a token"},
		{"8189", "", "a", "want HOST:PORT"},
		{"127.0.0.1:65536", "", "a", "want HOST:PORT"},
		{"127.0.0.1:0", "t\n", "a", "printable"},
		{"127.0.0.1:0", "", "", "want a path"},
		{"127.0.0.1:0", "", "a/../b", "want a path"},
		{"127.0.0.1:0", "", "healthz", "is taken"},
	} {
		err := serve.Options{Token: c.token, Route: c.route}.Check(c.address)
		if (c.want == "") != (err == nil) || err != nil && (!errors.Is(err, executor.ErrInvalid) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestQueueAndHangUps(t *testing.T) {
	s := start(t, serve.Options{Queue: 1}, executor.Config{})
	ctx, hangUp := context.WithCancel(t.Context())
	begun := s.hold(ctx, "begun")
	s.awaitLoad(1, 0)
	queued := s.hold(ctx, "queued")
	s.awaitLoad(1, 1)
	full := s.post(`{"data":1}`)
	if full.want(t, 503, "queue is full"); full.header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}

	hangUp()
	<-begun
	<-queued
	s.awaitLoad(1, 0)
	next := s.hold(t.Context(), "next")
	s.awaitLoad(1, 1)
	touch(s.dir, "next")
	touch(s.dir, "begun")
	(<-next).want(t, 200, `{"result":"next"}`)
	if n, ran := len(s.pids()), exists(s.dir, "begun.queued"); n != 1 || ran {
		t.Errorf("%d workers were started, want 1; the dropped request ran: %v", n, ran)
	}
}

func TestDrain(t *testing.T) {
	s := start(t, serve.Options{Queue: 1}, executor.Config{})
	first := s.hold(t.Context(), "go")
	second := s.hold(t.Context(), "go")
	s.awaitLoad(1, 1)
	s.stop()
	slurmtest.Await(t, "no request is taken", func() bool { return s.post(`{"data":1}`).status == 0 })
	touch(s.dir, "go")
	(<-first).want(t, 200, "go")
	(<-second).want(t, 200, "go")
	must(t, s.wait())
}

func TestDeadlines(t *testing.T) {
	s := start(t, serve.Options{Queue: 1, Patience: 2 * time.Second}, executor.Config{})
	send := func(body string, length int) net.Conn {
		conn, err := net.Dial("tcp", s.address)
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		fmt.Fprintf(conn, "POST /a/b HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", length, body)
		return conn
	}
	// A worker may take longer than a client may.
	slow := s.hold(t.Context(), "slow")
	s.awaitLoad(1, 0)
	if got, _ := io.ReadAll(send("{", 10)); !strings.HasPrefix(string(got), "HTTP/1.1 408") {
		t.Errorf("a request that stalls got %q", got)
	}
	touch(s.dir, "slow")
	(<-slow).want(t, 200, "slow")

	const big, size = `{"data":1,"parameters":{"bytes":16000000}}`, 16_000_000
	unread := send(big, len(big))
	_, err := unread.Read(make([]byte, 1))
	must(t, err)
	s.awaitLoad(0, 0)
	if n, _ := io.Copy(io.Discard, unread); n >= size {
		t.Errorf("a client that did not read still got %d bytes", n)
	}
}

func TestLargeResults(t *testing.T) {
	s := start(t, serve.Options{Queue: 1}, executor.Config{})
	const ask = `{"data":1,"parameters":{"bytes":%d}}`
	if r := s.post(fmt.Sprintf(ask, 50_000_000)); r.body != `{"result":"`+strings.Repeat("x", 50_000_000)+`"}` {
		t.Errorf("got %d with %d bytes: %.100s", r.status, len(r.body), r.body)
	}
	s.post(fmt.Sprintf(ask, warm.MaxLine)).want(t, 500, "128 MiB")
	s.post(`{"data":1}`).want(t, 200, `{"result":1}`)
}

func TestBrokenPoolEndsAnIdleServer(t *testing.T) {
	s := start(t, serve.Options{}, executor.Config{Timeout: 2 * time.Second})
	touch(s.dir, "broken")
	if r := <-s.hold(t.Context(), "never"); r.status != 500 && r.status != 503 {
		t.Errorf("got %d %s", r.status, r.body)
	}
	if err := s.wait(); err == nil {
		t.Error("the server ended with no error")
	}
}

func TestAnIdleWorkerIsReplacedWithNoRequest(t *testing.T) {
	s := start(t, serve.Options{Slots: 2}, executor.Config{})
	must(t, syscall.Kill(s.pids()[0], syscall.SIGKILL))
	slurmtest.Await(t, "a third worker starts", func() bool { return len(s.pids()) == 3 })
	s.post(`{"data":1}`).want(t, 200, `{"result":1}`)
}

// Each kill is of a worker that has just answered, while other requests are on
// their way to it. It may cost the one request that the worker has.
func TestKilledWorkers(t *testing.T) {
	const clients, each = 12, 100
	for _, retries := range []int{0, clients * each} {
		t.Run(fmt.Sprint("retries=", retries), func(t *testing.T) {
			s := start(t, serve.Options{Slots: 3, Queue: 2 * clients}, executor.Config{Retries: retries})
			var failures, kills atomic.Int64
			var killed sync.Map
			var wg sync.WaitGroup
			for client := range clients {
				wg.Go(func() {
					random := rand.New(rand.NewPCG(1, uint64(client)))
					for id := client * each; id < (client+1)*each; id++ {
						r := s.post(fmt.Sprintf(`{"data":%d,"parameters":{"pid":true}}`, id))
						var got struct{ Result [2]int }
						if r.status == 500 && retries == 0 {
							failures.Add(1)
						} else if json.Unmarshal([]byte(r.body), &got) != nil || r.status != 200 || got.Result[0] != id {
							t.Errorf("request %d got %d %s", id, r.status, r.body)
						} else if pid := got.Result[1]; random.IntN(25) == 0 && pid > 1 {
							// Only once, as the id of a dead worker may come to be another's.
							if _, again := killed.LoadOrStore(pid, true); !again && syscall.Kill(pid, syscall.SIGKILL) == nil {
								kills.Add(1)
							}
						}
					}
				})
			}
			wg.Wait()
			t.Logf("%d requests, %d kills, %d failures", clients*each, kills.Load(), failures.Load())
			if kills.Load() < 10 || failures.Load() > kills.Load() {
				t.Error("want at least 10 kills, and at most one failure for each")
			}
		})
	}
}
