package process

import "time"

// This file measures a process that outlives its requests. One goroutine at a time may call these methods.

// glanceGap lets quick requests share a reading, which takes longer than they do.
const glanceGap = 10 * time.Millisecond

// Ready says that the worker has loaded. Its peak so far counts for every request, as each needs a worker.
func (m *Meter) Ready() {
	if m == nil {
		return
	}
	m.setMark(time.Now())
	m.mu.Lock()
	defer m.mu.Unlock()
	m.floor, m.idle = m.usage.PeakMemory, true
}

// Begin says that a request begins now.
func (m *Meter) Begin(now time.Time) {
	if m == nil {
		return
	}
	if now.Sub(m.marked) > glanceGap {
		m.setMark(now)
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
	if mark, marked := m.mark, m.marked; elapsed > glanceGap {
		m.setMark(began.Add(elapsed))
		// Quick requests may have come between the mark and this one.
		u.CPU = time.Duration(float64(m.mark-mark) * min(1, elapsed.Seconds()/began.Add(elapsed).Sub(marked).Seconds()))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	u.PeakMemory, u.Partial = m.usage.PeakMemory, m.usage.Partial
	m.usage.PeakMemory, m.idle = max(m.floor, m.now), true
	return u
}

func (m *Meter) setMark(now time.Time) {
	// A sample is soon over unless the worker is large, and then the last one is the best there is.
	for tries := 0; !m.glance() && tries < 20; tries++ {
		time.Sleep(100 * time.Microsecond)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mark, m.marked = m.usage.CPU, now
}
