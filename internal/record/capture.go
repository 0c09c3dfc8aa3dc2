package record

import (
	"io"
	"slices"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// A Capture takes the output of one attempt into a segment.
type Capture struct {
	segment  *Segment
	announce func(Printed)

	mu             sync.Mutex
	stdout, stderr stream
	echoed         stream
	tail           process.Tail
	began          time.Time
	timer          *time.Timer // runs while there is output that followers do not know of
	finished       bool
}

// Capture starts to take an attempt's output. While the attempt goes on,
// announce, unless it is nil, is told now and then what it has printed so far.
func (s *Segment) Capture(announce func(Printed)) *Capture {
	return &Capture{segment: s, announce: announce, began: time.Now()}
}

// Writers returns the attempt's stdout and stderr.
func (c *Capture) Writers() (stdout, stderr io.Writer) {
	return captureWriter{c, &c.stdout}, captureWriter{c, &c.stderr}
}

// Echoed returns a writer for the start of stderr, if that is also shown
// elsewhere as it comes. [Printed.SplitEchoed] finds it again.
func (c *Capture) Echoed() io.Writer { return captureWriter{c, &c.echoed} }

// endOfEcho follows the echoed extents of a stderr. It holds no byte, so other readers need not know it.
var endOfEcho = Extent{0, 0}

// SplitEchoed separates what was shown as it came from the rest.
func (p Printed) SplitEchoed() (echoed, rest Printed) {
	n := slices.Index(p.Stderr, endOfEcho) + 1
	return Printed{Segment: p.Segment, Stderr: p.Stderr[:n]}, Printed{p.Segment, p.Stdout, p.Stderr[n:]}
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
		_, _ = c.tail.Write(p)
	}
	if c.timer == nil && c.announce != nil {
		// Days of chatter must not swell the journal.
		c.timer = time.AfterFunc(clock.Pause(c.began, 2*time.Second), c.tick)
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
	if c.stdout.size+c.stderr.size+c.echoed.size == 0 {
		return Printed{}
	}
	stderr := slices.Clone(c.echoed.extents)
	if len(stderr) > 0 {
		stderr = append(stderr, endOfEcho)
	}
	return Printed{c.segment.name, slices.Clone(c.stdout.extents), append(stderr, c.stderr.extents...)}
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

// Keep moves a large Value from an End into the segment. With printed, text and
// a newline become the attempt's stdout.
func (s *Segment) Keep(end *End, text []byte, printed bool) (err error) {
	const largest = 1024
	var stdout, value stream
	if printed {
		err = s.write(&stdout, append(text[:len(text):len(text)], '\n'))
	}
	if err == nil && len(end.Value) > largest {
		err = s.write(&value, end.Value)
		end.Value = nil
	}
	if end.Stdout, end.ValueAt = stdout.extents, value.extents; stdout.size+value.size > 0 {
		end.Segment = s.name
	}
	return err
}
