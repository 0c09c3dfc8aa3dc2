package coordinator

import (
	"context"
	"strings"
	"testing"
	"time"
)

// Overhear makes the watchdog impatient for one test. It returns a context
// whose log is kept, and a function that waits until a message holds a text.
func Overhear(t *testing.T) (ctx context.Context, await func(text string)) {
	quietLimit = 300 * time.Millisecond
	t.Cleanup(func() { quietLimit = time.Minute })
	ctx, l := listen(t)
	return ctx, func(text string) {
		t.Helper()
		for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
			_, texts := l.heard()
			if strings.Contains(strings.Join(texts, "\n"), text) {
				return
			} else if time.Since(began) > 30*time.Second {
				t.Errorf("no message has %q: %q", text, texts)
				return
			}
		}
	}
}
