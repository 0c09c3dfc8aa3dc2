package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
)

var errReason = errors.New("the test's own reason")

var promises = []promise{
	// What a task gets, and what comes back.

	{"stdout and stderr come back whole and apart", func(t *testing.T, cfg executor.Config) {
		r := run(t, cfg, executor.Command("sh", "-c", "cat; printf err >&2; yes | head -c 1000000; echo end >/dev/stdout"))[0]
		for range 2 {
			wantSuccess(t, r, strings.Repeat("y\n", 500_000)+"end\n")
		}
		if got := text(t, r.Stderr); got != "err" {
			t.Errorf("stderr is %q", got)
		}
		if r.Attempts != 1 || r.Skipped || r.Elapsed <= 0 || r.Host == "" || (r.SlurmJob != "") != (cfg.Strategy == "slurm") {
			t.Errorf("the result is %+v", r)
		}
	}},
	{"a failure keeps its exit code and the end of stderr", func(t *testing.T, cfg executor.Config) {
		r := run(t, cfg, executor.Command("sh", "-c", "seq 9999 >&2; echo why >&2; exit 7"))[0]
		failure := wantFailure(t, r.Err, executor.CauseExit)
		if failure.ExitCode != 7 || !strings.HasSuffix(failure.Detail, "9999\nwhy\n") || failure.SlurmJob != r.SlurmJob {
			t.Errorf("the failure is %+v", *failure)
		}
	}},
	{"a signal is named", func(t *testing.T, cfg executor.Config) {
		results := run(t, cfg, executor.Command("sh", "-c", "kill -USR1 $$"), executor.Command("sh", "-c", "kill -KILL $$"))
		for i, want := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGKILL} {
			if got := wantFailure(t, results[i].Err, executor.CauseSignal).Signal; got != want {
				t.Errorf("the signal is %v, want %v", got, want)
			}
		}
	}},
	{"a missing program is not started", func(t *testing.T, cfg executor.Config) {
		r := run(t, cfg, executor.Command("no-such-program"))[0]
		if detail := wantFailure(t, r.Err, executor.CauseNotStarted).Detail; !strings.Contains(detail, "no-such-program") {
			t.Errorf("the detail is %q", detail)
		}
	}},
	{"a timeout fails a task, whatever it does with TERM", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		cfg.Timeout, cfg.Grace = time.Second, 200*time.Millisecond
		for _, r := range run(t, cfg, room.sh("trap 'exit 0' TERM; sleep 30 & wait"), room.sh("trap '' TERM; sleep 30; touch finished")) {
			_ = wantFailure(t, r.Err, executor.CauseTimeout)
		}
		room.wantNo("finished")
	}},
	{"retries go on until a success or their end, and show the last attempt", func(t *testing.T, cfg executor.Config) {
		cfg.Retries, cfg.RetryDelay = 2, time.Millisecond
		results := run(t, cfg,
			executor.Command("sh", "-c", "echo $JOBFAN_ATTEMPT; [ $JOBFAN_ATTEMPT = 2 ]"),
			executor.Command("sh", "-c", "exit $JOBFAN_ATTEMPT"))
		wantSuccess(t, results[0], "2\n")
		code := wantFailure(t, results[1].Err, executor.CauseExit).ExitCode
		if results[0].Attempts != 2 || results[1].Attempts != 3 || code != 3 {
			t.Errorf("got %d and %d attempts and exit code %d, want 2, 3 and 3", results[0].Attempts, results[1].Attempts, code)
		}
	}},
	{"a task gets its directory, its variables and ours", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		task := room.sh(`touch here; echo "$A|$CONFORMANCE_INHERITED|$PWD"`)
		task.Env = []string{"A=first", "A=1, $b=2 "}
		wantSuccess(t, run(t, cfg, task)[0], "1, $b=2 |inherited|"+room.dir+"\n")
		room.await("here")
	}},
	{"a task is told its run, number, attempt and slot", func(t *testing.T, cfg executor.Config) {
		cfg.RunDir = t.TempDir() + "/my-run"
		task := executor.Command("sh", "-c", "echo $JOBFAN_RUN $JOBFAN_TASK $JOBFAN_ATTEMPT $((JOBFAN_SLOT == 1 || JOBFAN_SLOT == 2))")
		for i, r := range run(t, cfg, task, task) {
			wantSuccess(t, r, fmt.Sprintf("my-run %d 1 1\n", i+1))
		}
	}},
	{"tasks get what the set-up leaves, and not what it prints", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		room.touch("here")
		cfg.Setup = []string{"echo noise; a='one\ntwo'", "export A=$a; umask 026; cd '" + room.dir + "'"}
		wantSuccess(t, run(t, cfg, executor.Command("sh", "-c", `echo "$A" * $(umask)`))[0], "one\ntwo here 0026\n")
	}},
	{"a set-up that fails runs nothing, and shows its output", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		cfg.Setup = []string{"echo no module $((6 * 7)); false", "true"}
		ex, err := executor.New(patient(t), cfg)
		if err == nil { // it runs in the jobs
			_, err = collect(t, ex.Stream(t.Context(), sequence(nil, room.sh("touch started"))), nil)
			if ex.Close() == nil {
				t.Error("Close reports no error")
			}
		}
		if err == nil || !strings.Contains(err.Error(), "no module 42") {
			t.Errorf("got %v, want the set-up's output", err)
		}
		room.wantNo("started")
	}},
	{"any bytes but NUL reach a task, and any come back", func(t *testing.T, cfg executor.Config) {
		var odd []byte
		for b := range 255 {
			odd = append(odd, byte(b+1))
		}
		task := executor.Command("sh", "-c", `printf '%s\0%s\0%s' "$1" "$2" "$ODD"; printf '\0\377' >&2; exit 1`, "sh", string(odd), "")
		task.Env, task.Labels, task.Label = []string{"ODD=" + string(odd)}, []string{string(odd)}, "\xff\n"
		r := run(t, cfg, task)[0]
		if got := text(t, r.Stdout); got != string(odd)+"\x00\x00"+string(odd) {
			t.Errorf("stdout is %q", got)
		}
		if got := wantFailure(t, r.Err, executor.CauseExit).Detail; got != "\x00\xff" {
			t.Errorf("the detail is %q", got)
		}
		if !slices.Equal(r.Task.Args, task.Args) || !slices.Equal(r.Task.Labels, task.Labels) || r.Task.Label != task.Label {
			t.Errorf("the result's task is %q", r.Task)
		}
	}},

	// Submit and its futures.

	{"futures are in the order of the input, and outlast the executor", func(t *testing.T, cfg executor.Config) {
		ex := open(t, cfg)
		futures := submit(t.Context(), t, ex, executor.Command("echo", "0"), executor.Command("echo", "1"), executor.Command("echo", "2"))
		for i, r := range wait(t, futures...) {
			wantSuccess(t, r, strconv.Itoa(i)+"\n")
		}
		shut(t, ex)
		for i, r := range wait(t, futures...) {
			if r.Index != i || r.Number != i+1 || r.Err != nil {
				t.Errorf("after Close, future %d has %+v", i, r)
			}
		}
	}},
	{"AsCompleted is in the order of time", func(t *testing.T, cfg executor.Config) {
		room, want := newRoom(t), []int{1, 0}
		if oneAtATime(cfg) {
			room.touch("go")
			want = []int{0, 1}
		}
		futures := submit(t.Context(), t, open(t, cfg), room.sh("await go"), room.sh("true"))
		for _, when := range []string{"meanwhile", "afterwards"} {
			var got []int
			for r, err := range executor.AsCompleted(patient(t), futures) {
				if err != nil || r.Err != nil {
					t.Fatal(err, r.Err)
				}
				got = append(got, r.Index)
				room.touch("go")
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s the order is %v, want %v", when, got, want)
			}
		}
	}},
	{"no tasks give no results and no error", func(t *testing.T, cfg executor.Config) {
		ex := open(t, cfg)
		submit(t.Context(), t, ex)
		if results, err := collect(t, ex.Stream(t.Context(), sequence(nil)), nil); len(results) > 0 || err != nil {
			t.Errorf("got %v and error %v", results, err)
		}
	}},
	{"Submit takes all tasks or none", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		ex := open(t, cfg)
		for _, bad := range []executor.Task{
			{},
			{Args: []string{"echo", "a\x00b"}},
			{Args: []string{"true"}, Env: []string{"NO_VALUE"}},
			{Args: []string{"true"}, Resources: map[string]string{"array": "1-9"}},
		} {
			futures, err := ex.Submit(t.Context(), room.sh("touch started"), bad)
			if futures != nil || !errors.Is(err, executor.ErrInvalid) || !strings.Contains(err.Error(), "task 2") {
				t.Errorf("%q gave %d futures and error %v, want ErrInvalid for task 2", bad, len(futures), err)
			}
		}
		wantSuccess(t, wait(t, submit(t.Context(), t, ex, room.sh("echo $JOBFAN_TASK"))...)[0], "1\n")
		room.wantNo("started")
	}},
	{"Submit does not wait for room", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		ctx, cancel := context.WithCancelCause(t.Context())
		futures := submit(ctx, t, open(t, cfg), slices.Repeat([]executor.Task{room.sleeper("started")}, 2000)...)
		cancel(errReason)
		wantCancelled(t, errReason, wait(t, futures...)...)
		room.wantNo("finished")
	}},
	{"a loop of single Submits works like one", func(t *testing.T, cfg executor.Config) {
		ex, task := open(t, cfg), executor.Command("echo", "")
		var futures []*executor.Future
		for i := range 4 {
			task.Args[1] = strconv.Itoa(i) // Submit must have copied it
			futures = append(futures, submit(t.Context(), t, ex, task)...)
		}
		for i, r := range wait(t, futures...) {
			wantSuccess(t, r, strconv.Itoa(i)+"\n")
		}
	}},
	{"no more than Jobs tasks run at once", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		cfg.Jobs = 1
		task := room.sh("mkdir lock && sleep 0.2 && rmdir lock")
		for _, r := range run(t, cfg, task, task, task) {
			wantSuccess(t, r, "")
		}
	}},

	// Stream.

	{"Stream yields every result once, failed or not", func(t *testing.T, cfg executor.Config) {
		tasks := sequence(nil, executor.Command("echo", "a"), executor.Command("false"), executor.Command("echo", "c"))
		results, err := collect(t, open(t, cfg).Stream(t.Context(), tasks), nil)
		if len(results) != 3 || err != nil {
			t.Fatalf("got %d results and error %v", len(results), err)
		}
		wantSuccess(t, results[0], "a\n")
		_ = wantFailure(t, results[1].Err, executor.CauseExit)
		wantSuccess(t, results[2], "c\n")
	}},
	{"an error of the input cancels a Stream's tasks, and comes last", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		fail := func() error { room.await("started"); return errReason }
		results, err := collect(t, open(t, cfg).Stream(t.Context(), sequence(fail, room.sleeper("started"))), nil)
		if len(results) != 1 || !errors.Is(err, errReason) {
			t.Errorf("got %d results and error %v", len(results), err)
		}
		wantCancelled(t, errReason, results...)
	}},
	{"a Stream runs while its input is blocked, and ends with its context", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		ctx, cancel := context.WithCancelCause(t.Context())
		stream := open(t, cfg).Stream(ctx, sequence(blocked(t), room.sh("echo a"), room.sleeper("started")))
		results, err := collect(t, stream, func() { room.await("started"); cancel(errReason) })
		if len(results) != 2 || !errors.Is(err, errReason) {
			t.Fatalf("got %d results and error %v", len(results), err)
		}
		wantSuccess(t, results[0], "a\n")
		wantCancelled(t, errReason, results[1])
	}},
	{"break stops a Stream's tasks, and the executor goes on", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		ex := open(t, cfg)
		stoppable := room.sh("trap 'touch stopped; exit' TERM; touch started; sleep 30 & wait")
		for range ex.Stream(t.Context(), sequence(blocked(t), room.sh("true"), stoppable)) {
			room.await("started")
			break
		}
		room.await("stopped")
		wantSuccess(t, wait(t, submit(t.Context(), t, ex, room.sh("echo on"))...)[0], "on\n")
	}},

	// Ending early.

	{"cancelling one call leaves another alone", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		ex := open(t, cfg)
		ctx, cancel := context.WithCancelCause(t.Context())
		doomed := submit(ctx, t, ex, room.sleeper("started"))
		other := submit(t.Context(), t, ex, room.sh("touch other; await go; echo done"))
		if room.await("started"); !oneAtATime(cfg) {
			room.await("other")
		}
		cancel(errReason)
		wantCancelled(t, errReason, wait(t, doomed...)...)
		room.touch("go")
		wantSuccess(t, wait(t, other...)[0], "done\n")
		room.wantNo("finished")
	}},
	{"the end of New's context cancels all, and a task that then exits 0 is no success", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		ex, err := executor.New(ctx, cfg)
		if err != nil {
			t.Fatal(err)
		}
		defer shut(t, ex)
		futures := submit(t.Context(), t, ex, room.sh("trap 'touch stopped; exit 0' TERM; touch started; sleep 30 & wait"))
		room.await("started")
		cancel(errReason)
		wantCancelled(t, errReason, wait(t, futures...)...)
		room.await("stopped")
	}},
	{"WaitAndEnsureSuccess returns at the first failure, and cancels nothing", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		futures := submit(t.Context(), t, open(t, cfg), room.sh("exit 7"), room.sh("await go; echo done"))
		_ = wantFailure(t, executor.WaitAndEnsureSuccess(patient(t), []*executor.Future{futures[1], futures[0]}), executor.CauseExit)
		room.touch("go")
		wantSuccess(t, wait(t, futures[1])[0], "done\n")
	}},
	{"FailFast stops the rest, and the failure comes first", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		if cfg.FailFast = true; oneAtATime(cfg) {
			room.touch("second")
		}
		ex := open(t, cfg)
		futures := submit(t.Context(), t, ex, room.sh("await second; exit 7"), room.sleeper("second"), room.sleeper("third"), room.sleeper("third"))
		slices.Reverse(futures)
		_ = wantFailure(t, executor.WaitAndEnsureSuccess(patient(t), futures), executor.CauseExit)
		late := submit(t.Context(), t, ex, room.sleeper("late"))
		wantCancelled(t, executor.ErrCancelled, wait(t, slices.Concat(futures[:3], late)...)...)
		_ = wantFailure(t, executor.WaitAndEnsureSuccess(patient(t), futures), executor.CauseExit)
		shut(t, ex)
		if room.wantNo("finished", "late"); !jobPerTask(cfg) {
			room.wantNo("third")
		}
	}},
	{"MaxFailures starts nothing new, and lets the rest finish", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		if cfg.MaxFailures = 2; oneAtATime(cfg) {
			room.touch("go")
		}
		ex := open(t, cfg)
		futures := submit(t.Context(), t, ex, room.sh("touch first; await go; echo done"),
			room.sh("await first; exit 1"), room.sh("exit 2"), room.sh("touch fourth; await go"), room.sh("touch fifth"))
		for _, r := range wait(t, futures[1:3]...) {
			_ = wantFailure(t, r.Err, executor.CauseExit)
		}
		late := submit(t.Context(), t, ex, room.sh("touch late"))
		if jobPerTask(cfg) {
			wait(t, futures[4]) // until then, Slurm could give it a slot that comes free
		}
		room.touch("go")
		wantCancelled(t, executor.ErrCancelled, wait(t, futures[4], late[0])...)
		wantSuccess(t, wait(t, futures...)[0], "done\n")
		if room.wantNo("fifth", "late"); !jobPerTask(cfg) {
			room.wantNo("fourth")
		}
	}},
	{"Close ends running tasks before it returns, and refuses new ones", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		ex := open(t, cfg)
		task := room.sh("echo $$ >>pids; touch started; exec sleep 30")
		futures := submit(t.Context(), t, ex, task, task, task)
		room.await("started")
		var twice sync.WaitGroup
		twice.Go(func() { shut(t, ex) })
		shut(t, ex)
		for i, f := range futures {
			select {
			case <-f.Done():
			default:
				t.Errorf("future %d is not resolved", i)
			}
		}
		for field := range strings.FieldsSeq(room.read("pids")) {
			if pid, _ := strconv.Atoi(field); syscall.Kill(pid, 0) == nil {
				t.Errorf("process %d still runs", pid)
			}
		}
		twice.Wait()
		wantCancelled(t, executor.ErrClosed, wait(t, futures...)...)

		_, submitErr := ex.Submit(t.Context(), task)
		_, streamErr := collect(t, ex.Stream(t.Context(), sequence(nil, task)), nil)
		if !errors.Is(submitErr, executor.ErrClosed) || !errors.Is(streamErr, executor.ErrClosed) {
			t.Errorf("after Close, Submit gives %v and Stream %v", submitErr, streamErr)
		}
	}},
	{"Close may be called in a Stream's loop", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		ex := open(t, cfg)
		stream := ex.Stream(t.Context(), sequence(blocked(t), room.sh("true"), room.sleeper("started")))
		results, err := collect(t, stream, func() { room.await("started"); shut(t, ex) })
		if len(results) != 2 || results[0].Err != nil || !errors.Is(err, executor.ErrClosed) {
			t.Fatalf("got %v and error %v", results, err)
		}
		wantCancelled(t, executor.ErrClosed, results[1])
	}},
	{"every future resolves once, though Submit, cancel and Close race", func(t *testing.T, cfg executor.Config) {
		ex, accepted := open(t, cfg), make(chan []*executor.Future, 40)
		var callers sync.WaitGroup
		for i := range cap(accepted) {
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*time.Millisecond)
				defer cancel()
				futures, err := ex.Submit(ctx, executor.Command("true"), executor.Command("true"))
				if err != nil && !errors.Is(err, executor.ErrClosed) {
					t.Error(err)
				}
				accepted <- futures
				<-ctx.Done()
			})
		}
		futures := <-accepted
		shut(t, ex)
		callers.Wait()
		for len(accepted) > 0 {
			futures = append(futures, <-accepted...)
		}
		seen := map[int]bool{}
		for r, err := range executor.AsCompleted(patient(t), futures) {
			if err != nil || seen[r.Number] || (r.Err != nil && !errors.Is(r.Err, executor.ErrCancelled)) {
				t.Errorf("got %+v and error %v", r, err)
			}
			seen[r.Number] = true
		}
		if len(seen) != len(futures) {
			t.Errorf("%d futures gave %d results", len(futures), len(seen))
		}
	}},

	// The record.

	{"the same RunDir again skips successes, and replays their output", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		cfg.RunDir = t.TempDir()
		good, mended := room.sh("echo ran >>log; echo good"), room.sh("test -e mended && echo $JOBFAN_ATTEMPT")
		ex := open(t, cfg)
		_ = wantFailure(t, wait(t, submit(t.Context(), t, ex, good, mended)...)[1].Err, executor.CauseExit)
		if _, err := executor.New(t.Context(), cfg); err == nil {
			t.Error("a second executor opened a run that is being led")
		}
		shut(t, ex)

		room.touch("mended")
		results := run(t, cfg, room.sh("echo new"), mended, good)
		for i, want := range []struct {
			stdout           string
			number, attempts int
			skipped          bool
		}{{"new\n", 3, 1, false}, {"2\n", 2, 2, false}, {"good\n", 1, 1, true}} {
			r := results[i]
			if wantSuccess(t, r, want.stdout); r.Index != i || r.Number != want.number || r.Attempts != want.attempts || r.Skipped != want.skipped {
				t.Errorf("got %+v, want %+v", r, want)
			}
		}
		if log := room.read("log"); log != "ran\n" {
			t.Errorf("the task that had succeeded left %q", log)
		}
	}},
}
