// Package pending keeps the timers that one process has started and another is
// to stop. Call [Start], and later [Stop].
//
// A timer belongs to the parent of the process that started it, which is a
// script's shell. Only that shell and its descendants in the same task can stop
// it, so scripts and tasks that run side by side may use the same names.
//
// Each timer is an empty file whose name says all there is to know. Whoever
// removes the file has stopped the timer, so no lock is needed.
package pending

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/internal/sys/process"
)

// ErrNotStarted says that there is no such timer for this process to stop.
var ErrNotStarted = errors.New("the timer is not running")

// An owner is a process. Its start time tells it from a later one with the same pid.
type owner struct {
	pid   int
	start uint64
}

// lookUp returns a process and its parent's pid. Start and parent are 0 if it cannot be seen.
func lookUp(pid int) (o owner, parent int) {
	seen := process.Look(pid)
	return owner{pid, seen.Start}, seen.Parent
}

// A timer is the name of a file.
type timer struct {
	owner
	// space is a digest of the boot and pid namespace, and key one of the task and the name.
	space, key string
	clock      time.Duration
}

const fileFormat = "%s %d %d %s %d"

func (t timer) file() string {
	return fmt.Sprintf(fileFormat, t.space, t.pid, t.start, t.key, int64(t.clock))
}

// Start starts a timer, and clears away those whose owners have exited.
func Start(name string) error {
	dir, timers, err := list()
	if err != nil {
		return err
	}
	for _, t := range timers {
		if now, _ := lookUp(t.pid); now != t.owner {
			_ = os.Remove(filepath.Join(dir, t.file())) // another Start may have been first
		}
	}
	t := timer{space: space(), key: keyOf(name)}
	t.owner, _ = lookUp(os.Getppid())
	if t.clock, err = clock(); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, t.file()), nil, 0o600)
}

// Stop ends the latest timer of that name of the nearest owner that has one,
// and returns the time since its start.
func Stop(name string) (time.Duration, error) {
	now, err := clock()
	if err != nil {
		return 0, err
	}
	dir, timers, err := list()
	if err != nil {
		return 0, err
	}
	key := keyOf(name)
	timers = slices.DeleteFunc(timers, func(t timer) bool { return t.key != key || t.clock > now })
	slices.SortFunc(timers, func(a, b timer) int { return cmp.Compare(b.clock, a.clock) })
	// This process may itself be the owner, for a shell execs its last command.
	for pid := os.Getpid(); pid > 0; {
		o, parent := lookUp(pid)
		for _, t := range timers {
			if t.owner != o {
				continue
			}
			if err := os.Remove(filepath.Join(dir, t.file())); !errors.Is(err, fs.ErrNotExist) {
				return now - t.clock, err
			}
		}
		pid = parent
	}
	return 0, ErrNotStarted
}

// clock reads the monotonic clock that all processes share. Go's own starts anew in each.
func clock() (time.Duration, error) {
	var now unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Duration(now.Nano()), err
}

func space() string { return digest(process.Self().Boot) }

func keyOf(name string) string {
	return digest(os.Getenv("JOBFAN_RUN"), os.Getenv("JOBFAN_TASK"), os.Getenv("JOBFAN_ATTEMPT"), name)
}

func digest(words ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(words, "\x00"))))
}

// list returns this user's directory of timers, and those in it whose pids mean something here.
func list() (dir string, timers []timer, err error) {
	if dir, err = directory(); err != nil {
		return "", nil, err
	}
	files, err := os.ReadDir(dir)
	here := space()
	for _, f := range files {
		var t timer
		if _, err := fmt.Sscanf(f.Name(), fileFormat, &t.space, &t.pid, &t.start, &t.key, &t.clock); err == nil && t.space == here {
			timers = append(timers, t)
		}
	}
	return dir, timers, err
}

func directory() (string, error) {
	base := "/tmp" // rather than TMPDIR, which a script may set between start and stop
	if unix.Access(base, unix.W_OK) != nil {
		base = os.TempDir()
	}
	dir := fmt.Sprintf("%s/jobfan-timers-%d", base, os.Geteuid())
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("cannot keep timers: %w; set TMPDIR to a directory that you can write to", err)
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(stat.Uid) != os.Geteuid() {
		return "", fmt.Errorf("cannot keep timers in %s, which is not a directory of yours: have it removed", dir)
	}
	return dir, nil
}
