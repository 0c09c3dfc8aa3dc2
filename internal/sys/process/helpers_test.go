package process

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The test binary also plays a program that runs tasks.
var roles = map[string]func(args []string) error{
	"parent":  playParent,
	"crowded": playCrowded,
}

func TestMain(m *testing.M) {
	if play := roles[os.Getenv("PROCESS_TEST_ROLE")]; play != nil {
		if err := play(os.Args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	os.Exit(m.Run())
}

func inRole(t *testing.T, role string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Env = Environ(os.Environ(), "PROCESS_TEST_ROLE="+role)
	return cmd
}

func shell(script string) Command {
	return Command{Args: []string{"bash", "-c", script}, Env: os.Environ(), Grace: time.Minute}
}

func run(ctx context.Context, c Command) (Exit, error) {
	p, err := Start(c)
	if err != nil {
		return Exit{}, err
	}
	return p.Wait(ctx)
}

// stdoutOf runs a task that must start, and returns its stdout.
func stdoutOf(t *testing.T, c Command) (string, Exit) {
	t.Helper()
	var out strings.Builder
	c.Stdout = &out
	exit, err := run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), exit
}

// A task runs beside the test, which reads its output by the line.
type task struct {
	*Process
	lines
	cancel context.CancelFunc
	done   chan struct{}
	exit   Exit
	err    error
}

func launch(t *testing.T, c Command) *task {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	c.Stdout = w
	p, err := Start(c)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	k := &task{Process: p, lines: linesOf(t, r), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(k.done)
		defer w.Close()
		k.exit, k.err = p.Wait(ctx)
	}()
	t.Cleanup(func() {
		<-k.done
		r.Close()
	})
	return k
}

func (k *task) wait() Exit {
	k.t.Helper()
	eventually(k.t, "Wait returns", func() bool {
		select {
		case <-k.done:
			return true
		default:
			return false
		}
	})
	if k.err != nil {
		k.t.Fatal(k.err)
	}
	return k.exit
}

type lines struct {
	t *testing.T
	r *bufio.Reader
}

func linesOf(t *testing.T, r io.Reader) lines { return lines{t, bufio.NewReader(r)} }

func (l lines) line() string {
	l.t.Helper()
	line, err := l.r.ReadString('\n')
	if err != nil {
		l.t.Fatalf("read %q: %v", line, err)
	}
	return strings.TrimSuffix(line, "\n")
}

// descendant reads a pid, and kills that process if it outlives the test.
func (l lines) descendant() ID {
	l.t.Helper()
	pid, err := strconv.Atoi(l.line())
	if err != nil {
		l.t.Fatal(err)
	}
	id := idOf(pid)
	l.t.Cleanup(func() { _ = id.Signal(syscall.SIGKILL) })
	return id
}

func idOf(pid int) ID {
	id := Self()
	id.PID = pid
	id.Start = Look(pid).Start
	return id
}

// regrouped is shell text that leaves a sleep in a process group of its own,
// as coreutils' timeout does, and prints its pid.
const regrouped = "set -m; sleep 300 & set +m; echo $!; "

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func awaitDeath(t *testing.T, ids ...ID) {
	t.Helper()
	for _, id := range ids {
		eventually(t, fmt.Sprintf("process %d ends", id.PID), func() bool { return !id.Alive() })
	}
}

func writeFile(t *testing.T, dir, name, text string, mode os.FileMode) string {
	t.Helper()
	file := filepath.Join(dir, name)
	if err := os.WriteFile(file, []byte(text), mode); err != nil {
		t.Fatal(err)
	}
	return file
}

func holdGuard(t testing.TB) (release func()) {
	t.Helper()
	release, err := Guard()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return release
}

func hasChildren() bool {
	_, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
	return err == nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }
