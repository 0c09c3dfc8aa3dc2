package process

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestGuardFindsOtherGroups(t *testing.T) {
	bystander := launch(t, shell("exec sleep 300"))
	parent, out := startParent(t, "before", `timeout 300 sh -c 'echo $$; exec sleep 300'; true`)
	left := out.descendant()
	signalGroup(parent.Process.Pid, syscall.SIGKILL)
	awaitDeath(t, left)
	if hasExited(bystander.pid) {
		t.Error("the guard killed another parent's task")
	}
}

// A death between the fork and its return cannot be timed from outside, so
// this test puts the table in that state and cuts the lifeline.
func TestGuardFindsATaskThatIsStarting(t *testing.T) {
	k := launch(t, shell(regrouped+"wait"))
	left := k.descendant()
	stderr, err := os.Open("/proc/" + strconv.Itoa(k.pid) + "/fd/2")
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	g, err := startGuard(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer g.dismiss()
	if err := g.notePipe(0, int(stderr.Fd())); err != nil {
		t.Fatal(err)
	}
	closeFDs(g.lifeline)
	g.lifeline = -1
	awaitDeath(t, left)
	if exit := k.wait(); exit.Signal != syscall.SIGKILL && exit.Code != 0 { // the shell may see its child die first
		t.Errorf("got %+v", exit)
	}
}

func TestFirstProcessDiesWithoutAGuard(t *testing.T) {
	parent, out := startParent(t, "never", "echo $$; exec sleep 300")
	task := out.descendant()
	signalGroup(parent.Process.Pid, syscall.SIGKILL)
	awaitDeath(t, task)
}

func TestTaskOutlivesTheThreadThatStartedIt(t *testing.T) {
	var p *Process
	var err error
	thread := make(chan int)
	var start func()
	start = func() {
		runtime.LockOSThread() // returning now ends the thread
		if syscall.Gettid() == os.Getpid() {
			go start() // except the main one
			return
		}
		p, err = Start(Command{Args: []string{"sleep", "0.3"}})
		thread <- syscall.Gettid()
	}
	go start()
	dir := "/proc/self/task/" + strconv.Itoa(<-thread)
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, "the thread ends", func() bool { _, err := os.Stat(dir); return err != nil })
	if exit, err := p.Wait(t.Context()); err != nil || exit.Code != 0 {
		t.Errorf("got %+v, %v", exit, err)
	}
}

func TestExitIsSeenWhileThePipesAreHeld(t *testing.T) {
	original := openPidfd
	defer func() { openPidfd = original }()
	for name, open := range map[string]func(int) int{"pidfd": original, "old kernel": func(int) int { return -1 }} {
		t.Run(name, func(t *testing.T) {
			openPidfd = open
			c := shell("sleep 300 & sleep 0.2; exit 5")
			c.Grace = 0
			if exit := launch(t, c).wait(); exit.Code != 5 {
				t.Errorf("got %+v", exit)
			}
		})
	}
}

func TestEscapedWriterDoesNotHoldUpWait(t *testing.T) {
	c := shell(`setsid sh -c 'echo $$; touch gone; exec yes >&2' & until [ -e gone ]; do sleep 0.01; done`)
	c.Dir, c.Grace = t.TempDir(), 10*time.Millisecond
	k := launch(t, c)
	escaped := k.descendant()
	if exit := k.wait(); exit.Code != 0 {
		t.Errorf("got %+v", exit)
	}
	awaitDeath(t, escaped) // of SIGPIPE
}

func TestProgramThatStaysOpenForWriting(t *testing.T) {
	file := writeFile(t, t.TempDir(), "busy", "#!/bin/sh\n", 0o755)
	writer, err := os.OpenFile(file, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if _, err := run(t.Context(), Command{Args: []string{file}}); err == nil || !strings.Contains(err.Error(), "open for writing") {
		t.Errorf("got %v", err)
	}
}
