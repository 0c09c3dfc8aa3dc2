package executor

import (
	"cmp"
	"context"
	"io"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
)

// A Future is the result of a task that may not have ended yet.
type Future struct {
	done   chan struct{}
	cancel func()

	mu          sync.Mutex
	result      Result
	order       uint64 // 0 until resolved
	subscribers []subscriber
}

// A subscriber is told its index once, on a channel that has room for it.
type subscriber struct {
	index    int
	resolved chan<- int
}

// resolutions orders all futures in time, so that a failure is still seen
// before the cancellations it caused when the waiting starts after both.
var resolutions atomic.Uint64

// NewFuture returns a future and the function that resolves it, for strategies
// and fakes. The first call of resolve wins.
func NewFuture() (f *Future, resolve func(Result)) {
	return NewCancellableFuture(nil)
}

// NewCancellableFuture is NewFuture for a task that can be stopped by itself.
// [Future.Cancel] calls cancel, perhaps more than once, and the future is then
// to be resolved as usual.
func NewCancellableFuture(cancel func()) (f *Future, resolve func(Result)) {
	f = &Future{done: make(chan struct{}), cancel: cancel}
	return f, f.resolve
}

// Cancel stops this one task, whether it waits or runs, and does not wait for
// its end. Its result then wraps ErrCancelled, unless it had another first.
// Cancel reports false if the task has ended, or the future is from NewFuture.
func (f *Future) Cancel() bool {
	select {
	case <-f.done:
		return false
	default:
	}
	if f.cancel != nil {
		f.cancel()
	}
	return f.cancel != nil
}

func (f *Future) resolve(r Result) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.order != 0 {
		return
	}
	if r.Stdout == nil {
		r.Stdout = noOutput{}
	}
	if r.Stderr == nil {
		r.Stderr = noOutput{}
	}
	f.result, f.order = r, resolutions.Add(1)
	close(f.done)
	for _, s := range f.subscribers {
		s.resolved <- s.index
	}
	f.subscribers = nil
}

// noResult goes with an error that is no task's.
var noResult = Result{Stdout: noOutput{}, Stderr: noOutput{}}

type noOutput struct{}

func (noOutput) WriteTo(io.Writer) (int64, error) { return 0, nil }

// String says whether the task has ended. With it, go vet accepts %s and %q for a Task.
func (f *Future) String() string {
	select {
	case <-f.done:
		return "future(ended)"
	default:
		return "future"
	}
}

// Done returns a channel that is closed when the task has ended.
func (f *Future) Done() <-chan struct{} { return f.done }

// Wait returns the result and its Err, or the cause of ctx if that ends first.
// It cancels nothing.
func (f *Future) Wait(ctx context.Context) (Result, error) {
	select {
	case <-f.done:
	case <-ctx.Done():
	}
	select {
	case <-f.done:
		return f.result, f.result.Err
	default:
		return noResult, context.Cause(ctx)
	}
}

// subscribe reports false if the future is resolved already.
func (f *Future) subscribe(s subscriber) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.order == 0 {
		f.subscribers = append(f.subscribers, s)
	}
	return f.order == 0
}

func (f *Future) unsubscribe(s subscriber) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.subscribers = slices.DeleteFunc(f.subscribers, func(other subscriber) bool { return other == s })
}

// AsCompleted yields (Result, nil) for each future, failed or not, in the
// order in which they resolved. Index is the position in futures. If ctx ends
// first, its cause is yielded last. It cancels nothing.
func AsCompleted(ctx context.Context, futures []*Future) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		resolved := make(chan int, len(futures))
		var ready []int
		for i, f := range futures {
			if !f.subscribe(subscriber{i, resolved}) {
				ready = append(ready, i)
			}
		}
		defer func() {
			for i, f := range futures {
				f.unsubscribe(subscriber{i, resolved})
			}
		}()
		for len(resolved) > 0 {
			ready = append(ready, <-resolved)
		}
		slices.SortFunc(ready, func(a, b int) int { return cmp.Compare(futures[a].order, futures[b].order) })

		for range futures {
			if len(ready) == 0 {
				select {
				case i := <-resolved:
					ready = append(ready, i)
				case <-ctx.Done():
					if len(resolved) == 0 {
						yield(noResult, context.Cause(ctx))
						return
					}
					ready = append(ready, <-resolved) // it came first
				}
			}
			i := ready[0]
			ready = ready[1:]
			r := futures[i].result
			r.Index = i
			if !yield(r, nil) {
				return
			}
		}
	}
}

// WaitAndEnsureSuccess returns nil once all futures have succeeded. It returns
// the first failure in time as soon as there is one, and leaves the other tasks
// running: to stop them, cancel the context that was given to Submit.
func WaitAndEnsureSuccess(ctx context.Context, futures []*Future) error {
	for r, err := range AsCompleted(ctx, futures) {
		if err != nil {
			return err
		}
		if r.Err != nil {
			return r.Err
		}
	}
	return nil
}
