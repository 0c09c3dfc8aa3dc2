package process

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/sys/clock"
)

// patience is how long a shortage is waited for while no task of ours could end it.
const patience = 30 * time.Second

var crowd struct {
	// tasks counts those of StartInTurn that have not exited.
	tasks atomic.Int64
	// stuckSince is when a start first failed with no such task, or nil if the last one worked.
	stuckSince atomic.Pointer[time.Time]
}

// turn is held by the one start that is looking for room. The others wait behind it.
var turn = make(chan struct{}, 1)

// StartInTurn is [Start] for a task that ends by itself. If the system is short
// of processes, descriptors or memory, it tells waiting why, and waits for as long
// as other such tasks run, and half a minute more. The end of ctx ends the wait,
// and its cause is then the error.
func StartInTurn(ctx context.Context, c Command, waiting func(error)) (*Process, error) {
	exited := c.Exited
	c.Exited = func() {
		crowd.tasks.Add(-1)
		if exited != nil {
			exited()
		}
	}
	p, err := Start(c)
	if isShortage(err) {
		waiting(err)
		p, err = startOnceFree(ctx, c)
	}
	if err == nil {
		crowd.tasks.Add(1)
		crowd.stuckSince.Store(nil)
	}
	return p, err
}

func startOnceFree(ctx context.Context, c Command) (*Process, error) {
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	for began := time.Now(); ; {
		p, err := Start(c)
		if !isShortage(err) || outOfPatience() {
			return p, err
		}
		if err := clock.Sleep(ctx, clock.Pause(began, time.Second)); err != nil {
			return nil, err
		}
	}
}

// outOfPatience counts one wait for all starts, so that a thousand tasks do not each wait in vain.
func outOfPatience() bool {
	if crowd.tasks.Load() > 0 {
		return false
	}
	since := crowd.stuckSince.Load()
	if since == nil {
		crowd.stuckSince.Store(new(time.Now()))
	}
	return since != nil && time.Since(*since) > patience
}

func isShortage(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains([]syscall.Errno{syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE}, errno)
}
