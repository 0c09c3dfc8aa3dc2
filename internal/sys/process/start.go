// Package process starts, signals and reaps tasks. Call [Start], then
// [Process.Wait].
//
// A task is a session of its own, without a terminal, and Wait ends what the
// task leaves behind. While a [Guard] is held, tasks also end when this
// process dies. A task's pid is signalled only before it is reaped, so it
// cannot have passed to a stranger.
package process

import (
	"errors"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/sys/clock"
)

// A Command describes a task.
type Command struct {
	Args           []string      // Args[0] is looked up on the PATH of Env, unless it has a slash
	Env            []string      // complete, with no duplicate keys; see [Environ]
	Dir            string        // "" is our own directory
	Stdin          *os.File      // nil is /dev/null
	Stdout, Stderr io.Writer     // nil discards; only Wait and Flush call them
	Files          []*os.File    // descriptors 3 and up
	Grace          time.Duration // from TERM to KILL
	Exited         func()        // if set, Wait calls it as the first process exits, before it waits for the rest
	Measure        Scope         // what counts in its [Usage]
}

// A Process is a task that has started. Wait must be called on it, once.
type Process struct {
	pid    int // also the id of its process group and of its session
	row    int // in the table of running tasks
	grace  time.Duration
	output output
	exited func()
	meter  *Meter

	mu     sync.Mutex
	over   bool         // the pid is about to be reaped, and must not be signalled
	killer *clock.Timer // fires when the grace ends; nil until the task is stopped
}

// Start starts a task. Its error names the cause and the cure, and wraps the
// errno where there is one.
func Start(c Command) (*Process, error) {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return nil, errors.New("the command is empty: name a program to run")
	}
	program := programOf(c)
	for pause := time.Millisecond; ; pause *= 2 {
		path, cached, err := program.resolve()
		if err != nil {
			return nil, err
		}
		p, err := start(path, c)
		if err == nil {
			return p, nil
		}
		program.forget()
		switch {
		case errors.Is(err, syscall.ETXTBSY) && pause < time.Second:
			// A program that was just written stays open in each child that
			// was forked meanwhile, until that child execs.
			time.Sleep(pause)
		case !cached:
			return nil, explain(c, path, err)
		}
	}
}

// Check returns what Start would say of a program that is missing or may not be run.
func Check(c Command) error {
	path, _, err := programOf(c).resolve()
	if file := within(c.Dir, path); err == nil && (!isRegular(file) || !isExecutable(file)) {
		return explain(c, path, syscall.ENOENT)
	}
	return err
}

// starting bounds the starts in progress, as each needs extra descriptors.
var starting = make(chan struct{}, maxStarting)

func start(path string, c Command) (*Process, error) {
	starting <- struct{}{}
	defer func() { <-starting }()

	null, err := devNull()
	if err != nil {
		return nil, err
	}
	stdout, err := pipe()
	if err != nil {
		return nil, err
	}
	defer closeFDs(stdout[1])
	stderr, err := pipe()
	if err != nil {
		closeFDs(stdout[0])
		return nil, err
	}
	defer closeFDs(stderr[1])

	attr := &syscall.ProcAttr{
		Dir:   c.Dir,
		Env:   c.Env,
		Files: []uintptr{null, uintptr(stdout[1]), uintptr(stderr[1])},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	}
	if c.Stdin != nil {
		attr.Files[0] = c.Stdin.Fd()
	}
	for _, f := range c.Files {
		attr.Files = append(attr.Files, f.Fd())
	}
	defer runtime.KeepAlive(c.Files)

	p := &Process{grace: c.Grace, exited: c.Exited, output: output{{fd: stdout[0], to: c.Stdout}, {fd: stderr[0], to: c.Stderr}}}
	var guarded bool
	p.row, guarded = running.reserve(stderr[0])
	switch {
	case !provideThreads(running.count()):
		err = syscall.EAGAIN
	case guarded:
		p.pid, err = syscall.ForkExec(path, c.Args, attr)
	default:
		p.pid, err = forkExecTied(path, c.Args, attr)
	}
	if err != nil {
		running.remove(p.row)
		p.output.close()
		return nil, err
	}
	running.fill(p.row, p.pid)
	p.meter = newMeter(p.pid, c.Measure)
	return p, nil
}

var null struct {
	sync.Mutex
	file *os.File
}

// devNull returns a descriptor that stays open. A failure is not remembered,
// since it may be a passing lack of descriptors.
func devNull() (fd uintptr, err error) {
	null.Lock()
	defer null.Unlock()
	if null.file == nil {
		null.file, err = os.OpenFile(os.DevNull, os.O_RDWR, 0)
	}
	return null.file.Fd(), err
}

// closeFDs closes descriptors that hold no unsaved data, skipping negative ones.
func closeFDs(fds ...int) {
	for _, fd := range fds {
		if fd >= 0 {
			_ = syscall.Close(fd)
		}
	}
}

// uninterrupted repeats a system call while signals interrupt it.
func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, syscall.EINTR) {
			return n, err
		}
	}
}
