package machine

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// userProcessLimit returns RLIMIT_NPROC, or 0 if there is none. It does not bind root.
func userProcessLimit() int {
	var limit unix.Rlimit
	if os.Getuid() == 0 || unix.Getrlimit(unix.RLIMIT_NPROC, &limit) != nil || limit.Cur > math.MaxInt32 {
		return 0
	}
	return max(1, int(limit.Cur))
}

// userThreads counts our user's processes, since threads do not count towards the limit here.
func (host) userThreads(int) int {
	procs, _ := unix.SysctlKinfoProcSlice("kern.proc.ruid", os.Getuid())
	return len(procs)
}
