package machine

import "time"

// Load returns how many threads of the whole machine want a CPU, but for the caller's.
// A new one takes about lag to show in that. It is 0 if the system does not say.
func Load() (threads float64, lag time.Duration) { return thisHost().load() }

// FreeMemory returns the bytes that can be taken without swapping, and within the limits of our cgroups.
func FreeMemory() int64 {
	h := thisHost()
	return h.withinLimits(h.available())
}

// withinLimits returns free, or what the fullest of our cgroups has left. Cached files count as free, as they do for the machine.
func (h host) withinLimits(free int64) int64 {
	for _, dir := range h.cgroups("memory") {
		limit, used, prefix := positive(h.read(dir+"/memory.max")), "/memory.current", ""
		if limit == 0 {
			limit, used, prefix = positive(h.read(dir+"/memory.limit_in_bytes")), "/memory.usage_in_bytes", "total_"
		}
		if limit == 0 || limit >= 1<<62 {
			continue
		}
		stat := h.read(dir + "/memory.stat")
		cache := Figure(stat, prefix+"active_file ") + Figure(stat, prefix+"inactive_file ")
		free = min(free, limit-positive(h.read(dir+used))+cache)
	}
	return max(0, free)
}
