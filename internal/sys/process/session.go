package process

import (
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/sys/clock"
	"golang.org/x/sys/unix"
)

// No system call signals a session, so its members are found by a census of
// the machine. That reaches descendants that made a process group of their
// own, as coreutils' timeout does.
var lastCensus struct {
	sync.Mutex
	began   time.Time
	members map[int][]int
}

// census returns the pids of each session. Callers that waited for one census
// share the next, so that stopping many tasks scans the processes only a few times.
func census() map[int][]int {
	asked := time.Now()
	lastCensus.Lock()
	defer lastCensus.Unlock()
	if !lastCensus.began.After(asked) {
		lastCensus.began, lastCensus.members = time.Now(), map[int][]int{}
		for _, pid := range allPIDs() {
			if session, err := unix.Getsid(pid); err == nil {
				lastCensus.members[session] = append(lastCensus.members[session], pid)
			}
		}
	}
	return lastCensus.members
}

// groupsOf returns each process group of the sessions once.
func groupsOf(sessions ...int) []int {
	groups := slices.Clone(sessions)
	members := census()
	for _, session := range sessions {
		for _, pid := range members[session] {
			group, err := unix.Getpgid(pid)
			// Ask again for the session, in case the pid has been reused.
			if now, _ := unix.Getsid(pid); err == nil && now == session {
				groups = append(groups, group)
			}
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func signalSessions(sig syscall.Signal, sessions ...int) {
	for _, group := range groupsOf(sessions...) {
		signalGroup(group, sig)
	}
}

// signalGroup ignores failure: the group has ended, or is another user's.
func signalGroup(group int, sig syscall.Signal) {
	if group > 1 { // 0 is our own group, and 1 is every process
		_ = syscall.Kill(-group, sig)
	}
}

// awaitSession waits until only zombies are left in a session, or until the
// deadline. Unless sig is 0, it sends it before each look.
func awaitSession(session int, sig syscall.Signal, deadline *clock.Timer) {
	lives := func(pid int) bool { return Look(pid).Alive }
	for pause := time.Millisecond; ; pause = min(2*pause, tick) {
		if sig != 0 {
			signalSessions(sig, session)
		}
		if !slices.ContainsFunc(census()[session], lives) || deadline.Left() == 0 {
			return
		}
		time.Sleep(min(pause, deadline.Left()))
	}
}
