package local_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/steer"
	"github.com/jobfan/jobfan/internal/record"
)

var nothing = executor.Define("nothing", func(_ context.Context, n int) (int, error) { return n, nil })

// A program is one start of a Go program, in the test's own working directory.
type program struct {
	*testing.T
	ex executor.Executor
}

func inNewDir(t *testing.T) {
	t.Chdir(t.TempDir())
	current := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, current) })
}

func startProgram(t *testing.T, cfg executor.Config) program {
	t.Helper()
	ex, err := executor.New(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	p := program{t, ex}
	t.Cleanup(p.close)
	return p
}

var recorded = executor.Config{RunDir: "run", Jobs: 2}

func (p program) close() {
	if err := p.ex.Close(); err != nil {
		p.Error(err)
	}
}

func (p program) submit(tasks ...executor.Task) []*executor.Future {
	p.Helper()
	futures, err := p.ex.Submit(p.Context(), tasks...)
	if err != nil {
		p.Fatal(err)
	}
	return futures
}

// want checks a letter for each result: ran, skipped, failed or cancelled.
func (p program) want(letters string, futures ...*executor.Future) (results []executor.Result) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.Context(), 2*time.Minute)
	defer cancel()
	got, notes := "", ""
	for _, f := range futures {
		r, err := f.Wait(ctx)
		switch {
		case ctx.Err() != nil:
			p.Fatalf("the task after %q has no result", got)
		case errors.Is(err, executor.ErrCancelled):
			got += "c"
		case err != nil:
			got += "f"
		case r.Skipped:
			got += "s"
		default:
			got += "r"
		}
		results, notes = append(results, r), notes+fmt.Sprintf("\ntask %d: %s: %v", r.Number, r.Why, err)
	}
	if got != letters {
		p.Fatalf("got %s, want %s%s", got, letters, notes)
	}
	return results
}

func (p program) steering() *steer.Run {
	run, err := steer.Of(p.ex)
	if err != nil {
		p.Fatal(err)
	}
	return run
}

func (p program) retry(numbers ...int) []*executor.Future {
	p.Helper()
	change, err := p.steering().Retry(p.Context(), numbers...)
	if err != nil {
		p.Fatal(err)
	}
	return change.Futures
}

func step(script, reads, writes string, after ...*executor.Future) executor.Task {
	return executor.Task{
		Args:  []string{"sh", "-c", `await() { until [ -e "$1" ]; do sleep 0.02; done; }; ` + script},
		Reads: strings.Fields(reads), Writes: strings.Fields(writes), After: after,
	}
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("%s holds %q with the error %v, want %q", path, got, err, want)
	}
}

func wantCounts(t *testing.T, want record.Counts) {
	t.Helper()
	run, err := record.Open("run")
	if err != nil {
		t.Fatal(err)
	}
	if status, err := run.Status(); err != nil || status.Counts() != want || !status.Complete() {
		t.Fatalf("the record counts %+v with the error %v, want %+v", status.Counts(), err, want)
	}
}

func TestProgramRerunsExactlyWhatFollowsAChange(t *testing.T) {
	inNewDir(t)
	start := func(first, letters, want string) []executor.Result {
		t.Helper()
		p := startProgram(t, recorded)
		futures := p.submit(step(first, "in", "a"), step("cat a a > out/b", "a", "out/b"), step("cat out/b", "out/b", ""), step("echo > other", "", "other"))
		results := p.want(letters, append(futures, p.submit(step("echo 1", "", "", futures[0]), step("echo 2", "", "", futures[1]))...)...)
		var printed strings.Builder
		if _, err := results[2].Stdout.WriteTo(&printed); err != nil || printed.String() != want {
			t.Fatalf("the third step printed %q with the error %v, want %q", printed.String(), err, want)
		}
		p.close()
		wantCounts(t, record.Counts{Succeeded: 6})
		return results
	}
	const copyIt, shout = "cat in > a", "tr a-z A-Z < in > a"
	put(t, "in", "x")
	start(copyIt, "rrrrrr", "xx")
	for i, r := range start(copyIt, "ssssss", "xx") {
		if r.Number != i+1 {
			t.Errorf("task %d has got the number %d", i+1, r.Number)
		}
	}
	if why := start(shout, "rrrsrr", "XX")[1].Why; why != "a has changed" {
		t.Errorf("the second step ran because %q", why)
	}
	start(copyIt, "rrrsrr", "xx")
	start("cp in a", "rsssrs", "xx")
	start("cp in a", "ssssss", "xx")
	put(t, "in", "x")
	start("cp in a", "ssssss", "xx")
	put(t, "in", "yz")
	start("cp in a", "rrrsrr", "yzyz")
	if err := os.Remove("out/b"); err != nil {
		t.Fatal(err)
	}
	start("cp in a", "srsssr", "yzyz")
	put(t, "a", "hand")
	start("cp in a", "srrssr", "handhand")
	start("cp in a", "ssssss", "handhand")
}

