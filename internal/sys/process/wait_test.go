package process

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func TestExit(t *testing.T) {
	for script, want := range map[string]Exit{
		"exit 0":                           {},
		"exit 7":                           {Code: 7},
		"kill -USR1 $$":                    {Code: -1, Signal: syscall.SIGUSR1},
		"exec >&- 2>&-; sleep 0.1; exit 3": {Code: 3},
	} {
		_, got := stdoutOf(t, shell(script))
		got.CPU, got.MaxRSS = 0, 0
		if got != want {
			t.Errorf("%s: got %+v, want %+v", script, got, want)
		}
	}
}

func TestUsage(t *testing.T) {
	if _, exit := stdoutOf(t, Command{Args: []string{"true"}}); exit.MaxRSS != 0 {
		t.Errorf("true is said to use %d bytes, which are ours", exit.MaxRSS)
	}
	const size = 512 << 20
	_, exit := stdoutOf(t, shell("dd if=/dev/zero of=/dev/null count=1 bs="+strconv.Itoa(size)+"; true"))
	if exit.MaxRSS < size*9/10 || exit.MaxRSS > 2*size || exit.CPU <= 0 {
		t.Errorf("got %+v, want some CPU and about %d bytes", exit, size)
	}
}

func TestBothStreamsComeWhole(t *testing.T) {
	var stderr strings.Builder
	c := shell("head -c 3000000 /dev/zero >&2 & head -c 5000000 /dev/zero; wait; echo x >/dev/stdout")
	c.Stderr = &stderr
	if got, _ := stdoutOf(t, c); len(got) != 5000002 || stderr.Len() != 3000000 {
		t.Errorf("got %d and %d bytes", len(got), stderr.Len())
	}
}

func TestDescendantMayFinishWriting(t *testing.T) {
	c := shell("echo hello > >(sleep 0.2; cat >out)")
	c.Dir = t.TempDir()
	stdoutOf(t, c)
	if got, err := os.ReadFile(c.Dir + "/out"); string(got) != "hello\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLeftoversAreKilled(t *testing.T) {
	for name, script := range map[string]string{
		"holding the pipes": "sleep 300 & echo $!",
		"without the pipes": "sleep 300 >/dev/null 2>&1 & echo $!",
		"in another group":  regrouped,
		"writing for ever":  "yes >&2 & echo $!",
	} {
		t.Run(name, func(t *testing.T) {
			c := shell(script)
			c.Grace = 50 * time.Millisecond
			k := launch(t, c)
			left := k.descendant()
			if exit := k.wait(); exit.Code != 0 || exit.Stopped {
				t.Errorf("got %+v, want a plain success", exit)
			}
			awaitDeath(t, left)
		})
	}
}

func TestSlowWriterLosesNothing(t *testing.T) {
	c := shell("sleep 300 & echo; until [ -e go ]; do sleep 0.01; done; head -c 15000 /dev/zero")
	c.Dir, c.Grace = t.TempDir(), 0
	var p *Process
	total := 0
	c.Stdout = writerFunc(func(b []byte) (int, error) {
		writeFile(t, c.Dir, "go", "", 0o644)
		eventually(t, "the task exits", func() bool { return hasExited(p.pid) })
		total += len(b)
		return len(b), nil
	})
	p, err := Start(c)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := p.Wait(t.Context()); err != nil || total != 15001 {
		t.Errorf("got %d bytes and %v", total, err)
	}
}

func TestFailingWriterKillsTheTask(t *testing.T) {
	c := shell(regrouped + "wait")
	var left ID
	c.Stdout = writerFunc(func(b []byte) (int, error) {
		left = linesOf(t, strings.NewReader(string(b))).descendant()
		return 0, syscall.ENOSPC
	})
	exit, err := run(t.Context(), c)
	if !errors.Is(err, syscall.ENOSPC) || exit.Signal != syscall.SIGKILL || left.Alive() {
		t.Errorf("got %+v and %v; the descendant lives: %v", exit, err, left.Alive())
	}
}

func TestStop(t *testing.T) {
	const short, long = 50 * time.Millisecond, time.Hour
	for name, test := range map[string]struct {
		script string // prints the pid of a process that must end
		grace  time.Duration
		code   int
		signal syscall.Signal
	}{
		"a grandchild":           {"(sleep 300 & echo $!); sleep 300", long, -1, syscall.SIGTERM},
		"another group":          {regrouped + "wait", long, -1, syscall.SIGTERM},
		"TERM is caught":         {"trap 'exit 0' TERM; echo $$; while :; do sleep 0.01; done", long, 0, 0},
		"TERM is ignored":        {"trap '' TERM; " + regrouped + "wait", short, -1, syscall.SIGKILL},
		"a child ignores TERM":   {`sh -c 'trap "" TERM; echo $$; exec sleep 300 >&- 2>&-' & wait`, time.Second, -1, syscall.SIGTERM},
		"the pipes were closed":  {"echo $$; exec sleep 300 >&- 2>&-", long, -1, syscall.SIGTERM},
		"there is to be no wait": {"trap '' TERM; echo $$; sleep 300", 0, -1, syscall.SIGKILL},
	} {
		t.Run(name, func(t *testing.T) {
			c := shell(test.script)
			c.Grace = test.grace
			k := launch(t, c)
			left := k.descendant()
			k.cancel()
			if exit := k.wait(); !exit.Stopped || exit.Code != test.code || exit.Signal != test.signal {
				t.Errorf("got %+v", exit)
			}
			if left.Alive() {
				t.Error("a process outlived Wait")
			}
		})
	}
}

