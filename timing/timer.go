// Package timing measures the parts of a program by name. Call [Start] and
// [Stop] around a part, and [SetLogger] to have each one logged.
//
// Times are taken on the monotonic clock, so setting the system's clock does
// not change them. All functions are safe for concurrent use.
package timing

import (
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

var (
	mu      sync.Mutex
	logger  = zerolog.Nop()
	started = map[string][]time.Time{} // by name, the latest last
)

// SetLogger makes Start and Stop log to l, at the debug level. Until it is
// called, they log nothing. They write to l one at a time.
func SetLogger(l zerolog.Logger) {
	mu.Lock()
	defer mu.Unlock()
	logger = l
}

// Start starts a timer and logs "NAME started". Names are shared by the whole
// process. Starts of one name nest: [Stop] ends the latest.
func Start(name string) {
	mu.Lock()
	defer mu.Unlock()
	logger.Debug().Msgf("%s started", name)
	started[name] = append(started[name], time.Now())
}

// Stop ends the latest timer of that name, logs "NAME took 1.23456789s", and
// returns the time since its start. It fails if no such timer is running.
func Stop(name string) (time.Duration, error) {
	mu.Lock()
	defer mu.Unlock()
	starts := started[name]
	if len(starts) == 0 {
		return 0, fmt.Errorf("timer %q is not running: call timing.Start with that name first", name)
	}
	last := len(starts) - 1
	elapsed := time.Since(starts[last])
	if last == 0 {
		delete(started, name)
	} else {
		started[name] = starts[:last]
	}
	logger.Debug().Msgf("%s took %.8fs", name, elapsed.Seconds())
	return elapsed, nil
}
