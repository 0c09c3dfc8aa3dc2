package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/runner/warm"
	"github.com/jobfan/jobfan/internal/serve"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// serveFlags say which pool is served, and how.
type serveFlags struct {
	common
	cfg     executor.Config
	http    serve.Options
	address string
	shell   bool
}

// poolGroup holds the flags of run that mean the same for a server.
var poolGroup = options.Group{Title: "Workers", Names: "jobs job-resources setup timeout load-timeout grace retries retry-delay", Standing: true}

// leastDrain is how long a server that was told to stop waits for an answer from a worker that may hang.
const leastDrain = 30 * time.Second

func serveCommand(con *console.Console) *command {
	f := &serveFlags{common: common{con: con}, http: serve.Options{Queue: 128, MaxBody: 16 << 20}}
	return &command{
		name: "serve", summary: "answer HTTP requests from a pool of warm workers",
		synopsis: "[flags] [--] COMMAND [ARG...]",
		about: `Starts COMMAND once in each slot, as run --warm does, and gives each request to an
idle worker. POST {"data":…,"parameters":{…}} to the route, and get {"result":…}.
On TERM or Ctrl-C it answers the requests that it has taken, and exits.`,
		examples: [2]string{
			`jobfan serve -j 2 -- python3 worker.py`,
			`jobfan serve --route taskflow/uie --job-resources gpus=1 -- python3 model.py`,
		},
		verbatim: true, common: &f.common, action: f.serve,
		flags: options.New(f.flagSet(),
			options.Group{Title: "HTTP", Names: "listen route token queue max-body", Standing: true},
			poolGroup, options.Group{Title: "Command", Names: "shell"}, commonGroup).Without("dir"),
	}
}

func (f *serveFlags) flagSet() *flag.FlagSet {
	fs := f.common.flagSet()
	fs.StringVar(&f.address, "listen", "127.0.0.1:8189", "listen on `HOST:PORT`; port 0 is any free one (default 127.0.0.1:8189)")
	fs.StringVar(&f.http.Route, "route", "predict", "answer POST /`NAME` (default predict)")
	fs.StringVar(&f.http.Token, "token", "", "demand this Bearer `TOKEN`; needed beyond loopback. JOBFAN_TOKEN keeps it out of ps")
	fs.Var(options.Func(func(text string) error {
		n, err := strconv.ParseUint(text, 10, 30)
		if f.http.Queue = int(n); err != nil {
			return errors.New("want a whole number, 0 or more")
		}
		return nil
	}), "queue", "let `N` requests wait for a worker, and answer 503 to more (default 128)")
	fs.Var(options.Func(func(text string) error {
		n, err := humanize.ParseBytes(text)
		if f.http.MaxBody = int64(n); err != nil || n < 1 || n > warm.MaxLine {
			return fmt.Errorf("want a size such as 500kB or 64MiB, up to %s", humanize.IBytes(warm.MaxLine))
		}
		return nil
	}), "max-body", "answer 413 to a request of more than `SIZE` (default 16MiB)")
	fs.BoolVar(&f.shell, "shell", false, "COMMAND is text for bash, with pipefail")

	registerSome(fs, &f.cfg, poolGroup.Names)
	fs.Lookup("jobs").Usage = "keep `N` workers (default: as many as fit the CPUs, memory and GPUs)"
	return fs
}

func (f *serveFlags) serve(ctx context.Context, words []string) (err error) {
	if f.cfg.Warm, err = input.Worker(words, f.shell); err != nil {
		return err
	}
	if err := errors.Join(f.http.Check(f.address), f.cfg.Validate()); err != nil {
		return err
	}
	if f.cfg.Jobs < 0 {
		return usage.Errorf("a server starts all its workers at once, so -j 0 has no meaning: give their number")
	}
	os.Unsetenv("JOBFAN_TOKEN") // workers have no use for it
	f.http.Slots, _ = runner.RoomHere().Fit(resource.Merge(nil, f.cfg.Resources).Share(), f.cfg.Jobs)
	f.http.Timeout, f.http.Drain = f.cfg.Timeout, max(leastDrain, f.cfg.Grace, f.cfg.Timeout)

	// The port comes first: to learn that it is taken should not cost loading the models.
	listener, err := net.Listen("tcp", f.address)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	defer listener.Close()
	ctx, _ = handleSignals(ctx, f.con)

	var workers runner.Workers
	handler := serve.New(serve.Pool{Ready: workers.Ready, Open: func(ctx context.Context) (executor.Executor, error) {
		return coordinator.OpenWarmPool(ctx, f.cfg, &workers)
	}}, f.http)
	if queue := handler.Queue(); queue < f.http.Queue {
		f.con.Warn(fmt.Sprintf("the limit on open files lets only %d requests wait: raise it with ulimit -n, or lower --queue", queue))
	}
	serving, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for clock.Sleep(serving, 10*time.Millisecond) == nil {
			if workers.Loaded() {
				f.con.Sayf("listening on http://%s%s", listener.Addr(), f.http.Path())
				return
			}
		}
	}()
	if err := handler.Serve(ctx, listener); err != nil || workers.Loaded() {
		return err
	}
	return context.Cause(ctx) // it never came to serve
}