func TestChildOfAShellGetsTheGrace(t *testing.T) {
	c := shell(`sh -c 'trap "sleep 0.2; touch saved; exit" TERM; echo; exec >/dev/null 2>&1; while :; do sleep 0.01; done'; true`)
	c.Dir = t.TempDir()
	k := launch(t, c)
	k.line()
	k.cancel()
	k.wait()
	if _, err := os.Stat(c.Dir + "/saved"); err != nil {
		t.Error(err)
	}
}

func TestStopWhileAWriterBlocks(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := shell("echo $$; exec sleep 300")
	c.Stdout = writerFunc(func(b []byte) (int, error) {
		cancel()
		awaitDeath(t, linesOf(t, strings.NewReader(string(b))).descendant())
		return len(b), nil
	})
	if exit, err := run(ctx, c); err != nil || !exit.Stopped {
		t.Errorf("got %+v, %v", exit, err)
	}
}

func TestExitBeforeTheContextEndsIsNoStop(t *testing.T) {
	var out strings.Builder
	c := shell("(sleep 0.1; echo late) &")
	c.Stdout = &out
	p, err := Start(c)
	if err != nil {
		t.Fatal(err)
	}
	awaitExit(p.pid)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if exit, err := p.Wait(ctx); err != nil || exit.Stopped || out.String() != "late\n" {
		t.Errorf("got %+v, %q, %v", exit, out.String(), err)
	}
}

func TestSignalReachesOnlyTheFirstProcess(t *testing.T) {
	k := launch(t, shell(`sleep 300 & trap 'kill -KILL $!; wait $!; exit $?' USR1; echo; while :; do (:); done`))
	k.line()
	if err := k.Signal(syscall.SIGUSR1); err != nil {
		t.Fatal(err)
	}
	if exit := k.wait(); exit.Code != 128+int(syscall.SIGKILL) || exit.Stopped {
		t.Errorf("got %+v, want the status of a child that only the trap killed", exit)
	}
	if err := k.Signal(syscall.SIGUSR1); !errors.Is(err, os.ErrProcessDone) {
		t.Errorf("after Wait: %v", err)
	}
}

func TestSuspend(t *testing.T) {
	awaitSuspended := func(want bool, ids ...ID) {
		t.Helper()
		for _, id := range ids {
			eventually(t, "the state changes", func() bool {
				return strings.HasPrefix(stateOf(t, id.PID), "T") == want
			})
		}
	}
	k := launch(t, shell(regrouped+"exec sleep 300"))
	first, other := idOf(k.pid), k.descendant()
	t.Cleanup(Continue)

	Suspend()
	late := launch(t, Command{Args: []string{"sleep", "300"}})
	awaitSuspended(true, first, other, idOf(late.pid))
	Continue()
	awaitSuspended(false, first, other, idOf(late.pid))

	Suspend()
	awaitSuspended(true, first, other)
	k.cancel()
	if exit := k.wait(); exit.Signal != syscall.SIGTERM {
		t.Errorf("a suspended task ended with %+v, want TERM", exit)
	}
}

func TestSuspendWaitsForATaskThatIsStarting(t *testing.T) {
	task := exec.CommandContext(t.Context(), "sleep", "300")
	task.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := task.Start(); err != nil {
		t.Fatal(err)
	}
	row, _ := running.reserve(syscall.Stderr)
	t.Cleanup(func() {
		running.remove(row)
		Continue()
		_ = task.Wait() // the end of the test has killed it
	})

	var known atomic.Bool
	knownAtReturn := make(chan bool)
	go func() {
		Suspend()
		knownAtReturn <- known.Load()
	}()
	eventually(t, "Suspend has begun", func() bool {
		running.mu.Lock()
		defer running.mu.Unlock()
		return running.suspended
	})
	known.Store(true)
	running.fill(row, task.Process.Pid)
	if !<-knownAtReturn {
		t.Error("Suspend returned while a task was starting")
	}
	eventually(t, "the task stops", func() bool { return strings.HasPrefix(stateOf(t, task.Process.Pid), "T") })
}

// stateOf returns a process's state, in the letters of ps.
func stateOf(t *testing.T, pid int) string {
	if stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat"); err == nil {
		return string(stat[strings.LastIndexByte(string(stat), ')')+2:])
	}
	out, err := exec.CommandContext(t.Context(), "ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}
