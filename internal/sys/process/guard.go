package process

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

//go:embed guard.sh
var guardScript string

// A guard is a shell that sleeps until we die, and then kills the tasks in a
// table that we keep up to date. It costs a task no process and no wake-up.
// If the shell is killed, another takes over the same table.
type guard struct {
	pid      int      // 0 while there is no shell
	lifeline int      // the pipe whose closing wakes the shell
	pulse    *os.File // a pipe that ends when the shell does; waiting on it takes no thread
	table    *os.File
}

// Guard makes tasks and their descendants die when this process does, even by
// SIGKILL, until release is called. Only a descendant that has left its
// task's session escapes; on macOS, one that has left its process group.
// Calls are counted. Without a guard, Linux kills just each task's first
// process.
func Guard() (release func(), err error) {
	running.mu.Lock()
	defer running.mu.Unlock()
	if running.holders == 0 {
		if running.guard, err = startGuard(running.sessions); errors.Is(err, syscall.EAGAIN) {
			return nil, tooManyProcesses("/bin/sh")
		} else if err != nil {
			return nil, fmt.Errorf("cannot start /bin/sh to guard against orphaned tasks: %w", err)
		}
		go running.keep(running.guard, running.guard.pulse)
	}
	running.holders++
	return sync.OnceFunc(running.releaseGuard), nil
}

func (t *table) releaseGuard() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holders--; t.holders == 0 {
		t.guard.dismiss()
		t.guard = nil
	}
}

// keep replaces g's shell whenever it dies, until g is released.
func (t *table) keep(g *guard, pulse *os.File) {
	// The pause grows only while shells fail to start, or die young.
	const longest = time.Second
	for pause, held := time.Duration(0), true; held; pause = min(2*pause+time.Millisecond, longest) {
		if began := time.Now(); pulse != nil {
			_, _ = io.Copy(io.Discard, pulse)
			if time.Since(began) > longest {
				pause = 0
			}
		}
		time.Sleep(pause)
		t.mu.Lock()
		if held = t.guard == g; held {
			g.endShell()
			_ = g.startShell() // it is tried again, and meanwhile tasks start as they do with no guard
			pulse = g.pulse
		}
		t.mu.Unlock()
	}
}

func startGuard(sessions []int) (_ *guard, err error) {
	g := &guard{lifeline: -1}
	if g.table, err = namelessFile(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			g.dismiss()
		}
	}()
	for row, session := range sessions {
		if err := g.noteSession(row, session); err != nil {
			return nil, err
		}
	}
	if err := g.startShell(); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *guard) startShell() error {
	null, err := devNull()
	if err != nil {
		return err
	}
	lifeline, err := pipe()
	if err != nil {
		return err
	}
	defer closeFDs(lifeline[0])
	g.lifeline = lifeline[1]
	pulse, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdout.Close()
	g.pulse = pulse

	// The script travels in a variable to keep it out of ps. The command line
	// does not name us either, so that killing us by name spares the guard.
	g.pid, err = syscall.ForkExec("/bin/sh", []string{"sh", "-c", `eval "$GUARD"`, Self().guardName()}, &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{"GUARD=" + guardScript, "PATH=" + defaultPath + ":" + os.Getenv("PATH")},
		Files: []uintptr{uintptr(lifeline[0]), stdout.Fd(), null, g.table.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	return err
}

// endShell ends the shell, if there is one, and spares the tasks.
func (g *guard) endShell() {
	if g.pid != 0 {
		// Neither call can fail on a child that has not been reaped.
		_ = syscall.Kill(g.pid, syscall.SIGKILL)
		_, _ = uninterrupted(func() (int, error) { return syscall.Wait4(g.pid, nil, 0, nil) })
	}
	closeFDs(g.lifeline)
	if g.pulse != nil {
		g.pulse.Close()
	}
	g.pid, g.lifeline, g.pulse = 0, -1, nil
}

// dismiss ends the guard and spares the tasks.
func (g *guard) dismiss() {
	g.endShell()
	g.table.Close()
}

// notePipe covers the time between a task's fork and our learning its pid:
// the guard can find the task by the pipe that is its stderr.
func (g *guard) notePipe(row, fd int) error {
	var stat syscall.Stat_t
	if err := syscall.Fstat(fd, &stat); err != nil {
		return err
	}
	return g.write(row, 'p', stat.Ino)
}

// noteSession records a row's session, or with 0 that it has none.
func (g *guard) noteSession(row, session int) error {
	if session == 0 {
		return g.write(row, '-', 0)
	}
	return g.write(row, 's', uint64(session))
}

// write replaces one line of the table. Lines have a width that divides a
// page, so that our death cannot leave one half written.
func (g *guard) write(row int, kind byte, id uint64) error {
	const blank = "                               \n"
	line := []byte(blank)
	strconv.AppendUint(append(line[:0], kind, ' '), id, 10)
	_, err := g.table.WriteAt(line, int64(row*len(blank)))
	return err
}

// namelessFile returns an empty file that vanishes when it is closed.
func namelessFile() (*os.File, error) {
	if f := memoryFile(); f != nil {
		return f, nil
	}
	f, err := os.CreateTemp("", "jobfan-guard-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(f.Name()) // if it stays, it does no harm
	return f, nil
}
