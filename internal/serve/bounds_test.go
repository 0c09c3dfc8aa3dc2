package serve_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/serve"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

// begin sends the head of a request of some length, and the start of its body.
func (s *server) begin(length int, start string) net.Conn {
	conn, err := net.Dial("tcp", s.address)
	must(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST /a/b HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", length, start)
	return conn
}

// padded returns a request of size bytes that is cheap to answer.
func padded(size int) string { return `{"data":1}` + strings.Repeat(" ", size-10) }

type countingReader struct {
	io.Reader
	ends *atomic.Int64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err == io.EOF {
		r.ends.Add(1)
	}
	return n, err
}

func TestLargeRequestsWaitUnread(t *testing.T) {
	const size, count = 30 << 20, 4 // two fit the budget, and none a socket's buffers
	s := start(t, serve.Options{Queue: count + 1, MaxBody: size, Stall: time.Minute}, executor.Config{})
	busy := s.hold(t.Context(), "go")
	s.awaitLoad(1, 0)
	var sent atomic.Int64
	var wg sync.WaitGroup
	body := padded(size)
	for range count {
		wg.Go(func() {
			s.do(t.Context(), "POST", "/a/b", countingReader{strings.NewReader(body), &sent}).want(t, 200, `{"result":1}`)
		})
	}
	s.awaitLoad(1, count)
	small := s.hold(t.Context(), "go")
	s.awaitLoad(1, count+1)
	if n := sent.Load(); n != 2 {
		t.Errorf("%d large requests were read, want 2", n)
	}
	touch(s.dir, "go")
	(<-busy).want(t, 200, "go")
	(<-small).want(t, 200, "go")
	wg.Wait()
}

func TestSlowSendersHoldNoPlace(t *testing.T) {
	s := start(t, serve.Options{Queue: 1}, executor.Config{})
	for range 10 {
		s.begin(100, "{")
	}
	for range 10 {
		s.post(`{"data":1}`).want(t, 200, `{"result":1}`)
		s.awaitLoad(0, 0)
	}
}

func TestAStalledSenderGivesUpTheBudget(t *testing.T) {
	const size = 64 << 20
	s := start(t, serve.Options{Queue: 2, MaxBody: size, Patience: time.Hour}, executor.Config{})
	stalled := s.begin(size, padded(size/2)) // more than a socket's buffers hold, so it has its share by now
	s.post(padded(100_000)).want(t, 200, `{"result":1}`)
	if got, _ := io.ReadAll(stalled); !strings.HasPrefix(string(got), "HTTP/1.1 408") {
		t.Errorf("the request that stalled got %.100q", got)
	}
}

func TestAStalledReaderGivesUpItsPlace(t *testing.T) {
	s := start(t, serve.Options{Patience: time.Hour, Stall: 100 * time.Millisecond}, executor.Config{})
	const big = `{"data":1,"parameters":{"bytes":16000000}}`
	_, err := s.begin(len(big), big).Read(make([]byte, 1))
	must(t, err)
	slurmtest.Await(t, "another request is answered", func() bool { return s.post(`{"data":1}`).status == 200 })
}