func TestAfterFollowsAPlainTaskOfAnotherExecutor(t *testing.T) {
	inNewDir(t)
	start := func(first int, letters string) {
		t.Helper()
		one, other := startProgram(t, recorded), startProgram(t, executor.Config{RunDir: "other"})
		futures := one.submit(nothing.Task(first))
		second := nothing.Task(0)
		second.After = futures
		other.want(letters, append(futures, other.submit(second, second)...)...)
		one.close()
		other.close()
	}
	start(1, "rrr")
	start(1, "sss")
	start(2, "rrr")
	start(1, "srr")
	start(1, "sss")
}

func TestPlainTaskIsNotTakenForOneThatReads(t *testing.T) {
	inNewDir(t)
	put(t, "in", "x")
	for _, letters := range []string{"rr", "ss"} {
		p := startProgram(t, recorded)
		if results := p.want(letters, p.submit(step("true", "in", ""), step("true", "", ""))...); results[0].Number != 1 || results[1].Number != 2 {
			t.Errorf("the numbers are %d and %d", results[0].Number, results[1].Number)
		}
		p.close()
	}
}

func TestUsersOfOnePathTakeTurns(t *testing.T) {
	for name, cfg := range map[string]executor.Config{"recorded": {RunDir: "run", Jobs: 4}, "unrecorded": {Jobs: 4}} {
		t.Run(name, func(t *testing.T) {
			inNewDir(t)
			for range 2 {
				p := startProgram(t, cfg)
				futures := p.submit(
					step("printf 1 > d/f", "", "d/f"), step("await go; cat d/f > first", "d/", "first"),
					step("false", "", "./d/f"), step("printf 22 > d/f", "", "d/f"), step("printf 3 >> d/f", "d/f", "d/f"))
				futures[2].Cancel() // those after it must still wait for the reader
				p.want("c", futures[2])
				put(t, "go", "")
				p.want("rrcrr", futures...)
				wantFile(t, "first", "1")
				wantFile(t, "d/f", "223")
				if p.close(); errors.Join(os.Remove("go"), os.Remove("first")) != nil {
					t.Fatal("cannot clear up")
				}
			}
		})
	}
}

func TestSequentialKeepsTheOrderOfTasksThatAreReady(t *testing.T) {
	inNewDir(t)
	p := startProgram(t, executor.Config{Strategy: "sequential", RunDir: "run"})
	p.want("rrr", p.submit(step("printf 1 >> log; touch a", "", "a"), step("printf 2 >> log", "", ""), step("printf 3 >> log; touch b", "", "b"))...)
	wantFile(t, "log", "123")
}

func TestSubmitTakesNoTaskIfOneIsInvalid(t *testing.T) {
	inNewDir(t)
	p := startProgram(t, recorded)
	for want, task := range map[string]executor.Task{
		"nil future": step("true", "", "", nil), "empty": {Args: []string{"true"}, Writes: []string{""}},
		"working directory": step("true", "", ".."), "never be up to date": step("true", "d", "d/f"),
	} {
		if _, err := p.ex.Submit(t.Context(), step("touch a", "", "a"), task); !errors.Is(err, executor.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an invalid task that names %s", err, want)
		}
	}
	if r := p.want("f", p.submit(step("true", "a", ""))...)[0]; r.Number != 1 {
		t.Errorf("the first task has the number %d", r.Number)
	}
}

