package machine

// FreeProcesses returns how many more processes and threads this process may
// make, and the name of the limit that says so. Counting takes time, so it
// returns enough, and no name, as soon as it is sure of that many.
func FreeProcesses(enough int) (free int, limit string) {
	return thisHost().freeProcesses(enough, userProcessLimit())
}

// freeProcesses takes RLIMIT_NPROC as perUser, which is 0 if it does not bind us.
func (h host) freeProcesses(enough, perUser int) (free int, limit string) {
	free = enough
	if perUser > 0 {
		if left := perUser - h.userThreads(perUser-enough); left < free {
			free, limit = left, "the limit on processes (ulimit -u)"
		}
	}
	for _, dir := range h.cgroups("pids") {
		if most := positive(h.read(dir + "/pids.max")); most > 0 {
			if left := int(most - positive(h.read(dir+"/pids.current"))); left < free {
				free, limit = left, "the cgroup's limit on processes ("+dir+"/pids.max)"
			}
		}
	}
	return max(free, 0), limit
}
