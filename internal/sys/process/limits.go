package process

import "golang.org/x/sys/unix"

const (
	// A task's descriptors are two pipes, a pidfd, and a file that its caller
	// writes the output to. While it starts it has three more.
	descriptorsPerTask = 4
	maxStarting        = 8
	// A task is a process, and a thread of ours that waits for it.
	threadsPerTask = 2
	// maxWaiting stays clear of the 10,000 threads at which Go gives up.
	maxWaiting = 9000
	spare      = 40
)

// MaxRunning returns how many tasks the limits on descriptors and threads
// allow at once, leaving some to spare. It is at least 1.
func MaxRunning() int {
	return max(1, min(
		maxWaiting,
		(softLimit(unix.RLIMIT_NOFILE)-spare)/descriptorsPerTask,
		(softLimit(unix.RLIMIT_NPROC)-spare)/threadsPerTask,
	))
}

func softLimit(resource int) int {
	const unlimited = 1 << 30
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return unlimited
	}
	return int(min(limit.Cur, unlimited))
}
