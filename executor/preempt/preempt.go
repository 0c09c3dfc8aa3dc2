// Package preempt tells a task that it is about to be stopped, so that it can
// save its work. [NotifyContext] gives a context that ends on a notice.
//
// Under --checkpoint-signal, a task finds its source in the variable
// JOBFAN_CHECKPOINT_SIGNAL, and where to save in JOBFAN_CHECKPOINT_DIR.
//
// A context is all that it takes: receive from Done to wait, use
// [context.AfterFunc] for a callback, and either one fires at once for a
// subscriber that comes late. [context.Cause] tells a [*Notice] from a plain stop.
package preempt

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A Notice says that the process will be stopped. It is the cause of the context's end.
type Notice struct {
	// Source is as it was given to NotifyContext.
	Source string
	// Deadline is when the process will be stopped, or zero if that is not known.
	Deadline time.Time
}

func (n *Notice) Error() string {
	if n.Deadline.IsZero() {
		return "preemption notice from " + n.Source
	}
	return "preemption notice from " + n.Source + ", with time until " + n.Deadline.Format(time.RFC3339)
}

type waiter = func(ctx context.Context, arg string) (Notice, error)

var registry = struct {
	sync.Mutex
	sources map[string]waiter
}{sources: map[string]waiter{"file": awaitFile}}

// Register adds a site's own source, which is then named "KIND" or "KIND:ARG".
// wait must return on a notice, and when ctx ends; it need not set the notice's
// Source. Register panics if wait is nil, or if kind is empty, holds a colon, is
// taken, or is the name of a signal.
func Register(kind string, wait func(ctx context.Context, arg string) (Notice, error)) {
	if kind == "" || strings.Contains(kind, ":") || wait == nil {
		panic("preempt: a source needs a name with no colon, and a function")
	}
	registry.Lock()
	defer registry.Unlock()
	if _, err := units.ParseSignal(kind); err == nil || registry.sources[kind] != nil {
		panic("preempt: the source " + kind + " exists already")
	}
	registry.sources[kind] = wait
}

// NotifyContext returns a context that ends on a notice from the source, which is
//
//   - the name of a signal, such as "sigterm" or "USR1". It is caught from now
//     until stop is called, so a repeat does not end the process while it saves;
//   - "file:PATH", for when that file exists. It may hold the deadline, in RFC
//     3339; such a file must be renamed into place, or it may be seen empty;
//   - or one from [Register].
//
// On a notice the context's cause is a [*Notice]. After stop it is
// [context.Canceled], and if the source fails it is that error. An unknown
// source is an error that matches [github.com/jobfan/jobfan/executor.ErrInvalid].
func NotifyContext(parent context.Context, source string) (ctx context.Context, stop context.CancelFunc, err error) {
	kind, arg, _ := strings.Cut(source, ":")
	wait, release, err := open(kind, arg)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		notice, err := wait(ctx, arg)
		if err != nil {
			cancel(fmt.Errorf("preemption source %s: %w", source, err))
			return
		}
		notice.Source = source
		cancel(&notice)
	}()
	return ctx, func() { cancel(nil); release() }, nil
}

// open finds a source. A signal is caught before it returns, so that none is missed.
func open(kind, arg string) (wait waiter, release func(), err error) {
	if sig, err := units.ParseSignal(kind); err == nil && arg == "" {
		caught := make(chan os.Signal, 1)
		signal.Notify(caught, sig)
		return func(ctx context.Context, _ string) (Notice, error) {
			select {
			case <-caught:
				return Notice{}, nil
			case <-ctx.Done():
				return Notice{}, ctx.Err()
			}
		}, func() { signal.Stop(caught) }, nil
	}
	registry.Lock()
	defer registry.Unlock()
	switch wait = registry.sources[kind]; {
	case kind == "" && arg == "":
		return nil, nil, usage.Errorf("the preemption source is empty; if it is from JOBFAN_CHECKPOINT_SIGNAL, start the run with --checkpoint-signal")
	case wait == nil:
		return nil, nil, usage.Errorf("unknown preemption source %q; the known ones are: %s, and signals such as sigterm",
			kind, strings.Join(slices.Sorted(maps.Keys(registry.sources)), ", "))
	case kind == "file" && arg == "":
		return nil, nil, usage.Errorf("the preemption source %q needs a path, as in file:/tmp/stop", kind)
	}
	return wait, func() {}, nil
}

func awaitFile(ctx context.Context, path string) (Notice, error) {
	for tick := time.Tick(250 * time.Millisecond); ; {
		if _, err := os.Stat(path); err == nil {
			// That the file exists is the notice, whatever it holds.
			text, _ := os.ReadFile(path)
			deadline, _ := time.Parse(time.RFC3339, strings.TrimSpace(string(text)))
			return Notice{Deadline: deadline}, nil
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return Notice{}, ctx.Err()
		}
	}
}
