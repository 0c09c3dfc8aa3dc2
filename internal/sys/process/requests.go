package process

import "time"

// This file measures a process that outlives its requests. One goroutine at a time may call these methods.

const (
	// glanceGap lets quick requests share a reading, which takes longer than they do.
	glanceGap = 10 * time.Millisecond
	// longestWait is for a sample that is under way, which is soon over unless the worker is large or stuck.
	longestWait = time.Second
)

// Ready says that the worker has loaded. Its peak so far counts for every request, as each needs a worker.
func (m *Meter) Ready() {
	if m == nil {
		return
	}
	m.setMark(time.Now(), longestWait)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.floor, m.idle = m.usage.PeakMemory, true
}

// Begin says that a request begins now.
func (m *Meter) Begin(now time.Time) {
	if m == nil {
		return
	}
	// In an unbroken flow of quick requests, the mark may be older.
	if age := now.Sub(m.tried); age > steadyGap || age > glanceGap && now.Sub(m.ended) > glanceGap/2 {
		m.setMark(now, glanceGap/4)
		sampler.hurry(m, now.Add(steadyGap))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.idle = false
}

// End returns the usage of the request, which has taken so long. The CPU time of a quick one is not known.
func (m *Meter) End(began time.Time, elapsed time.Duration) (u Usage) {
	if m == nil {
		return u
	}
	now := began.Add(elapsed)
	m.ended = now
	if mark, marked := m.mark, m.marked; elapsed > glanceGap {
		if m.setMark(now, min(elapsed, longestWait)); !marked.IsZero() && !m.marked.IsZero() {
			// Quick requests may have come between the mark and this one.
			u.CPU = time.Duration(float64(m.mark-mark) * elapsed.Seconds() / now.Sub(marked).Seconds())
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	u.PeakMemory, u.Partial = m.usage.PeakMemory, m.usage.Partial
	m.usage.PeakMemory, m.idle = max(m.floor, m.now), true
	return u
}

// setMark takes a reading. If the sampler is in the way for longer than patience, there is no mark.
func (m *Meter) setMark(now time.Time, patience time.Duration) {
	for m.marked, m.tried = now, now; !m.glance(); time.Sleep(200 * time.Microsecond) {
		if time.Since(now) > patience {
			m.marked = time.Time{}
			return
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mark = m.usage.CPU
}
