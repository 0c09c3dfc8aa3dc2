package coordinator

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/text/units"
)

// quietLimit is how long nothing may move before the watchdog speaks. Only tests change it.
var quietLimit = time.Minute

// A subject is something that may be kept waiting. Its functions may hang along
// with a file system. They are called from other goroutines, one at a time.
type subject struct {
	// mark returns text that changes whenever something moves.
	mark func() string
	// reason returns a phrase to follow "Waiting for ", or "" if nothing is waited for.
	reason func() string
	// hung is the phrase for when one of the two does not return. It must not wait.
	hung func() string
}

// A watchdog says what its subject waits for, once nothing has moved for a
// minute. A new reason is said within a minute. One that has been said comes
// again after twice the time, up to an hour, even if something moved between:
// days of tasks that each take two minutes must not fill a log.
type watchdog struct {
	subject
	quiet time.Duration
	// moved is when something last moved, and spoke when the last message came.
	moved, spoke time.Time
	told         map[string]repeat // by kindOf
	// answer is set while a call to the subject is under way.
	answer chan string
}

// A repeat says when a reason may be given again, and how long the gap to that is.
type repeat struct {
	due time.Time
	gap time.Duration
}

// startWatchdog watches a subject until stop is called, even if ctx ends: ending a run may take long too.
func startWatchdog(ctx context.Context, s subject) (stop func()) {
	if zerolog.Ctx(ctx).GetLevel() == zerolog.Disabled {
		return func() {}
	}
	// stop does not wait, as the log may be as stuck as what it is about.
	ctx, stop = context.WithCancel(context.WithoutCancel(ctx))
	go (&watchdog{subject: s, quiet: quietLimit, moved: time.Now(), told: map[string]repeat{}}).run(ctx)
	return stop
}

func (w *watchdog) run(ctx context.Context) {
	var last string
	var asked time.Time
	for tick := w.quiet / 30; ; {
		asleep := time.Now()
		if clock.Sleep(ctx, tick) != nil {
			return
		}
		if time.Since(asleep) > tick+w.quiet/2 { // this process was stopped, and could not have moved
			w.moved = time.Now()
		}
		began := time.Now()
		mark, answered := w.ask(ctx, w.mark)
		if answered {
			tick = min(w.quiet/30+20*time.Since(began), w.quiet/4) // a large run takes long to count
		}
		if answered && mark != last {
			last, w.moved = mark, time.Now()
		}
		if time.Since(w.moved) < w.quiet || time.Since(w.spoke) < w.quiet || time.Since(asked) < w.quiet/4 {
			continue
		}
		var reason string
		if answered {
			reason, answered = w.ask(ctx, w.reason)
		}
		if asked = time.Now(); !answered {
			reason = w.hung()
		}
		if reason != "" && ctx.Err() == nil && w.isDue(kindOf(reason)) {
			w.spoke = time.Now()
			zerolog.Ctx(ctx).Log().Msgf("Waiting for %s. Nothing has moved for %s.", reason, inMinutes(time.Since(w.moved)))
		}
	}
}

// ask calls the subject, and reports false if that takes long, or if an earlier call still does.
func (w *watchdog) ask(ctx context.Context, question func() string) (text string, answered bool) {
	if w.answer != nil && len(w.answer) == 0 {
		return "", false
	}
	answer := make(chan string, 1)
	go func() { answer <- question() }()
	select {
	case text = <-answer:
		w.answer = nil
		return text, true
	case <-time.After(w.quiet / 4):
	case <-ctx.Done():
	}
	w.answer = answer
	return "", false
}

// isDue reports whether a kind of reason is to be given now, and if so puts off the next time.
func (w *watchdog) isDue(kind string) bool {
	now, longest := time.Now(), 60*w.quiet
	maps.DeleteFunc(w.told, func(_ string, r repeat) bool { return now.Sub(r.due) > longest }) // it is news again
	r := w.told[kind]
	if now.Before(r.due) {
		return false
	}
	gap := min(2*max(r.gap, w.quiet), longest)
	w.told[kind] = repeat{now.Add(gap), gap}
	return true
}

// kindOf returns a reason without what changes while it stays the same: numbers, times and plurals.
func kindOf(reason string) string {
	var words []string
	for word := range strings.FieldsSeq(reason) {
		if !strings.ContainsAny(word, "0123456789") {
			words = append(words, strings.TrimRight(word, "s,;:"))
		}
	}
	slices.Sort(words)
	return strings.Join(slices.Compact(words), " ")
}

// inMinutes writes a time as "5m" or "2h0m", or in seconds if it is well under a minute.
func inMinutes(d time.Duration) string {
	if d < 50*time.Second {
		return units.FormatDuration(d, time.Second)
	}
	return units.FormatDuration(d, time.Minute)
}
