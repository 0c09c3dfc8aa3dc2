package timing_test

import (
	"bytes"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/timing"
)

func captureLog(t *testing.T) *bytes.Buffer {
	var log bytes.Buffer
	timing.SetLogger(zerolog.New(&log))
	t.Cleanup(func() { timing.SetLogger(zerolog.Nop()) })
	return &log
}

func TestLogLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := captureLog(t)
		timing.Start("100%")
		time.Sleep(1234567890)
		if got, err := timing.Stop("100%"); got != 1234567890 || err != nil {
			t.Errorf("got %v, %v", got, err)
		}
		want := `{"level":"debug","message":"100% started"}
{"level":"debug","message":"100% took 1.23456789s"}
`
		if log.String() != want {
			t.Errorf("logged %s", log)
		}
	})
}

func TestStartsOfOneNameNest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 2 {
			timing.Start("walk")
			time.Sleep(time.Second)
		}
		for _, want := range []time.Duration{time.Second, 2 * time.Second} {
			if got, err := timing.Stop("walk"); got != want || err != nil {
				t.Errorf("got %v and %v, want %v", got, err, want)
			}
		}
		if _, err := timing.Stop("walk"); err == nil {
			t.Error("a third Stop succeeded")
		}
	})
}

func TestManyGoroutines(t *testing.T) {
	log := captureLog(t)
	var wg sync.WaitGroup
	for range 100 {
		wg.Go(func() {
			timing.Start("shared")
			if _, err := timing.Stop("shared"); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if lines := strings.Count(log.String(), "\n"); lines != 200 {
		t.Errorf("logged %d lines, want 200", lines)
	}
}
