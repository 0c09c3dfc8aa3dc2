// Package clock is for waiting: in a way that a context can cut short, and
// between two looks at something.
package clock

import (
	"context"
	"time"
)

// Sleep waits for d or the end of ctx, and returns the cause of that end, if any.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// Pause returns the time to the next look at something that has been watched
// since began: prompt at first, and then ever more sparing, up to longest.
func Pause(began time.Time, longest time.Duration) time.Duration {
	return min(30*time.Millisecond+time.Since(began)/50, longest)
}

// Wake wakes the receiver of a channel that has room for one. It never waits.
func Wake(waiter chan<- struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}
