package clock

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestTimerLeavesOutASuspension(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, fired := time.Now(), make(chan struct{})
		timer := AfterFunc(time.Minute, func() { close(fired) })
		time.Sleep(10 * time.Second)
		synctest.Wait()
		// This is how an hour's suspension looks from within.
		timer.mu.Lock()
		timer.since = timer.since.Add(-time.Hour)
		timer.mu.Unlock()
		if left := timer.Left(); left != 48*time.Second {
			t.Errorf("%v is left, want 50s less two steps", left)
		}
		<-fired
		if took := time.Since(began); took != 59*time.Second {
			t.Errorf("it fired after %v of running, want 59s", took)
		}
	})
}

func TestTimeoutEndsAsTheStandardOneDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late, want := errors.New("late"), time.Now().Add(1234*time.Millisecond)
		ctx, stop := WithTimeout(t.Context(), time.Until(want), late)
		defer stop()
		derived, cancel := context.WithCancel(ctx)
		defer cancel()
		if deadline, ok := derived.Deadline(); !ok || !deadline.Equal(want) || ctx.Err() != nil {
			t.Errorf("got the deadline %v and the error %v", deadline, ctx.Err())
		}
		<-derived.Done()
		for _, c := range []context.Context{ctx, derived} {
			if !errors.Is(c.Err(), context.DeadlineExceeded) || !errors.Is(context.Cause(c), late) || !time.Now().Equal(want) {
				t.Errorf("got %v with the cause %v at %v", c.Err(), context.Cause(c), time.Now())
			}
		}

		ctx, stop = WithTimeout(t.Context(), time.Second, late)
		stop()
		time.Sleep(time.Minute)
		if !errors.Is(context.Cause(ctx), context.Canceled) || !errors.Is(ctx.Err(), context.Canceled) {
			t.Errorf("once stopped: got %v with the cause %v", ctx.Err(), context.Cause(ctx))
		}
	})
}