func TestFailureComesBeforeTheCancellationsThatItCauses(t *testing.T) {
	for _, cfg := range []executor.Config{{}, {FailFast: true}, {MaxFailures: 1}} {
		inNewDir(t)
		p := startProgram(t, cfg)
		futures := p.submit(step("exit 3", "", "a"), step("true", "a", "b"))
		futures = append(futures, p.submit(step("true", "", "", futures[0]), step("true", "b", ""))...)
		results := p.want("fccc", futures...)
		if failure, ok := errors.AsType[*executor.TaskError](executor.WaitAndEnsureSuccess(t.Context(), futures)); !ok || failure.ExitCode != 3 {
			t.Errorf("with %+v the first error is not the failure", cfg)
		}
		if text := results[3].Err.Error(); !cfg.FailFast && cfg.MaxFailures == 0 && !strings.HasPrefix(text, "cancelled: it depends on task 1, which did not succeed") {
			t.Errorf("the last error is %q", text)
		}
		p.close()
	}
}

func TestFailFastEndsATaskThatWaits(t *testing.T) {
	inNewDir(t)
	p := startProgram(t, executor.Config{FailFast: true})
	never, _ := executor.NewFuture()
	p.want("cf", p.submit(step("true", "", "", never), step("false", "", ""))...)
}

func TestRetriedTasksWaitAgain(t *testing.T) {
	inNewDir(t)
	start := func(p program) []*executor.Future {
		futures := p.submit(step("test -e mended", "", ""))
		return append(futures, p.submit(step("printf x > a", "", "a", futures[0]), step("cp a b", "a", "b"))...)
	}
	p := startProgram(t, recorded)
	p.want("fcc", start(p)...)
	p.want("c", p.retry(3)...)
	p.want("fcc", p.retry(1, 2, 3)...)
	put(t, "mended", "")
	p.want("r", p.retry(1)...)
	p.want("rr", p.retry(2, 3)...)
	wantFile(t, "b", "x")
	p.close()
	wantCounts(t, record.Counts{Succeeded: 3})
	p = startProgram(t, recorded)
	p.want("sss", start(p)...)
}

func TestFailedTaskCanBeSubmittedAgain(t *testing.T) {
	inNewDir(t)
	put(t, "log", "")
	p := startProgram(t, recorded)
	tasks := []executor.Task{step("printf x > a; test -e mended", "", "a"), step("cat a >> log", "a log", "log")}
	p.want("fc", p.submit(tasks...)...)
	put(t, "mended", "")
	p.want("rr", p.submit(tasks...)...)
	wantFile(t, "log", "x")
}

