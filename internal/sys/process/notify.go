package process

import (
	"slices"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// A Relay holds the command lines of a process that was sent a signal, and of one
// below it that has a handler for the signal too, and so may be the one that needs it.
type Relay struct{ From, To string }

// Notify sends sig to the task's first process, as Signal does, unless that is only
// a wrapper: it has no handler for sig, and processes below it have. Then the topmost
// of those get it. Their wrappers would die of it, and take them along, or else go on to
// their next command. So they are suspended until those have exited, and only then get sig.
//
// The Relay is zero unless it is in doubt whether the signal has arrived.
func (p *Process) Notify(sig syscall.Signal) (doubt Relay) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.over {
		return doubt
	}
	children := map[int][]int{}
	for _, pid := range census()[p.pid] {
		parent := Look(pid).Parent
		children[parent] = append(children[parent], pid)
	}
	first, _ := p.contained()
	handlers, wrappers := handlersOf(sig, children, first)
	for _, pid := range handlers {
		if below, _ := handlersOf(sig, children, children[pid]...); len(below) > 0 && commandLine(pid) != commandLine(below[0]) { // a fork only inherits its handler
			doubt = Relay{commandLine(pid), commandLine(below[0])}
		}
	}
	if len(wrappers) == 0 {
		_ = syscall.Kill(first, sig) // it may have just ended
		return doubt
	}
	saving, waiting := idsOf(handlers), idsOf(wrappers)
	signalAll(waiting, syscall.SIGSTOP)
	signalAll(saving, sig)
	go func() {
		for slices.ContainsFunc(saving, ID.Alive) {
			time.Sleep(tick)
		}
		signalAll(waiting, sig)
		signalAll(waiting, syscall.SIGCONT)
	}()
	return doubt
}

// impatient matches the wrappers that do pass TERM and INT on, but kill their program three seconds later.
var impatient = lazyregexp.New(`^\S*mamba run `)

// handlersOf returns the topmost processes that have a handler for sig, from roots down, and those above them.
func handlersOf(sig syscall.Signal, children map[int][]int, roots ...int) (handlers, wrappers []int) {
	for _, pid := range roots {
		if handles(pid, sig) && !impatient().MatchString(commandLine(pid)) {
			handlers = append(handlers, pid)
		} else if below, between := handlersOf(sig, children, children[pid]...); len(below) > 0 {
			handlers, wrappers = append(handlers, below...), append(append(wrappers, pid), between...)
		}
	}
	return handlers, wrappers
}

func idsOf(pids []int) (ids []ID) {
	for _, pid := range pids {
		id := Self()
		id.PID, id.Start = pid, Look(pid).Start
		ids = append(ids, id)
	}
	return ids
}

// signalAll ignores failure: the process has ended, or is another user's.
func signalAll(ids []ID, sig syscall.Signal) {
	for _, id := range ids {
		_ = id.Signal(sig)
	}
}
