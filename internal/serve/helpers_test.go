package serve_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/serve"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
	_ "github.com/jobfan/jobfan/local"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "worker" {
		work(os.Args[2])
		return
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Exit(m.Run())
}

// work is a warm worker that answers with the data it got, unless the
// parameters ask for something else. It leaves its traces in dir.
func work(dir string) {
	if exists(dir, "broken") || exists(dir, "broken."+os.Getenv("JOBFAN_SLOT")) {
		os.Exit(1)
	}
	hangs := exists(dir, "hang")
	touch(dir, fmt.Sprint("pid.", os.Getpid()))
	for hangs && !exists(dir, "load") {
		time.Sleep(5 * time.Millisecond)
	}
	answers := json.NewEncoder(os.NewFile(4, "answers"))
	_ = answers.Encode(map[string]bool{"ready": true})
	for requests := json.NewDecoder(bufio.NewReader(os.NewFile(3, "requests"))); ; {
		var r struct {
			ID         int
			Data       json.RawMessage
			Parameters struct {
				Fail, Await string
				Bytes       int
				Pid         bool
			}
		}
		if requests.Decode(&r) != nil {
			return
		}
		answer := map[string]any{"id": r.ID, "result": r.Data}
		switch p := r.Parameters; {
		case p.Fail != "":
			answer = map[string]any{"id": r.ID, "error": p.Fail}
		case p.Bytes > 0:
			answer["result"] = strings.Repeat("x", p.Bytes)
		case p.Pid:
			answer["result"] = []any{r.Data, os.Getpid()}
		case p.Await != "":
			for touch(dir, "begun."+p.Await); !exists(dir, p.Await); {
				time.Sleep(5 * time.Millisecond)
			}
		}
		_ = answers.Encode(answer)
	}
}

func touch(dir, name string) {
	if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
		panic(err)
	}
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// A server is a real pool behind a real loopback port.
type server struct {
	t            *testing.T
	dir, address string
	client       *http.Client
	stop         func()
	wait         func() error
	workers      runner.Workers
}

// start returns a server whose workers have loaded.
func start(t *testing.T, o serve.Options, cfg executor.Config) *server {
	s := launch(t, o, cfg)
	slurmtest.Await(t, "the workers have loaded", s.workers.Loaded)
	return s
}

// launch returns a server at once. The named files are in its directory from the first.
func launch(t *testing.T, o serve.Options, cfg executor.Config, files ...string) *server {
	t.Parallel()
	self, err := os.Executable()
	must(t, err)
	s := &server{t: t, dir: t.TempDir(), client: &http.Client{Transport: &http.Transport{}}}
	for _, name := range files {
		touch(s.dir, name)
	}
	o.Route, o.Slots = "a/b", max(o.Slots, 1)
	if o.MaxBody == 0 {
		o.MaxBody = 1000
	}
	cfg.Jobs, cfg.Warm = o.Slots, []string{self, "worker", s.dir}
	o.Timeout, o.Drain = cfg.Timeout, cmp.Or(o.Drain, time.Minute)
	pool := serve.Pool{Ready: s.workers.Ready, Open: func(ctx context.Context) (executor.Executor, error) {
		return coordinator.OpenWarmPool(ctx, cfg, &s.workers)
	}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- serve.New(pool, o).Serve(ctx, listener) }()
	s.address, s.stop = listener.Addr().String(), stop
	s.wait = sync.OnceValue(func() error { return <-served })
	t.Cleanup(func() {
		s.client.CloseIdleConnections()
		_ = s.wait()
	})
	return s
}

type response struct {
	status int // 0 if there was none
	body   string
	header http.Header
}

func (s *server) do(ctx context.Context, method, path string, body io.Reader, header ...string) response {
	request, _ := http.NewRequestWithContext(ctx, method, "http://"+s.address+path, body)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	r, err := s.client.Do(request)
	if err != nil {
		return response{body: err.Error()}
	}
	defer r.Body.Close()
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return response{body: err.Error()}
	}
	return response{r.StatusCode, string(text), r.Header}
}

func (s *server) post(body string, header ...string) response {
	return s.do(s.t.Context(), "POST", "/a/b", strings.NewReader(body), header...)
}

// hold sends a request that its worker answers once the named file exists.
func (s *server) hold(ctx context.Context, name string) <-chan response {
	done := make(chan response, 1)
	go func() {
		done <- s.do(ctx, "POST", "/a/b", strings.NewReader(fmt.Sprintf(`{"data":%q,"parameters":{"await":%[1]q}}`, name)))
	}()
	return done
}

func (s *server) awaitLoad(running, waiting int) {
	s.t.Helper()
	want := fmt.Sprintf(`"running":%d,"waiting":%d}`, running, waiting)
	slurmtest.Await(s.t, want, func() bool { return strings.HasSuffix(s.do(s.t.Context(), "GET", "/healthz", nil).body, want) })
}

// pids returns those of all the workers that have started.
func (s *server) pids() (pids []int) {
	paths, _ := filepath.Glob(filepath.Join(s.dir, "pid.*"))
	for _, path := range paths {
		pid, _ := strconv.Atoi(filepath.Ext(path)[1:])
		pids = append(pids, pid)
	}
	return pids
}

func (r response) want(t *testing.T, status int, part string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.body, part) {
		t.Errorf("got %d %.200s, want %d with %s", r.status, r.body, status, part)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
