package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jobfan/jobfan/internal/sys/reexec"
	"github.com/jobfan/jobfan/internal/text/strictjson"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/timing"
)

// A Func is a Go function that can run on any strategy. Get one from [Define].
//
// Its argument and result travel as JSON on every strategy, so a value that
// would not arrive whole on a cluster fails on a laptop first.
type Func[In, Out any] struct {
	name string
	// input makes the defined function's argument from this one's.
	input func(In) any
}

// Define gives a function a name, by which worker processes find it. Call it at
// package level: it panics after [Main], or if the name is taken.
//
// An error that fn returns arrives as a [TaskError] with its text. When the
// task times out or is cancelled, fn's context ends; in a worker process it is
// also killed after Config.Grace, while a goroutine must return by itself.
func Define[In, Out any](name string, fn func(context.Context, In) (Out, error)) Func[In, Out] {
	reexec.Define(name, func(ctx context.Context, input []byte) ([]byte, error) {
		var in In
		if err := json.Unmarshal(input, &in); err != nil {
			return nil, fmt.Errorf("cannot decode the argument: %w", err)
		}
		out, err := fn(ctx, in)
		if err != nil {
			return nil, err
		}
		value, err := strictjson.Encode(out)
		if err != nil {
			return nil, fmt.Errorf("cannot encode the result: %w", err)
		}
		return value, nil
	})
	if err := errors.Join(strictjson.Check[In](), strictjson.Check[Out]()); err != nil {
		return Func[In, Out]{name, func(In) any { return unfit{err} }}
	}
	return Func[In, Out]{name, func(in In) any { return in }}
}

// An unfit input makes the task that holds it invalid.
type unfit struct{ err error }

func (u unfit) MarshalJSON() ([]byte, error) { return nil, u.err }

// Task returns the task that calls f with in.
func (f Func[In, Out]) Task(in In) Task {
	if f.input == nil {
		return Task{Input: unfit{usage.Errorf("this Func does not come from Define")}}
	}
	return Task{Func: f.name, Input: f.input(in)}
}

// Value returns what f returned in r, or else r.Err.
func (f Func[In, Out]) Value(r Result) (out Out, err error) {
	if r.Err != nil {
		return out, r.Err
	}
	if err := json.Unmarshal(r.Value, &out); err != nil {
		return out, fmt.Errorf("cannot decode the result of %s: %w", f.name, err)
	}
	return out, nil
}

// Map calls f with each input, and returns the results in the same order. At
// the first failure it cancels the other calls and returns that failure. The
// whole is a timer with f's name.
func (f Func[In, Out]) Map(ctx context.Context, ex Executor, inputs []In) ([]Out, error) {
	defer timing.Begin(ctx, f.name).Stop()
	outputs := make([]Out, len(inputs))
	for r, err := range ex.Stream(ctx, func(yield func(Task, error) bool) {
		for _, in := range inputs {
			if !yield(f.Task(in), nil) {
				return
			}
		}
	}) {
		if err == nil {
			outputs[r.Index], err = f.Value(r)
		}
		if err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// A Pair is two arguments. Nest it for more.
type Pair[A, B any] struct {
	First A
	Rest  B
}

// Bind fixes the first argument of f. The result keeps f's name in errors,
// timers and the names of jobs.
func Bind[A, B, Out any](f Func[Pair[A, B], Out], first A) Func[B, Out] {
	return Func[B, Out]{f.name, func(rest B) any { return f.Task(Pair[A, B]{first, rest}).Input }}
}
