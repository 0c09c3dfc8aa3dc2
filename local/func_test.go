package local_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jobfan/jobfan/executor"
)

var identity = executor.Define("identity", func(_ context.Context, n int) (int, error) { return n, nil })

// BenchmarkEmptyCalls is one of the rows of scripts/bench.sh.
func BenchmarkEmptyCalls(b *testing.B) {
	for _, strategy := range []string{"local", "multiprocessing"} {
		b.Run(strategy, func(b *testing.B) {
			ex, err := executor.New(b.Context(), executor.Config{Strategy: strategy, Jobs: 2})
			if err != nil {
				b.Fatal(err)
			}
			defer ex.Close()
			if _, err := identity.Map(b.Context(), ex, make([]int, b.N)); err != nil {
				b.Fatal(err)
			}
		})
	}
}

var nested = executor.Define("nested", func(ctx context.Context, _ int) (bool, error) {
	_, err := identity.Map(ctx, ctx.Value(executorKey{}).(func() executor.Executor)(), []int{1})
	return errors.Is(err, executor.ErrInvalid), nil
})

type executorKey struct{}

func TestTaskCannotWaitForItsOwnPool(t *testing.T) {
	var ex executor.Executor
	ex, err := executor.New(context.WithValue(t.Context(), executorKey{}, func() executor.Executor { return ex }), executor.Config{Jobs: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer ex.Close()
	if refused, err := nested.Map(t.Context(), ex, []int{1}); err != nil || !refused[0] {
		t.Errorf("got %v and the error %v, want a refusal", refused, err)
	}
}
