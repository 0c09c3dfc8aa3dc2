package process

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// playParent runs the script args[1], with a guard that is taken "before" or
// "after" the start, or "never".
func playParent(args []string) (err error) {
	if args[0] == "before" {
		_, err = Guard()
	}
	c := shell(args[1])
	c.Stdout = os.Stdout
	p, startErr := Start(c)
	if args[0] == "after" {
		_, err = Guard()
	}
	if err := errors.Join(err, startErr); err != nil {
		return err
	}
	_, err = p.Wait(context.Background())
	return err
}

// startParent starts playParent in a process group of its own.
func startParent(t *testing.T, guard, script string) (*exec.Cmd, lines) {
	t.Helper()
	cmd := inRole(t, "parent", os.Args[0], guard, script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd, linesOf(t, out)
}

func TestGuardKillsTasksOfAKilledParent(t *testing.T) {
	for _, when := range []string{"before", "after"} {
		t.Run(when, func(t *testing.T) {
			parent, out := startParent(t, when, "trap '' TERM HUP; echo $$; (sleep 300 & echo $!); sleep 300")
			task, grandchild := out.descendant(), out.descendant()
			signalGroup(parent.Process.Pid, syscall.SIGKILL)
			awaitDeath(t, task, grandchild)
			if rest, err := io.ReadAll(out.r); len(rest) > 0 || err != nil {
				t.Errorf("the parent's output went on with %q, %v", rest, err)
			}
		})
	}
}

func TestGuardIsCounted(t *testing.T) {
	first, second := holdGuard(t), holdGuard(t)
	guard := idOf(running.guard.pid)
	k := launch(t, shell("sleep 300"))
	first()
	first()
	if !guard.Alive() {
		t.Error("the guard ended while it was held")
	}
	second()
	if guard.Alive() {
		t.Error("the guard outlived its last release")
	}
	k.cancel()
	if exit := k.wait(); exit.Signal != syscall.SIGTERM {
		t.Errorf("the release harmed a task: %+v", exit)
	}
}

func TestAwaitGuardOutlastsTheTasksOfAKilledParent(t *testing.T) {
	parent, out := startParent(t, "before", "echo $$; exec sleep 300")
	task, dead := out.descendant(), idOf(parent.Process.Pid)
	var guard ID
	for _, pid := range allPIDs() {
		if Look(pid).Parent == dead.PID && pid != task.PID {
			guard = idOf(pid)
		}
	}
	// The guard is slow, as on a loaded machine.
	if err := errors.Join(guard.Signal(syscall.SIGSTOP), dead.Signal(syscall.SIGKILL)); err != nil {
		t.Fatal(err)
	}
	awaitDeath(t, dead)
	time.AfterFunc(100*time.Millisecond, func() { _ = guard.Signal(syscall.SIGCONT) })
	dead.AwaitGuard(t.Context())
	if bytes.Contains(shellArguments(guard.PID), []byte(dead.guardName())) {
		t.Error("the guard is still at work")
	}
	awaitDeath(t, guard, task)
}
