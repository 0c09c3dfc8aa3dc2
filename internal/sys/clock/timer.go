package clock

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A Timer counts only the time in which this process runs, and not that in which
// it is stopped, frozen or suspended with its job.
//
// No signal announces a frozen cgroup. So a Timer counts down in steps, and takes
// a step that ends far too late for a suspension. Each suspension costs it at most
// two steps, which is a tenth of its time and never more than two seconds.
type Timer struct {
	step time.Duration
	fire func()

	mu    sync.Mutex
	left  time.Duration // as of since
	since time.Time
	next  *time.Timer // nil once the Timer has fired or been stopped
}

// AfterFunc calls f on a goroutine of its own once this process has run for d.
func AfterFunc(d time.Duration, f func()) *Timer {
	t := &Timer{step: min(max(d/20, 25*time.Millisecond), time.Second), fire: f, left: d, since: time.Now()}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.next = time.AfterFunc(min(d, t.step), t.advance)
	return t
}

func (t *Timer) advance() {
	if t.countStep() {
		t.fire()
	}
}

// countStep reports whether the time is up, and otherwise begins the next step.
func (t *Timer) countStep() (up bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.next == nil {
		return false
	}
	now := time.Now()
	if t.left, t.since = t.leftAt(now), now; t.left > 0 {
		t.next.Reset(min(t.left, t.step))
		return false
	}
	t.next = nil
	return true
}

func (t *Timer) leftAt(now time.Time) time.Duration {
	return max(0, t.left-min(now.Sub(t.since), 2*t.step))
}

// Left returns the time that is still to run, unless the Timer was stopped.
func (t *Timer) Left() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.leftAt(time.Now())
}

// Stop keeps the Timer from firing, if it has not yet. It may be called again.
func (t *Timer) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.next != nil {
		t.next.Stop()
		t.next = nil
	}
}

// WithTimeout is [context.WithTimeoutCause] by a [Timer], so a suspension moves its deadline.
func WithTimeout(parent context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	if cause == nil {
		cause = context.DeadlineExceeded
	}
	inner, cancel := context.WithCancelCause(parent)
	c := &timeout{Context: inner, cause: cause}
	c.ended, c.release = context.WithCancel(inner)
	c.timer = AfterFunc(d, func() { cancel(cause) })
	return c, func() {
		c.timer.Stop()
		cancel(nil)
		c.release()
	}
}

// A timeout is a cancelled context that says its deadline has passed.
type timeout struct {
	context.Context
	cause error
	timer *Timer
	// ended follows Context. If Done were that of Context itself, the contexts that
	// are derived from this one would take their error from there.
	ended   context.Context
	release context.CancelFunc
}

func (c *timeout) Done() <-chan struct{} { return c.ended.Done() }

// AfterFunc spares each derived context a goroutine.
func (c *timeout) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(c.ended, f) }

func (c *timeout) Err() error {
	err := c.ended.Err()
	if err != nil && errors.Is(context.Cause(c.Context), c.cause) {
		return context.DeadlineExceeded
	}
	return err
}

func (c *timeout) Deadline() (time.Time, bool) {
	own := time.Now().Add(c.timer.Left())
	if inherited, ok := c.Context.Deadline(); ok && inherited.Before(own) {
		return inherited, true
	}
	return own, true
}