func TestDroppedTaskStaysDroppedUntilItIsRetried(t *testing.T) {
	inNewDir(t)
	tasks := []executor.Task{step("test -e mended && touch a", "", "a"), step("cp a b", "a", "b")}
	p := startProgram(t, recorded)
	p.want("fc", p.submit(tasks...)...)
	if _, err := p.steering().Drop(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	p.close()
	put(t, "mended", "")
	p = startProgram(t, recorded)
	p.want("cc", p.submit(tasks...)...)
	p.want("rr", p.retry(1, 2)...)
}

func TestCheckpointIsOnlyForTheSameInput(t *testing.T) {
	inNewDir(t)
	start := func(input, letters, want string) {
		t.Helper()
		put(t, "in", input)
		p := startProgram(t, executor.Config{RunDir: "run", CheckpointSignal: syscall.SIGUSR1})
		p.want(letters, p.submit(step("cp in a", "in", "a"),
			step(`s=$JOBFAN_CHECKPOINT_DIR/saved; cat a >> "$s"; cp "$s" b; test -e mended`, "a", "b"))...)
		p.close()
		wantFile(t, "b", want)
	}
	start("x", "rf", "x")
	start("x", "sf", "xx")
	put(t, "mended", "")
	start("yz", "rr", "yz")
	start("yz", "ss", "yz")
	wantCounts(t, record.Counts{Succeeded: 2})
}

func TestSubmitLeavesALargeFileToBeHashedLater(t *testing.T) {
	inNewDir(t)
	put(t, "large", "")
	if err := os.Truncate("large", 64<<20); err != nil {
		t.Fatal(err)
	}
	numbers := map[int]bool{}
	for i, letters := range []string{"rr", "sr"} {
		if err := os.Chtimes("large", time.Time{}, time.Unix(int64(1000+i), 5)); err != nil {
			t.Fatal(err)
		}
		p := startProgram(t, recorded)
		numbers[p.want(letters, p.submit(step("touch a", "large", "a"), step(fmt.Sprint("echo > b ", i), "", "b"))...)[0].Number] = true
		p.close()
	}
	// Only a task that Submit has judged keeps the number of its success.
	if len(numbers) != 2 {
		t.Error("Submit has hashed the file itself")
	}
}

func TestStreamOfWaitingTasksIsBounded(t *testing.T) {
	inNewDir(t)
	const most, tasks = 10_000, 12_000
	p := startProgram(t, executor.Config{})
	gate, open := executor.NewFuture()
	var opened atomic.Bool
	before, results := runtime.NumGoroutine(), 0
	for r, err := range p.ex.Stream(t.Context(), func(yield func(executor.Task, error) bool) {
		for i := range tasks {
			switch {
			case i == most:
				if now := runtime.NumGoroutine(); now > before+50 {
					t.Errorf("waiting tasks take %d goroutines", now-before)
				}
				go func() { opened.Store(true); open(executor.Result{}) }()
			case i > most && !opened.Load():
				t.Errorf("task %d was pulled while all others waited", i)
			}
			task := nothing.Task(i)
			if task.After, task.Reads = []*executor.Future{gate}, []string{"."}; !yield(task, nil) {
				return
			}
		}
	}) {
		if results++; err != nil || r.Err != nil {
			t.Fatal(err, r.Err)
		}
	}
	if results != tasks {
		t.Errorf("got %d results", results)
	}
}

var touchAll = executor.Define("touch all", func(_ context.Context, paths []string) (int, error) {
	for _, path := range paths {
		if err := os.WriteFile(path, fmt.Append(nil, rand.Int()), 0o600); err != nil {
			return 0, err
		}
	}
	return 0, nil
})

func TestEveryTaskGetsOneResultWhateverIsCancelled(t *testing.T) {
	inNewDir(t)
	for round := range 12 {
		p := startProgram(t, executor.Config{Jobs: 3, RunDir: []string{"", "run"}[round%2]})
		var callers sync.WaitGroup
		for caller := range 4 {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(uint64(round/4), uint64(caller)))
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var futures []*executor.Future
				for i := range 40 {
					path := func() string { return filepath.Join("d", fmt.Sprint(random.IntN(30))) }
					writes := []string{path()}
					task := touchAll.Task(writes)
					if task.Writes = writes; random.IntN(3) == 0 {
						task.Reads = []string{path()}
					}
					if i > 0 && random.IntN(3) == 0 {
						task.After = []*executor.Future{futures[random.IntN(i)]}
					}
					more, err := p.ex.Submit(ctx, task)
					if errors.Is(err, executor.ErrClosed) {
						break
					} else if err != nil {
						t.Error(err)
						return
					}
					futures = append(futures, more...)
					switch victim := futures[random.IntN(i+1)]; random.IntN(80) {
					case 0:
						cancel()
					case 1, 2, 3, 4:
						victim.Cancel()
					case 5, 6, 7, 8:
						if r, err := victim.Wait(t.Context()); err != nil {
							_, _ = p.steering().Retry(t.Context(), r.Number) // a run with no record refuses
						}
					}
				}
				if caller == 0 && round%3 == 0 {
					p.close()
				}
				patient, stop := context.WithTimeout(t.Context(), 2*time.Minute)
				defer stop()
				for _, err := range executor.AsCompleted(patient, futures) {
					if err != nil {
						t.Error("a task has no result")
					}
				}
			})
		}
		callers.Wait()
		p.close()
	}
}
