package timing

import (
	"bytes"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/timers/stats"
	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

func forgetSummaries(t *testing.T) {
	forget := func() { stopped.Table = stats.Table{} }
	forget()
	t.Cleanup(forget)
}

func TestOverlappingTimersAreSummedUpAndPassedOn(t *testing.T) {
	forgetSummaries(t)
	path := filepath.Join(t.TempDir(), "timers")
	t.Setenv(timerfile.Variable, path)
	var log bytes.Buffer
	synctest.Test(t, func(t *testing.T) {
		ctx := zerolog.New(zerolog.SyncWriter(&log)).WithContext(t.Context())
		var wg sync.WaitGroup
		for i := range 100 {
			wg.Go(func() {
				timer, want := Begin(ctx, "fetch"), time.Duration(i+1)*time.Second
				time.Sleep(want)
				got := timer.Stop()
				time.Sleep(time.Second)
				if again := timer.Stop(); got != want || again != want {
					t.Errorf("got %v, then %v, want %v", got, again, want)
				}
			})
		}
		wg.Wait()
	})
	const s = time.Second
	want := Summary{Name: "fetch", Count: 100, Total: 5050 * s, Min: s, Median: 50 * s, P95: 95 * s, Max: 100 * s}
	if got := Summaries(); !slices.Equal(got, []Summary{want}) {
		t.Errorf("got %v", got)
	}
	if n := strings.Count(log.String(), "fetch took "); n != 100 {
		t.Errorf("logged %d stops", n)
	}
	var total time.Duration
	if _, err := timerfile.Read(path, func(s timerfile.Span) { total += s.Length }); err != nil || total != want.Total {
		t.Errorf("the file holds %v: %v", total, err)
	}
}

func TestNamesAreBounded(t *testing.T) {
	forgetSummaries(t)
	for i := range maxNames + 50 {
		Begin(t.Context(), strconv.Itoa(i)).Stop()
	}
	got := Summaries()
	if last := got[len(got)-1]; len(got) != maxNames+1 || last.Name != "(other timers)" || last.Count != 50 {
		t.Errorf("got %d, the last %v", len(got), last)
	}
}
