package process

import (
	"sync"
	"syscall"
	"time"
)

// running lists the tasks that have not been reaped.
var running table

// A table gives each task a row, and has the guard keep a copy.
type table struct {
	mu        sync.Mutex
	sessions  []int // by row; 0 where the row is free or its task is starting
	free      []int
	suspended bool
	// asked holds the rows of the tasks that suspend themselves.
	asked   map[int]bool
	guard   *guard // nil unless held
	holders int
}

// reserve gives a row to a task that is about to start with the given pipe
// as its stderr.
func (t *table) reserve(stderr int) (row int, guarded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.free) - 1; last >= 0 {
		row, t.free = t.free[last], t.free[:last]
	} else {
		row, t.sessions = len(t.sessions), append(t.sessions, 0)
	}
	return row, t.guard != nil && t.guard.notePipe(row, stderr) == nil && t.guard.pid != 0
}

// count returns the number of tasks that run or are starting.
func (t *table) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.sessions) - len(t.free)
}

// fill records that a row's task has started.
func (t *table) fill(row, session int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.set(row, session)
	if t.suspended {
		signalGroup(session, syscall.SIGSTOP)
	}
}

func (t *table) remove(row int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.set(row, 0)
	delete(t.asked, row)
	t.free = append(t.free, row)
}

func (t *table) set(row, session int) {
	t.sessions[row] = session
	if t.guard != nil {
		// Only the first write of a row can fail for lack of space, and reserve has reported that.
		_ = t.guard.noteSession(row, session)
	}
}

// Suspend stops every task, and those that start later, until [Continue].
// It sends STOP, because a task without a terminal ignores TSTP.
func Suspend() {
	running.setSuspended(true, syscall.SIGSTOP, syscall.SIGTSTP)
	// A task that is starting is stopped once its id is known, which would be
	// never if the caller now stopped itself. A start can hang on a file system.
	for end := time.Now().Add(startPatience); running.anyStarting() && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}

const startPatience = 5 * time.Second

func (t *table) anyStarting() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	empty := 0
	for _, session := range t.sessions {
		if session == 0 {
			empty++
		}
	}
	return empty > len(t.free)
}

// Continue lets every task go on after [Suspend].
func Continue() { running.setSuspended(false, syscall.SIGCONT, syscall.SIGCONT) }

// SuspendsItself has [Suspend] send the task TSTP. That is for one which catches
// it, and stops processes that are out of our reach.
func (p *Process) SuspendsItself() {
	running.mu.Lock()
	defer running.mu.Unlock()
	if running.asked == nil {
		running.asked = map[int]bool{}
	}
	running.asked[p.row] = true
}

func (t *table) setSuspended(suspended bool, order, request syscall.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.suspended = suspended
	var ordered []int
	for row, session := range t.sessions {
		if t.asked[row] {
			signalGroup(session, request)
		} else if session != 0 {
			ordered = append(ordered, session)
		}
	}
	signalSessions(order, ordered...)
}
