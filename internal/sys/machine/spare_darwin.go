package machine

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"
)

// load is the average over a minute, as macOS tells no more without cgo.
func (host) load() (threads float64, lag time.Duration) {
	// struct loadavg { uint32_t ldavg[3]; long fscale; }
	if raw, err := unix.SysctlRaw("vm.loadavg"); err == nil && len(raw) >= 24 {
		threads = float64(binary.NativeEndian.Uint32(raw)) / float64(max(1, binary.NativeEndian.Uint64(raw[16:])))
	}
	return threads, time.Minute
}

// available takes the percentage that memory_pressure prints.
func (h host) available() int64 {
	percent, err := unix.SysctlUint32("kern.memorystatus_level")
	if err != nil {
		return h.memory
	}
	return h.memory / 100 * int64(percent)
}
