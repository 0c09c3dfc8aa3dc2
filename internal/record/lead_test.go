package record

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobfan/jobfan/internal/sys/process"
)

var elsewhere = process.ID{Host: "another.invalid", PID: 7}

func TestOnlyOneLeads(t *testing.T) {
	r, leads := newRun(t), make(chan *Lead, 8)
	var rivals sync.WaitGroup
	for range cap(leads) {
		rivals.Go(func() {
			l, err := r.Lead(t.Context())
			if err == nil {
				leads <- l
			} else if led, ok := errors.AsType[*LedError](err); !ok || led.Coordinator.Process != process.Self() {
				t.Errorf("got %v, want a LedError that names this process", err)
			}
		})
	}
	if rivals.Wait(); len(leads) != 1 {
		t.Fatalf("%d took the lead", len(leads))
	}
	check(t, (<-leads).Leave())
	if l := lead(t, r); l.Number != 2 {
		t.Errorf("the next coordinator has the number %d", l.Number)
	}
}

func TestTakingOver(t *testing.T) {
	for _, c := range []struct {
		name      string
		last      process.ID
		meanwhile func(*Run) error // after a minute
		wait      time.Duration
		wantLed   bool
	}{
		{"dead on this host", deadProcess(), nil, 0, false},
		{"silent on another", elsewhere, nil, silenceLimit, false},
		{"alive on another", elsewhere, func(r *Run) error { return r.writeBeat(1, false) }, time.Minute, true},
		{"leaving on another", elsewhere, func(r *Run) error { return r.writeBeat(1, true) }, time.Minute, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, began := newRun(t), time.Now()
				ledBy(t, r, 1, c.last)
				if c.meanwhile != nil {
					time.AfterFunc(time.Minute-time.Millisecond, func() { check(t, c.meanwhile(r)) })
				}
				l, err := r.Lead(t.Context())
				if _, led := errors.AsType[*LedError](err); led != c.wantLed || (err == nil) == led || time.Since(began) != c.wait {
					t.Errorf("got error %v after %v, want %v", err, time.Since(began), c.wait)
				}
				if err == nil {
					check(t, l.Close())
				}
			})
		})
	}
}

func TestALeadBeatsUntilItIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRun(t)
		l := lead(t, r)
		time.Sleep(3*beatEvery + time.Second)
		if c := must(r.Coordinator()); c.beats != 4 || !c.Alive || l.Context().Err() != nil {
			t.Errorf("the coordinator is %#v", c)
		}
		ledBy(t, r, 2, elsewhere)
		<-l.Context().Done()
		if err := l.Check(); !errors.Is(err, ErrReplaced) {
			t.Errorf("got %v, want ErrReplaced", err)
		}
	})
}
