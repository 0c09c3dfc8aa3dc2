package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
)

type sample struct {
	Big    int64
	Text   string
	Bytes  []byte
	When   time.Time
	Nested map[string][]*float64
}

var (
	square = executor.Define("square", func(_ context.Context, n int) (int, error) { return n * n, nil })
	power  = executor.Define("power", func(_ context.Context, p executor.Pair[float64, float64]) (float64, error) {
		return math.Pow(p.First, p.Rest), nil
	})
	echo   = executor.Define("echo", func(_ context.Context, s sample) (sample, error) { return s, nil })
	repeat = executor.Define("repeat", func(_ context.Context, n int) (string, error) { return strings.Repeat("x", n), nil })
	hidden = executor.Define("hidden", func(context.Context, struct{ secret int }) (int, error) { return 0, nil })

	// act does what its first word says, with the file that its second names, and returns its process's id.
	act = executor.Define("act", func(ctx context.Context, words [2]string) (int, error) {
		switch verb, file := words[0], words[1]; verb {
		case "fail":
			return 0, errors.New("it <failed>\nbadly")
		case "panic":
			panic("at the disco")
		case "goexit":
			runtime.Goexit()
		case "exit":
			os.Exit(0)
		case "crash":
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		case "block":
			<-ctx.Done()
		case "await":
			for _, err := os.Stat(file); err != nil && ctx.Err() == nil; _, err = os.Stat(file) {
				time.Sleep(10 * time.Millisecond)
			}
		case "once": // fails the first time
			if os.Mkdir(file, 0o700) == nil {
				return 0, errors.New("the first time")
			}
		}
		return os.Getpid(), nil
	})
)

// inProcess reports whether functions run in the caller's process.
func inProcess(cfg executor.Config) bool {
	return cfg.Strategy != "multiprocessing" && cfg.Strategy != "slurm"
}

func wantDetail(t *testing.T, r executor.Result, cause executor.Cause, parts ...string) {
	t.Helper()
	failure := wantFailure(t, r.Err, cause)
	for _, part := range parts {
		if !strings.Contains(failure.Detail, part) || r.Value != nil {
			t.Errorf("the value is %q, and the detail %q lacks %q", r.Value, failure.Detail, part)
		}
	}
}

// shellWorker answers with its process's id, unless the data tells it to do otherwise.
const shellWorker = `echo '{"ready":true}' >&4
while read -r line <&3; do
	id=${line#*:}; id=${id%%,*}
	case $line in
	*'"error"'*) echo "{\"id\":$id,\"error\":\"no good\"}" >&4 ;;
	*'"crash"'*) exit 9 ;;
	*'"hang"'*) sleep 300 ;;
	*) echo "{\"id\":$id,\"result\":{\"pid\":$$,\"request\":$line}}" >&4 ;;
	esac
done`

