package engine

import "time"

// Waking the loop over a Stream for each result adds a twentieth to the time of
// short tasks. So while more tasks wait, the loop naps after a result, and takes
// together those that come meanwhile. With none waiting it never does, as the
// next task may depend on this result.
const (
	napTime    = 10 * time.Millisecond
	napResults = resultsLead / 4 // so many end it early
)

// startNap needs c.mu.
func (c *call) startNap() {
	if c.napping || c.waiting.empty() {
		return
	}
	c.napping = true
	time.AfterFunc(napTime, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.napping = false
		c.changed.Broadcast()
	})
}

// wakeReader says that there is a new result. It needs c.mu.
func (c *call) wakeReader() {
	if !c.napping || c.results.len() >= napResults || c.waiting.empty() {
		c.changed.Broadcast()
	}
}
