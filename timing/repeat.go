package timing

import (
	"sync"
	"time"
)

// A Repeater calls a function at intervals. [Every] makes one.
type Repeater struct {
	interval time.Duration
	fn       func()
	// turn is held during a call, which may outlast a Stop and the next Start.
	turn chan struct{}

	mu      sync.Mutex
	quit    chan struct{} // nil while it is stopped
	began   time.Time
	elapsed time.Duration
}

// Every calls fn on another goroutine every d, first after d, until
// [Repeater.Stop]. Calls never overlap: all that fall due during a slow one
// become a single call after it. Every panics unless d is positive.
func Every(d time.Duration, fn func()) *Repeater {
	if d <= 0 {
		panic("timing.Every: the interval must be positive")
	}
	r := &Repeater{interval: d, fn: fn, turn: make(chan struct{}, 1)}
	r.Start()
	return r
}

// Start starts a stopped repeater again, with its time at zero. It does nothing
// to one that is running.
func (r *Repeater) Start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.quit == nil {
		r.quit, r.began = make(chan struct{}), time.Now()
		go r.repeat(time.NewTicker(r.interval), r.quit)
	}
}

// Stop ends the calls, and returns the time since the last start. A further
// call only returns the same. It does not wait for a call that is under way, so
// the function may stop its own repeater.
func (r *Repeater) Stop() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.quit != nil {
		close(r.quit)
		r.quit, r.elapsed = nil, time.Since(r.began)
	}
	return r.elapsed
}

func (r *Repeater) repeat(ticker *time.Ticker, quit <-chan struct{}) {
	defer ticker.Stop()
	for {
		select {
		case <-quit:
			return
		case <-ticker.C:
			r.call(quit)
		}
	}
}

func (r *Repeater) call(quit <-chan struct{}) {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	select {
	case <-quit: // it came with the tick, or while another call had the turn
	default:
		r.fn()
	}
}
