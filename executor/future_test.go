package executor_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/executor"
)

var errFirst, errSecond = errors.New("first"), errors.New("second")

func newFutures(n int) ([]*executor.Future, []func(executor.Result)) {
	futures, resolve := make([]*executor.Future, n), make([]func(executor.Result), n)
	for i := range n {
		futures[i], resolve[i] = executor.NewFuture()
	}
	return futures, resolve
}

func TestTheFirstResolveWins(t *testing.T) {
	f, resolve := executor.NewFuture()
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errSecond)
	if r, err := f.Wait(ctx); !errors.Is(err, errSecond) || r.Stdout == nil || r.Stderr == nil {
		t.Errorf("before it is resolved, Wait gives %+v and %v", r, err)
	}
	resolve(executor.Result{Err: errFirst})
	resolve(executor.Result{})
	<-f.Done()
	r, err := f.Wait(ctx)
	if !errors.Is(err, errFirst) {
		t.Errorf("got %v, want the first result even though the context has ended", err)
	}
	if n, err := r.Stdout.WriteTo(io.Discard); n != 0 || err != nil {
		t.Errorf("a missing Stdout writes %d bytes with error %v", n, err)
	}
}

func TestAsCompletedKeepsTheOrderOfTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		order := rapid.Permutation([]int{0, 1, 2, 3, 4, 5}).Draw(t, "order")
		futures, resolve := newFutures(len(order))
		left := order
		resolveSome := func() {
			for range min(len(left), rapid.IntRange(1, 6).Draw(t, "count")) {
				resolve[left[0]](executor.Result{Index: -1})
				left = left[1:]
			}
		}
		resolveSome()
		var got []int
		for r, err := range executor.AsCompleted(t.Context(), futures) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, r.Index)
			resolveSome()
		}
		if !slices.Equal(got, order) {
			t.Errorf("got %v", got)
		}
	})
}

func TestAsCompletedYieldsWhatResolvedBeforeItsContextEnded(t *testing.T) {
	futures, resolve := newFutures(20)
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	resolve[0](executor.Result{})
	var got []error
	for _, err := range executor.AsCompleted(ctx, futures) {
		got = append(got, err)
		for _, resolve := range resolve[:19] {
			resolve(executor.Result{})
		}
		cancel(errFirst)
	}
	if want := append(make([]error, 19), errFirst); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWaitAndEnsureSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		futures, resolve := newFutures(4)
		go func() {
			synctest.Wait()
			resolve[3](executor.Result{})
			resolve[2](executor.Result{Err: errFirst})
			resolve[1](executor.Result{Err: errSecond})
		}()
		if err := executor.WaitAndEnsureSuccess(t.Context(), futures); !errors.Is(err, errFirst) {
			t.Errorf("got %v, want the first failure in time", err)
		}
		for _, good := range [][]*executor.Future{nil, {futures[3], futures[3]}} {
			if err := executor.WaitAndEnsureSuccess(t.Context(), good); err != nil {
				t.Errorf("%d successes give %v", len(good), err)
			}
		}
	})
}
