package process

import (
	"context"
	"testing"
	"time"
)

// holder is a line of shell that holds 40 MiB until it is killed.
const holder = "dd if=/dev/zero bs=40M count=1 2>/dev/null | sleep 600"

// measured starts a script, and returns its meter and how to end it.
func measured(t *testing.T, script string) (*Meter, func() Exit) {
	t.Helper()
	c := shell(script)
	c.Measure = OwnTree
	p, err := Start(c)
	if err != nil {
		t.Fatal(err)
	}
	return p.Meter(), func() Exit {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		exit, err := p.Wait(ctx)
		if err != nil {
			t.Error(err)
		}
		return exit
	}
}

func TestTheWholeTreeIsMeasured(t *testing.T) {
	// One is a child, one an orphan, and one in a session of its own, which ends with the pipe that it prints to.
	meter, end := measured(t, holder+" & ("+holder+" &); setsid -w dd if=/dev/zero bs=40M count=1 2>/dev/null | sleep 600")
	eventually(t, "all three are counted", func() bool { now, _ := meter.Memory(); return now >= 120<<20 })
	if exit := end(); exit.PeakMemory < 120<<20 || exit.PeakMemory > 160<<20 || exit.Partial {
		t.Errorf("got %+v, want about 120 MiB", exit)
	}
}

func TestAShortTaskHasAPeakOfItsOwn(t *testing.T) {
	if _, exit := stdoutOf(t, Command{Args: []string{"true"}, Measure: OwnTree}); exit.PeakMemory == 0 || exit.PeakMemory > 4<<20 {
		t.Errorf("true is said to use %d bytes", exit.PeakMemory)
	}
}

func TestTheTimeOfAnOrphanCounts(t *testing.T) {
	meter, end := measured(t, "(while :; do :; done &); sleep 600")
	const spent = 100 * time.Millisecond
	eventually(t, "it has worked", func() bool {
		meter.mu.Lock()
		defer meter.mu.Unlock()
		return meter.usage.CPU > spent
	})
	if exit := end(); exit.CPU < spent {
		t.Errorf("got %v of CPU time", exit.CPU)
	}
}

func TestWorkOutOfSightIsPartial(t *testing.T) {
	meter, end := measured(t, "printf srun > /proc/$$/comm; sleep 600 & "+holder+" & wait")
	eventually(t, "it is seen", func() bool { now, _ := meter.Memory(); return now >= 40<<20 })
	if exit := end(); !exit.Partial {
		t.Errorf("got %+v", exit)
	}
}
