package units

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "30": 30 * time.Second, "0.5": 500 * time.Millisecond, "1h30m": 90 * time.Minute,
		"7d": 7 * 24 * time.Hour, "1.5d": 36 * time.Hour, "1d2h": 26 * time.Hour,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q gives %v and error %v, want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", ".", "d", "-1", "-1s", "-1d", "1d5", "1d-1h", "1h1d", "1:00", "1e3", "999999d", "50000d2000000h"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestParseDurationIsNeverNegative(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`(-?[0-9.]{0,12}[dhms]?){1,3}`).Draw(t, "text")
		if d, _ := ParseDuration(text); d < 0 {
			t.Errorf("got %v", d)
		}
	})
}

func TestFormatDuration(t *testing.T) {
	for _, c := range []struct {
		d, step time.Duration
		want    string
	}{
		{1234 * time.Millisecond, 10 * time.Millisecond, "1.23s"},
		{61400 * time.Millisecond, time.Millisecond, "1m1s"},
		{55 * time.Second, time.Minute, "1m"},
		{time.Hour - 100*time.Millisecond, time.Millisecond, "1h0m"},
		{125*time.Minute + 10*time.Second, time.Second, "2h5m"},
	} {
		if got := FormatDuration(c.d, c.step); got != c.want {
			t.Errorf("%v in steps of %v is %q, want %q", c.d, c.step, got, c.want)
		}
	}
}
