// Package executor runs many tasks on this machine or on a Slurm cluster
// through one interface.
//
// Import the strategies you want, call [Main] first in main, and open an
// [Executor] with [New]:
//
//	import (
//		_ "github.com/jobfan/jobfan/local"
//		_ "github.com/jobfan/jobfan/slurm"
//	)
//
// Every task that an executor accepts gets exactly one [Result], whatever
// happens, and a failure names its [Cause].
package executor

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/jobfan/jobfan/internal/sys/reexec"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// An Executor runs tasks. It is safe for concurrent use, and will never gain
// a method.
type Executor interface {
	// Submit queues the tasks in order, all or none, and returns a future for
	// each without waiting for room, or for the tasks that they depend on. The
	// end of ctx cancels those tasks.
	Submit(ctx context.Context, tasks ...Task) ([]*Future, error)

	// Stream runs the tasks as the sequence yields them, and yields one
	// (Result, nil) for each, failed or not, in order of completion. It keeps
	// no future per task, so it suits millions of them.
	//
	// An error (the sequence's, the context's or jobfan's own) ends the intake,
	// cancels the call's tasks and is yielded once, after their results.
	// Breaking out of the loop cancels them too. A slow loop body slows the
	// run, so it must not wait for another task of the same executor.
	Stream(ctx context.Context, tasks iter.Seq2[Task, error]) iter.Seq2[Result, error]

	// Close cancels what is unfinished, Slurm jobs included, and waits for it
	// to end. It may be called more than once.
	Close() error
}

type opener = func(context.Context, Config) (Executor, error)

var registry = struct {
	sync.RWMutex
	open map[string]opener
}{open: map[string]opener{}}

// homes names the package that registers each of jobfan's own strategies.
var homes = map[string]string{
	"local": "local", "sequential": "local", "debug_sequential": "local", "multiprocessing": "local",
	"slurm": "slurm", "slurm+batching": "slurm",
}

// Register makes a strategy available under a name. It panics if the name is taken.
func Register(name string, open func(context.Context, Config) (Executor, error)) {
	registry.Lock()
	defer registry.Unlock()
	if _, taken := registry.open[name]; taken {
		panic("executor: strategy " + name + " is registered twice")
	}
	registry.open[name] = open
}

// New opens an executor with the strategy that cfg names. It logs to
// zerolog.Ctx(ctx), and the end of ctx cancels all its tasks.
func New(ctx context.Context, cfg Config) (Executor, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	open, err := lookUp(cfg.Strategy)
	if err != nil {
		return nil, err
	}
	return open(ctx, cfg)
}

func lookUp(name string) (opener, error) {
	name = cmp.Or(name, "local")
	registry.RLock()
	defer registry.RUnlock()
	if open, ok := registry.open[name]; ok {
		return open, nil
	}
	if home, ok := homes[name]; ok {
		return nil, usage.Errorf(`strategy %q is not linked in: add import _ "github.com/jobfan/jobfan/%s"`, name, home)
	}
	known := strings.Join(slices.Sorted(maps.Keys(registry.open)), ", ")
	return nil, usage.Errorf("unknown distribution strategy %q; the known ones are: %s", name, cmp.Or(known, "none"))
}

// Main lets this program act as its own worker. Call it first in main or
// TestMain. In a process that jobfan started as a worker it serves tasks and
// exits; in any other it returns at once.
func Main() { reexec.Main() }
