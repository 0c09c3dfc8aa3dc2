package process

import (
	"math"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/internal/sys/machine"
)

const (
	// A task's descriptors are two pipes, a pidfd, and a file that its caller
	// writes the output to. While it starts it has three more.
	descriptorsPerTask = 4
	spareDescriptors   = 40
	maxStarting        = 8
	// A task counts for a thread of ours that waits for it, and three processes:
	// a shell and a short pipeline. Its own forks must not fail because of us.
	processesPerTask = 4
	// maxWaiting stays clear of the 10,000 threads at which Go gives up.
	maxWaiting = 9000
	// ampleProcesses is more than the most tasks count for.
	ampleProcesses = (maxWaiting + 1000) * processesPerTask
)

// MaxRunning returns how many tasks the limits on descriptors and processes
// allow at once, beside what was in use at the first call. It is at least 1.
func MaxRunning() int {
	tasks, _ := tightestLimit()
	return tasks
}

// MaxFed is MaxRunning for tasks whose stdin is fed from a file, which takes two more descriptors.
func MaxFed() int { return max(1, min(MaxRunning(), fitInDescriptors(descriptorsPerTask+2))) }

// fitInDescriptors returns how many tasks the limit on open files allows, if each takes so many.
func fitInDescriptors(each int) int {
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) != nil {
		return maxWaiting
	}
	return (int(min(files.Cur, math.MaxInt32)) - spareDescriptors) / each
}

// Bottleneck names the limit behind [MaxRunning]. It is "" if the user cannot raise it.
func Bottleneck() string {
	_, limit := tightestLimit()
	return limit
}

var tightestLimit = sync.OnceValues(func() (tasks int, limit string) {
	tasks = maxWaiting
	if fit := fitInDescriptors(descriptorsPerTask); fit < tasks {
		tasks, limit = fit, "the limit on open files (ulimit -n)"
	}
	free, name := machine.FreeProcesses(ampleProcesses)
	if fit := (free - missingThreads(0)) / processesPerTask; name != "" && fit < tasks {
		tasks, limit = fit, name
	}
	return max(1, tasks), limit
})
