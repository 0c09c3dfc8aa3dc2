package machine

import (
	"strings"
	"time"
)

// load counts the threads that can run at this moment. The load average would show a new one only after a minute.
func (h host) load() (threads float64, lag time.Duration) {
	if fields := strings.Fields(h.read("/proc/loadavg")); len(fields) > 3 {
		runnable, _, _ := strings.Cut(fields[3], "/")
		threads = float64(max(0, positive(runnable)-1))
	}
	return threads, 250 * time.Millisecond
}

func (h host) available() int64 {
	if kB := Figure(h.read("/proc/meminfo"), "MemAvailable:"); kB > 0 {
		return kB << 10
	}
	return h.memory
}
