package process

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A task's end wakes its waiter three times: once for each pipe, and once for its exit. For the
// shortest tasks that is much of their cost. So after a streak of quiet tasks, which were brief and
// printed nothing, the next is expected to be like them, and its pipes are not watched at first.
// If it does print, that waits in the pipes for a moment.
const (
	brief       = 5 * time.Millisecond
	quietStreak = 8
)

// quietTasks counts the quiet tasks since the last that was not.
var quietTasks atomic.Int64

// sleepThroughIfQuiet waits a moment for the exit alone, if the task is expected to be quiet.
// Call ended once it is known whether it was.
func (p *Process) sleepThroughIfQuiet() (ended func()) {
	began := time.Now()
	if quietTasks.Load() >= quietStreak {
		if pidfd := openPidfd(p.pid); pidfd >= 0 {
			// However this ends, the pipes and the exit are looked at next.
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, int(brief.Milliseconds()))
			closeFDs(pidfd)
		}
	}
	return func() {
		if p.output.silent() && time.Since(began) < brief {
			quietTasks.Add(1)
		} else {
			quietTasks.Store(0)
		}
	}
}