var funcPromises = []promise{
	{"Map gives results in order, which outlive the executor", func(t *testing.T, cfg executor.Config) {
		cfg.Setup = []string{"umask 026"} // a copy of the program then starts through bash
		ex := open(t, cfg)
		none, noneErr := square.Map(patient(t), ex, nil)
		squares, squaresErr := square.Map(patient(t), ex, []int{2, 3, 4})
		r := wait(t, submit(t.Context(), t, ex, executor.Bind(power, 2).Task(10))...)[0]
		shut(t, ex)
		bound, err := power.Value(r)
		if err := errors.Join(noneErr, squaresErr, err); err != nil || len(none) != 0 || !slices.Equal(squares, []int{4, 9, 16}) || bound != 1024 {
			t.Errorf("got %v, %v and %v with the error %v", none, squares, bound, err)
		}
		if r.Task.Func != "power" {
			t.Errorf("the bound function is named %q", r.Task.Func)
		}
	}},
	{"typed values arrive whole, large ones too", func(t *testing.T, cfg executor.Config) {
		want := sample{1<<53 + 1, "<é\x00\n>", []byte{0xff, 0}, time.Unix(7, 8).UTC(), map[string][]*float64{"a": {nil, new(0.1)}}}
		results := run(t, cfg, echo.Task(want), repeat.Task(3<<20))
		got, err := echo.Value(results[0])
		large, largeErr := repeat.Value(results[1])
		if err != nil || largeErr != nil || !reflect.DeepEqual(got, want) || large != strings.Repeat("x", 3<<20) {
			t.Errorf("got %+v and %d bytes, with the errors %v and %v", got, len(large), err, largeErr)
		}
	}},
	{"a value that would not arrive whole is refused", func(t *testing.T, cfg executor.Config) {
		ex := open(t, cfg)
		for want, task := range map[string]executor.Task{
			"secret": hidden.Task(struct{ secret int }{1}), "not UTF-8": echo.Task(sample{Text: "\xff"}),
			"NaN": executor.Bind(power, math.NaN()).Task(1), "no function": {Func: "unknown"}, "Config.Warm": {Input: 1},
		} {
			if _, err := ex.Submit(t.Context(), task); !errors.Is(err, executor.ErrInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an invalid task that names %s", err, want)
			}
		}
	}},
	{"an error keeps its text and a panic its stack", func(t *testing.T, cfg executor.Config) {
		results := run(t, cfg, act.Task([2]string{"fail"}), act.Task([2]string{"panic"}), act.Task([2]string{"goexit"}), act.Task([2]string{"pid"}))
		wantDetail(t, results[0], executor.CauseExit, "it <failed>\nbadly")
		wantDetail(t, results[1], executor.CauseExit, "panic: at the disco", "conformance/funcs.go")
		wantDetail(t, results[2], executor.CauseExit, "without returning")
		if pid, err := act.Value(results[3]); err != nil || (pid == os.Getpid()) != inProcess(cfg) {
			t.Errorf("it ran in process %d, with the error %v; ours is %d", pid, err, os.Getpid())
		}
	}},
	{"an exit or a crash in a worker process fails one task", func(t *testing.T, cfg executor.Config) {
		if inProcess(cfg) {
			t.Skip("the function shares the test's process")
		}
		results := run(t, cfg, act.Task([2]string{"exit"}), act.Task([2]string{"crash"}), square.Task(5), square.Task(6))
		wantDetail(t, results[0], executor.CauseExit, "exited with status 0")
		wantDetail(t, results[1], executor.CauseSignal)
		if got := string(results[2].Value) + " " + string(results[3].Value); got != "25 36" {
			t.Errorf("the other tasks gave %q", got)
		}
	}},
	{"a function times out, even if it then returns no error", func(t *testing.T, cfg executor.Config) {
		cfg.Timeout = 200 * time.Millisecond
		wantDetail(t, run(t, cfg, act.Task([2]string{"block"}))[0], executor.CauseTimeout)
	}},
	{"a function is retried", func(t *testing.T, cfg executor.Config) {
		cfg.Retries = 1
		if r := run(t, cfg, act.Task([2]string{"once", filepath.Join(t.TempDir(), "seen")}))[0]; r.Err != nil || r.Attempts != 2 {
			t.Errorf("got %v after %d attempts", r.Err, r.Attempts)
		}
	}},
	{"a failure ends Map and cancels the rest", func(t *testing.T, cfg executor.Config) {
		_, err := act.Map(patient(t), open(t, cfg), [][2]string{{"fail"}, {"block"}, {"block"}})
		wantDetail(t, executor.Result{Err: err}, executor.CauseExit, "<failed>")
	}},
	{"a short function submitted second completes first", func(t *testing.T, cfg executor.Config) {
		if oneAtATime(cfg) {
			t.Skip("tasks run in order")
		}
		gate := filepath.Join(t.TempDir(), "gate")
		var order []int
		for r, err := range executor.AsCompleted(patient(t), submit(t.Context(), t, open(t, cfg), act.Task([2]string{"await", gate}), square.Task(2))) {
			if err := errors.Join(err, r.Err, os.WriteFile(gate, nil, 0o600)); err != nil {
				t.Fatal(err)
			}
			order = append(order, r.Index)
		}
		if !slices.Equal(order, []int{1, 0}) {
			t.Errorf("they completed in the order %v", order)
		}
	}},
	{"a success is stored, and a later one replaces a failure", func(t *testing.T, cfg executor.Config) {
		cfg.RunDir = t.TempDir()
		tasks := []executor.Task{square.Task(3), repeat.Task(5000), act.Task([2]string{"once", filepath.Join(t.TempDir(), "seen")})}
		var got []string
		for range 2 {
			ex := open(t, cfg)
			for _, r := range wait(t, submit(t.Context(), t, ex, tasks...)...) {
				got = append(got, fmt.Sprint(r.Skipped, r.Err == nil, len(r.Value) > 0, len(r.Value) == 5002))
			}
			shut(t, ex)
		}
		want := []string{"false true true false", "false true true true", "false false false false", "true true true false", "true true true true", "false true true false"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}},

	{"a warm worker serves many tasks, and is replaced after a crash or a timeout", func(t *testing.T, cfg executor.Config) {
		cfg.Warm, cfg.Jobs, cfg.Timeout = []string{"sh", "-c", shellWorker}, 1, 3*time.Second
		results := run(t, cfg, executor.Task{Input: []int{1}, Parameters: json.RawMessage(`{ "a": 2 }`)}, executor.Task{Input: "error"},
			executor.Task{Input: "second"}, executor.Task{Input: "crash"}, executor.Task{Input: "hang"}, executor.Task{Input: "third"})
		wantDetail(t, results[1], executor.CauseExit, "no good")
		wantDetail(t, results[3], executor.CauseExit, "status 9")
		wantDetail(t, results[4], executor.CauseTimeout)
		var pids []int
		for _, i := range []int{0, 2, 5} {
			var answer struct{ PID int }
			if err := errors.Join(results[i].Err, json.Unmarshal(results[i].Value, &answer)); err != nil {
				t.Fatal(err)
			}
			pids = append(pids, answer.PID)
		}
		if !strings.Contains(string(results[0].Value), `{"id":1,"data":[1],"parameters":{"a":2}}`) || (pids[0] == pids[1]) == jobPerTask(cfg) || pids[1] == pids[2] {
			t.Errorf("the workers were %v, and the first result is %s", pids, results[0].Value)
		}
	}},
	{"a worker that ends between requests fails no task", func(t *testing.T, cfg executor.Config) {
		if runtime.GOOS != "linux" {
			t.Skip("only Linux shows that a request was never read")
		}
		cfg.Warm = []string{"sh", "-c", `echo '{"ready":true}' >&4; read -r line <&3; echo '{"id":1}' >&4; sleep 0.1`}
		for _, r := range run(t, cfg, executor.Task{Input: 1}, executor.Task{Input: 2}, executor.Task{Input: 3}) {
			if r.Err != nil {
				t.Error(r.Err)
			}
		}
	}},
	{"warm workers that never start end the run with their words", func(t *testing.T, cfg executor.Config) {
		cfg.Warm = []string{"sh", "-c", "echo no such model >&2; exit 1"}
		ex, err := executor.New(patient(t), cfg)
		if err != nil {
			t.Fatal(err)
		}
		r := wait(t, submit(t.Context(), t, ex, executor.Task{Input: 1})...)[0]
		if err := ex.Close(); !errors.Is(r.Err, executor.ErrCancelled) || err == nil || !strings.Contains(err.Error(), "no such model") {
			t.Errorf("the task gave %v, and Close %v", r.Err, err)
		}
	}},
}
