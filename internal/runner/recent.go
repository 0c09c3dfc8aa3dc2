package runner

import "time"

// A recent is a reading that costs too much to be made for each short task. Its zero value has none.
type recent struct {
	value int64
	read  time.Time
}

// get returns a reading that is younger than maxAge.
func (r *recent) get(now time.Time, maxAge time.Duration, read func() int64) int64 {
	if now.Sub(r.read) >= maxAge {
		r.value, r.read = read(), now
	}
	return r.value
}
