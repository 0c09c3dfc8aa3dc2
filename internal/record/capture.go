package record

import (
	"io"
	"slices"
	"sync"
	"time"
)

// tailSize is how much of the end of stderr explains a failure.
const tailSize = 2048

// A Capture takes the output of one attempt into a segment.
type Capture struct {
	segment  *Segment
	announce func(Printed)

	mu             sync.Mutex
	stdout, stderr stream
	tail           []byte
	began          time.Time
	timer          *time.Timer // runs while there is output that followers do not know of
	finished       bool
}

// Capture starts to take an attempt's output. While the attempt goes on,
// announce is told now and then what it has printed so far.
func (s *Segment) Capture(announce func(Printed)) *Capture {
	return &Capture{segment: s, announce: announce, began: time.Now()}
}

// Writers returns the attempt's stdout and stderr.
func (c *Capture) Writers() (stdout, stderr io.Writer) {
	return captureWriter{c, &c.stdout}, captureWriter{c, &c.stderr}
}

type captureWriter struct {
	c  *Capture
	to *stream
}

func (w captureWriter) Write(p []byte) (int, error) {
	c := w.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.segment.write(w.to, p); err != nil {
		return 0, err
	}
	if w.to == &c.stderr {
		c.tail = append(c.tail, p[max(0, len(p)-tailSize):]...)
		c.tail = slices.Delete(c.tail, 0, max(0, len(c.tail)-tailSize))
	}
	if c.timer == nil {
		// Prompt at first, then sparing, so that days of chatter do not swell the journal.
		c.timer = time.AfterFunc(min(50*time.Millisecond+time.Since(c.began)/50, 2*time.Second), c.tick)
	}
	return len(p), nil
}

func (c *Capture) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer = nil; !c.finished {
		c.announce(c.printed())
	}
}

func (c *Capture) printed() Printed {
	if c.stdout.size+c.stderr.size == 0 {
		return Printed{}
	}
	return Printed{c.segment.name, slices.Clone(c.stdout.extents), slices.Clone(c.stderr.extents)}
}

// Finish returns where the output lies, and the end of stderr.
func (c *Capture) Finish() (p Printed, stderrTail string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished = true; c.timer != nil {
		c.timer.Stop()
	}
	return c.printed(), string(c.tail)
}
