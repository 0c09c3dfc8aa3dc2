package coordinator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

// A listener keeps what is logged, with the minute in which it came.
type listener struct {
	began time.Time

	mu      sync.Mutex
	minutes []int
	texts   []string
}

func (l *listener) Run(_ *zerolog.Event, _ zerolog.Level, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.minutes, l.texts = append(l.minutes, int(time.Since(l.began).Minutes())), append(l.texts, text)
}

func (l *listener) heard() (minutes []int, texts []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.minutes), slices.Clone(l.texts)
}

func listen(t *testing.T) (context.Context, *listener) {
	l := &listener{began: time.Now()}
	return zerolog.New(nil).Level(zerolog.WarnLevel).Hook(l).WithContext(t.Context()), l
}

func TestWhenTheWatchdogSpeaks(t *testing.T) {
	still := func(time.Duration) string { return "" }
	tasks := func(age time.Duration) string { return fmt.Sprintf("%d tasks", age/time.Second) }
	for name, c := range map[string]struct {
		mark, reason func(age time.Duration) string
		lasts        time.Duration
		want         []int
	}{
		"ever more seldom":     {still, tasks, 2 * time.Hour, []int{1, 3, 7, 15, 31, 63}},
		"never while it moves": {func(age time.Duration) string { return fmt.Sprint(age / (55 * time.Second)) }, tasks, time.Hour, nil},
		"never while it idles": {still, still, time.Hour, nil},
		"at once for a new reason": {still, func(age time.Duration) string {
			if age > 20*time.Minute {
				return "input"
			}
			return tasks(age)
		}, 23 * time.Minute, []int{1, 3, 7, 15, 20, 22}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, l := listen(t)
				defer startWatchdog(ctx, subject{
					mark:   func() string { return c.mark(time.Since(l.began)) },
					reason: func() string { return c.reason(time.Since(l.began)) },
				})()
				time.Sleep(c.lasts)
				if minutes, texts := l.heard(); !slices.Equal(minutes, c.want) {
					t.Errorf("it spoke in the minutes %v, want %v: %q", minutes, c.want, texts)
				}
			})
		})
	}
}

func TestADayOfSlowTasksFillsNoLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, l := listen(t)
		done := func() int { return int(time.Since(l.began) / (2 * time.Minute)) }
		defer startWatchdog(ctx, subject{
			mark: func() string { return fmt.Sprint(done()) },
			reason: func() string {
				began := map[int]time.Time{}
				for id := range 1 + done()%6 {
					began[done()+id] = l.began
				}
				return runningReason(began)
			},
		})()
		time.Sleep(24 * time.Hour)
		if minutes, _ := l.heard(); len(minutes) < 24 || len(minutes) > 30 {
			t.Errorf("it spoke in the minutes %v", minutes)
		}
	})
}

func TestTheWatchdogOutlivesAHangAndACancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, l := listen(t)
		ctx, cancel := context.WithCancel(ctx)
		mended, calls := make(chan struct{}), make(chan struct{}, 1000)
		defer startWatchdog(ctx, subject{
			mark:   func() string { calls <- struct{}{}; <-mended; return "" },
			reason: func() string { return "the tasks to end" },
			hung:   func() string { return "the disk" },
		})()
		cancel()
		time.Sleep(150 * time.Second)
		if len(calls) != 1 {
			t.Errorf("%d calls hang", len(calls))
		}
		close(mended)
		time.Sleep(time.Minute)
		want := "Waiting for the disk. Nothing has moved for 1m.\nWaiting for the tasks to end. Nothing has moved for 3m."
		if _, texts := l.heard(); strings.Join(texts, "\n") != want {
			t.Errorf("it said %q", texts)
		}
	})
}
