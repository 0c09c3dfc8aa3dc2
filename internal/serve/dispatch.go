package serve

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/sys/clock"
)

var (
	errNoWorker  = errors.New("no worker was free within the time limit (--timeout): try again")
	errQueueFull = errors.New("every worker is busy and the queue is full: try again")
	errStopping  = errors.New("the server is stopping")
)

// result waits for a task that submit has given to the pool. It frees the slot and calls
// over once the task has ended, which may be after it has returned: the end of ctx stops
// no task, as that would kill a worker that was slow to load.
func (h *Handler) result(ctx context.Context, future *executor.Future, over func()) (json.RawMessage, error) {
	free := func() {
		<-h.slots
		over()
	}
	if err := h.await(ctx, future); err != nil {
		go func() {
			<-future.Done()
			free()
		}()
		return nil, err
	}
	defer free()
	result, err := future.Wait(ctx)
	return result.Value, err
}

// submit takes a slot, and gives the task to the pool once a worker is ready. Until then, the end of ctx drops it.
func (h *Handler) submit(ctx context.Context, task executor.Task) (*executor.Future, error) {
	select {
	case h.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	futures, err := h.submitWhenReady(ctx, task)
	if err != nil {
		<-h.slots
		return nil, err
	}
	return futures[0], nil
}

func (h *Handler) submitWhenReady(ctx context.Context, task executor.Task) ([]*executor.Future, error) {
	for began := time.Now(); ctx.Err() == nil; {
		if ex := h.executor.Load(); ex != nil && h.pool.Ready() > 0 {
			return (*ex).Submit(context.WithoutCancel(ctx), task)
		} else if h.stopping.Load() {
			return nil, errStopping
		}
		_ = clock.Sleep(ctx, clock.Pause(began, lookGap)) // the loop looks at ctx
	}
	return nil, context.Cause(ctx)
}

// lookGap is the longest time between two looks at whether a worker is ready.
const lookGap = 200 * time.Millisecond

// await waits until the task has ended. A server that is stopping does not wait for a worker to load.
func (h *Handler) await(ctx context.Context, future *executor.Future) error {
	look := time.NewTicker(time.Second)
	defer look.Stop()
	for {
		select {
		case <-future.Done():
			return nil
		case <-look.C:
			if h.stopping.Load() && h.pool.Ready() == 0 {
				return errStopping
			}
		case <-ctx.Done():
			if cause := context.Cause(ctx); !errors.Is(cause, errNoWorker) {
				return cause
			}
			return &executor.TaskError{Cause: executor.CauseTimeout, Detail: "no answer came within " + h.options.Timeout.String() + " of the request"}
		}
	}
}
