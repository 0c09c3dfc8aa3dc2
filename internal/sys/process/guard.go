package process

import (
	_ "embed"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
)

//go:embed guard.sh
var guardScript string

// A guard is a shell that sleeps until we die, and then kills the tasks in a
// table that we keep up to date. It costs a task no process and no wake-up.
type guard struct {
	pid      int
	lifeline int // the pipe whose closing wakes the shell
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
		if running.guard, err = startGuard(running.sessions); err != nil {
			return nil, fmt.Errorf("cannot start /bin/sh to guard against orphaned tasks: %w", err)
		}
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

func startGuard(sessions []int) (_ *guard, err error) {
	null, err := devNull()
	if err != nil {
		return nil, err
	}
	g := &guard{lifeline: -1}
	if g.table, err = namelessFile(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			g.close()
		}
	}()
	for row, session := range sessions {
		if err := g.noteSession(row, session); err != nil {
			return nil, err
		}
	}
	lifeline, err := pipe()
	if err != nil {
		return nil, err
	}
	defer closeFDs(lifeline[0])
	g.lifeline = lifeline[1]

	// The script travels in a variable to keep it out of ps. The command line
	// does not name us either, so that killing us by name spares the guard.
	g.pid, err = syscall.ForkExec("/bin/sh", []string{"sh", "-c", `eval "$GUARD"`}, &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{"GUARD=" + guardScript, "PATH=" + defaultPath + ":" + os.Getenv("PATH")},
		Files: []uintptr{uintptr(lifeline[0]), null, null, g.table.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return nil, err
	}
	return g, nil
}

// dismiss ends the guard and spares the tasks.
func (g *guard) dismiss() {
	// Neither call can fail on a child that has not been reaped.
	_ = syscall.Kill(g.pid, syscall.SIGKILL)
	_, _ = uninterrupted(func() (int, error) { return syscall.Wait4(g.pid, nil, 0, nil) })
	g.close()
}

func (g *guard) close() {
	closeFDs(g.lifeline)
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
