package machine

import (
	"math"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// userProcessLimit returns RLIMIT_NPROC, or 0 if there is none. It does not
// bind root, but it does bind a user who is root only inside a namespace.
func userProcessLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) != nil || limit.Cur > math.MaxInt32 {
		return 0
	}
	if os.Getuid() == 0 {
		ids := strings.Fields(host{}.read("/proc/self/uid_map"))
		if len(ids) < 2 || slices.Equal(ids[:2], []string{"0", "0"}) {
			return 0
		}
	}
	return max(1, int(limit.Cur))
}

// userThreads counts the threads of our user that we can see. If the whole
// machine has no more than few, it returns that number instead.
func (h host) userThreads(few int) (threads int) {
	if load := strings.Fields(h.read("/proc/loadavg")); len(load) > 3 {
		_, text, _ := strings.Cut(load[3], "/") // RUNNING/ALL
		if all := int(positive(text)); all > 0 && all <= few {
			return all
		}
	}
	proc, err := os.Open(h.root + "/proc")
	if err != nil {
		return 0
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	uid := uint32(os.Getuid())
	for _, name := range names {
		var stat unix.Stat_t
		if positive(name) > 0 && unix.Stat(proc.Name()+"/"+name+"/task", &stat) == nil && stat.Uid == uid {
			threads += max(1, int(stat.Nlink)-2) // a directory has two links, and one for each below it
		}
	}
	return threads
}
