package process

import (
	"strings"
	"testing"
)

func TestTaskThatWasExpectedToBeQuiet(t *testing.T) {
	for script, want := range map[string]string{
		"echo a; exit 3":                      "a\n",
		"(sleep 0.05; echo late) & exit 3":    "late\n",
		"yes | head -c 300000; exit 3":        strings.Repeat("y\n", 150000),
		"exec >&- 2>&-; sleep 0.05; exit 3":   "",
		"echo unseen >&2; sleep 0.05; exit 3": "",
	} {
		quietTasks.Store(quietStreak)
		if got, exit := stdoutOf(t, shell(script)); got != want || exit.Code != 3 {
			t.Errorf("%s: got %d bytes and %+v, want %d bytes", script, len(got), exit, len(want))
		}
		if quietTasks.Load() >= quietStreak {
			t.Errorf("%s: the next task is still expected to be quiet", script)
		}
	}
}
