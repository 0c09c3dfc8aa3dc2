package runner

import (
	"strings"
	"testing"
	"time"
)

func (b *bench) after(d time.Duration, want ...int) {
	b.t.Helper()
	time.Sleep(d)
	b.wantRunning(want...)
}

// busyWith makes the machine's load that of others, and of our tasks as far as it has caught up with them.
func (b *bench) busyWith(others *float64, lag time.Duration) {
	b.machine.readLoad = func() (float64, time.Duration) {
		load := *others
		for _, s := range b.machine.tasks() {
			load += 1 - fade(time.Since(s.debut.began), lag)
		}
		return load, lag
	}
}

// change alters what the machine's readers see.
func (b *bench) change(change func()) {
	b.machine.mu.Lock()
	defer b.machine.mu.Unlock()
	change()
}

func TestLoadIsNotOvershotHoweverLateItShows(t *testing.T) {
	for _, lag := range []time.Duration{250 * time.Millisecond, time.Minute} {
		onBench(t, Room{CPUs: 8}, func(b *bench) {
			others, r := 2.0, b.runner(8)
			r.cfg.Load = 4
			b.busyWith(&others, lag)
			b.ask(r, "", "", "", "", "")
			b.wantRunning(1, 2)
			b.after(3*time.Minute, 1, 2)
			if got := r.Waiting(); got != "a load below 4 (now 4)" || r.Held() != got {
				t.Errorf("it waits for %q, and is held by %q", got, r.Held())
			}
			b.end(r, 1)
			b.wantRunning(2, 3)

			b.change(func() { others = 0 })
			b.after(lookEvery, 2, 3) // a lull
			b.change(func() { others = 2 })
			b.after(time.Minute, 2, 3)
			b.change(func() { others = 0 })
			b.after(5*time.Second, 2, 3, 4, 5)
			if got := r.Waiting(); got != "" {
				t.Errorf("it still waits for %q", got)
			}
		})
	}
}

func TestFreshTasksCountForTheMemoryThatTheyWillTake(t *testing.T) {
	const gb = 1 << 30
	onBench(t, Room{CPUs: 8, Memory: 64 * gb}, func(b *bench) {
		free, r := int64(gb), b.runner(8)
		r.cfg.MemFree = 2 * gb
		b.machine.readFree = func() int64 { return free }
		b.ask(r, "", "", "", "mem=3G", "mem=3G", "")
		b.after(time.Minute)
		if got := r.Waiting(); !strings.HasPrefix(got, "2.0 GiB of free memory (now 1.0 GiB") {
			t.Errorf("it waits for %q", got)
		}
		b.change(func() { free = 5 * gb })
		b.after(lookEvery, 1, 2) // each may take as much as must be free
		r.learnPeak(gb)
		b.after(lookEvery, 1, 2, 3, 4)
		b.after(time.Minute, 1, 2, 3, 4, 5) // the first three have stayed small, but what was asked for is kept
		b.end(r, 4)
		b.wantRunning(1, 2, 3, 5, 6)
	})
}
