package timing_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobfan/jobfan/timing"
)

func TestRepeaterStopsAndStartsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		r := timing.Every(time.Second, func() { calls.Add(1) })
		for range 2 {
			time.Sleep(time.Second / 2)
			r.Start() // it is running, so this changes nothing
			time.Sleep(3 * time.Second)
			first := r.Stop()
			time.Sleep(time.Minute)
			if n := calls.Swap(0); n != 3 || first != 3500*time.Millisecond || r.Stop() != first {
				t.Errorf("made %d calls in %v", n, first)
			}
			r.Start()
		}
		r.Stop()
	})
}

func TestSlowCallsNeverOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inside, calls atomic.Int64
		r := timing.Every(time.Second, func() {
			if calls.Add(1); inside.Add(1) > 1 {
				t.Error("two calls at once")
			}
			time.Sleep(10 * time.Second)
			inside.Add(-1)
		})
		time.Sleep(2500 * time.Millisecond)
		r.Stop()
		r.Start()
		time.Sleep(25 * time.Second)
		r.Stop()
		time.Sleep(time.Minute)
		if calls.Load() != 3 { // after 1, 11 and 21 s
			t.Errorf("made %d calls", calls.Load())
		}
	})
}

func TestStopFromInside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		self, stops := make(chan *timing.Repeater, 1), make(chan time.Duration, 1)
		self <- timing.Every(time.Second, func() { stops <- (<-self).Stop() })
		time.Sleep(time.Minute) // a second call would block for good, and fail the test
		if got := <-stops; got != time.Second {
			t.Errorf("got %v", got)
		}
	})
}
