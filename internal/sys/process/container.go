package process

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A task in a container begins with a process of Apptainer's, which passes on every signal
// that it gets. Its eldest child is the task's command, and any others serve the image's files.

// contained returns the process of the command, and those of Apptainer if there are any.
func (p *Process) contained() (first int, helpers []int) {
	// The name comes first, as reading the arguments of a process that is stuck would block.
	if !isStarter(p.pid) || !strings.Contains(commandLine(p.pid), " runtime parent") {
		return p.pid, nil
	}
	children := slices.DeleteFunc(slices.Clone(census()[p.pid]), func(pid int) bool { return Look(pid).Parent != p.pid })
	slices.SortFunc(children, func(a, b int) int { return cmp.Or(cmp.Compare(Look(a).Start, Look(b).Start), a-b) })
	if len(children) == 0 || isStarter(children[0]) { // the command has not begun
		return p.pid, nil
	}
	return children[0], append(children[1:], p.pid)
}

func isStarter(pid int) bool {
	name, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/comm")
	return strings.HasPrefix(string(name), "starter")
}

// terminate sends TERM to all of the task, but not to Apptainer: the command would
// get it twice, and could lose its image while it cleans up.
func (p *Process) terminate() {
	_, helpers := p.contained()
	if helpers != nil {
		signalSessions(syscall.SIGSTOP, p.pid) // or a child that is forked meanwhile would be missed
		signalAll(idsOf(slices.DeleteFunc(slices.Clone(census()[p.pid]), func(pid int) bool { return slices.Contains(helpers, pid) })), syscall.SIGTERM)
	}
	for _, group := range groupsOf(p.pid) {
		if helpers == nil {
			signalGroup(group, syscall.SIGTERM)
		}
		signalGroup(group, syscall.SIGCONT) // a suspended process acts on TERM only once it runs
	}
}
