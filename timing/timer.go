// Package timing measures the parts of a program by name. Call [Start] and
// [Stop] around a part, or [Begin] where parts of one name overlap, and read
// the totals from [Summaries]. [Every] calls a function at intervals.
//
// In a task of a jobfan run, on any node, each stopped timer also reaches that
// run's report.
//
// Times are taken on the monotonic clock, so setting the system's clock does
// not change them. Everything here is safe for concurrent use.
package timing

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

var (
	mu      sync.Mutex
	logger  = zerolog.Nop()
	started = map[string][]*Timer{} // by name, the latest last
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
	started[name] = append(started[name], begin(context.Background(), &logger, name))
}

// Stop ends the latest timer of that name, logs "NAME took 1.23456789s", and
// returns the time since its start. It fails if no such timer is running.
func Stop(name string) (time.Duration, error) {
	mu.Lock()
	defer mu.Unlock()
	timers := started[name]
	if len(timers) == 0 {
		return 0, fmt.Errorf("timer %q is not running: call timing.Start with that name first", name)
	}
	last := len(timers) - 1
	if last == 0 {
		delete(started, name)
	} else {
		started[name] = timers[:last]
	}
	return timers[last].Stop(), nil
}

// A Timer is one measurement, from [Begin].
type Timer struct {
	ctx  context.Context // it says which task the timer is in
	log  *zerolog.Logger
	once sync.Once
	span timerfile.Span
}

// Begin starts a timer that only its holder can stop, so goroutines may use one
// name side by side. It logs as [Start] does, but to zerolog.Ctx(ctx). The end
// of ctx does not stop it.
func Begin(ctx context.Context, name string) *Timer { return begin(ctx, zerolog.Ctx(ctx), name) }

func begin(ctx context.Context, log *zerolog.Logger, name string) *Timer {
	log.Debug().Msgf("%s started", name)
	return &Timer{ctx: ctx, log: log, span: timerfile.Span{Name: name, Start: time.Now()}}
}

// Stop ends the timer, logs "NAME took 1.23456789s", and returns the time since
// its start. A further call only returns the same.
func (t *Timer) Stop() time.Duration {
	t.once.Do(func() {
		t.span.Length = time.Since(t.span.Start)
		t.log.Debug().Msgf("%v", &t.span)
		count(t.span)
		if err := timerfile.Append(t.ctx, t.span); err != nil {
			warnOnce.Do(func() { t.log.Warn().Msgf("timers will be missing from the report: %v", err) })
		}
	})
	return t.span.Length
}

// warnOnce keeps a full disk from being reported at every stop.
var warnOnce sync.Once
