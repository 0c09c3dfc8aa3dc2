package machine

import (
	"os"
	"strings"
	"sync"
	"syscall"
)

// Kills counts the processes of our cgroup that the kernel killed for lack of
// memory. It is safe for concurrent use, and its zero value counts none.
type Kills struct {
	file  *os.File // keeps fd open
	fd    int
	ofJob bool
}

// MemoryKills returns the counter of our cgroup, and whether there is one. It
// keeps one file open for the life of the process.
var MemoryKills = sync.OnceValues(func() (Kills, bool) { return thisHost().memoryKills() })

func (h host) memoryKills() (Kills, bool) {
	// In v2 a cgroup without the controller is accounted to an ancestor.
	for _, dir := range h.cgroups("memory") {
		for _, name := range []string{"/memory.events", "/memory.oom_control"} {
			file, err := os.Open(h.root + dir + name)
			if err != nil {
				continue
			}
			k := Kills{file, int(file.Fd()), isOfJob(dir)}
			if _, ok := k.read(); ok {
				return k, true
			}
			file.Close()
		}
	}
	return Kills{}, false
}

// isOfJob reports whether Slurm made a cgroup for a job. It does not always
// name it by the job's number.
func isOfJob(dir string) bool {
	names := strings.Split(dir, "/")
	for i, name := range names {
		if number, ok := strings.CutPrefix(name, "job_"); ok && positive(number) > 0 {
			return true
		}
		if i >= 2 && strings.HasSuffix(names[i-2], "slurmstepd.scope") && strings.HasPrefix(name, "step_") {
			return true
		}
	}
	return false
}

// Count returns the number of kills so far, at the cost of one system call.
func (k Kills) Count() int64 {
	count, _ := k.read()
	return count
}

// OfJob reports whether the cgroup belongs to a Slurm job, so that every kill
// is that job's.
func (k Kills) OfJob() bool { return k.ofJob }

func (k Kills) read() (count int64, ok bool) {
	if k.file == nil {
		return 0, false
	}
	var buf [256]byte
	n, err := syscall.Pread(k.fd, buf[:], 0) // ReadAt would read again, to fill buf
	if err != nil {
		return 0, false
	}
	table := string(buf[:n])
	return Figure(table, "oom_kill "), strings.Contains(table, "\noom_kill ")
}
