// Package clock waits in a way that a context can cut short.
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
