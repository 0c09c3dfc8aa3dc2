package serve_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/serve"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

func (s *server) health() response { return s.do(s.t.Context(), "GET", "/healthz", nil) }

// hangNext kills the first worker, and returns once its replacement hangs while it loads.
func (s *server) hangNext() {
	before := s.pids()
	touch(s.dir, "hang")
	must(s.t, syscall.Kill(before[0], syscall.SIGKILL))
	slurmtest.Await(s.t, "a replacement starts", func() bool { return len(s.pids()) > len(before) })
}

func TestFirstLoad(t *testing.T) {
	s := launch(t, serve.Options{Slots: 2}, executor.Config{}, "hang", "early")
	s.health().want(t, 503, `{"ready":0,"slots":2,`)
	early := s.hold(t.Context(), "early")
	s.awaitLoad(1, 0)
	touch(s.dir, "load")
	(<-early).want(t, 200, "early")
	slurmtest.Await(t, "the workers have loaded", s.workers.Loaded)
	s.health().want(t, 200, `{"ready":2,"slots":2,`)
}

func TestHealthDuringSetUp(t *testing.T) {
	s := launch(t, serve.Options{}, executor.Config{Setup: []string{"sleep 300"}})
	s.health().want(t, 503, `"ready":0`)
	waiting := s.hold(t.Context(), "never")
	s.awaitLoad(1, 0)
	s.stop()
	(<-waiting).want(t, 503, "stopping")
	must(t, s.wait())
}

func TestTimeoutBoundsTheWaitForAWorker(t *testing.T) {
	s := start(t, serve.Options{Queue: 1}, executor.Config{Timeout: time.Second})
	s.hangNext()
	s.health().want(t, 503, `"ready":0`)
	first, second := s.hold(t.Context(), "late"), s.hold(t.Context(), "late")
	(<-first).want(t, 503, "--timeout")
	(<-second).want(t, 503, "--timeout")

	touch(s.dir, "load")
	slurmtest.Await(t, "it is healthy", func() bool { return s.health().status == 200 })
	s.post(`{"data":1}`).want(t, 200, `{"result":1}`)
	if exists(s.dir, "begun.late") {
		t.Error("a request that had been refused ran")
	}
	(<-s.hold(t.Context(), "never")).want(t, 500, "the worker failed (timeout)")
}

func TestOthersAnswerWhileOneHangs(t *testing.T) {
	s := start(t, serve.Options{Slots: 2}, executor.Config{})
	s.hangNext()
	s.health().want(t, 200, `"ready":1`)
	for range 10 {
		s.post(`{"data":1}`).want(t, 200, `{"result":1}`)
	}
}

func TestLoadTimeoutReplacesAWorkerThatHangs(t *testing.T) {
	s := start(t, serve.Options{}, executor.Config{LoadTimeout: 2 * time.Second})
	s.hangNext()
	must(t, os.Remove(filepath.Join(s.dir, "hang")))
	s.post(`{"data":1}`).want(t, 200, `{"result":1}`)
}

func TestLoadTimeoutEndsAServerThatNeverLoads(t *testing.T) {
	s := launch(t, serve.Options{}, executor.Config{LoadTimeout: 100 * time.Millisecond}, "hang")
	if err := s.wait(); err == nil || !strings.Contains(err.Error(), "--load-timeout of 100ms") {
		t.Errorf("got %v", err)
	}
}

func TestABrokenSlotIsLeftOut(t *testing.T) {
	s := launch(t, serve.Options{Slots: 2}, executor.Config{}, "broken.1")
	slurmtest.Await(t, "the first load is over", s.workers.Loaded)
	s.health().want(t, 200, `"ready":1`)
	for range 10 {
		s.post(`{"data":1}`).want(t, 200, `{"result":1}`)
	}
	s.stop()
	must(t, s.wait())
}

func TestStopWhileAWorkerLoads(t *testing.T) {
	s := start(t, serve.Options{Queue: 1}, executor.Config{})
	s.hangNext()
	first, second := s.hold(t.Context(), "never"), s.hold(t.Context(), "never")
	s.awaitLoad(1, 1)
	s.stop()
	(<-first).want(t, 503, "stopping")
	(<-second).want(t, 503, "stopping")
	must(t, s.wait())
}

func TestStopWhileAWorkerHangsInARequest(t *testing.T) {
	s := start(t, serve.Options{Drain: 200 * time.Millisecond}, executor.Config{})
	hung := s.hold(t.Context(), "never")
	slurmtest.Await(t, "the worker has it", func() bool { return exists(s.dir, "begun.never") })
	s.stop()
	(<-hung).want(t, 503, "stopping")
	must(t, s.wait())
}
