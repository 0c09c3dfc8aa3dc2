package record

import (
	"testing"

	"pgregory.net/rapid"
)

func TestSkimmingGivesTheSameStanding(t *testing.T) {
	text := rapid.SampledFrom([]string{"", "n1", `,"job":"1"`, `,"state":"succeeded"`, "}}\n"})
	rapid.Check(t, func(t *rapid.T) {
		a := Attempt{
			Task: rapid.IntRange(0, maxTasks).Draw(t, "task"), Try: Try{Attempt: rapid.IntRange(0, 999).Draw(t, "attempt")},
			Host: text.Draw(t, "host"), Job: text.Draw(t, "job"), At: Micros(rapid.Int64Min(0).Draw(t, "at")), Slot: rapid.IntRange(0, maxSlots).Draw(t, "slot"),
		}
		end := End{Attempt: a, State: rapid.SampledFrom([]State{Succeeded, Failed, Cancelled, Undecided}).Draw(t, "state"), Detail: text.Draw(t, "detail")}
		end.Value = []byte(rapid.SampledFrom([]string{"", `{"job":"1","state":"succeeded"}`}).Draw(t, "value"))
		e := rapid.SampledFrom([]Entry{{Start: &a}, {Queue: &a}, {End: &end}}).Draw(t, "entry")
		skimmed, ok := new(skimmer).decode(appendLine(nil, &e))
		if e.Start != nil && ok && (skimmed.Start.At != a.At || skimmed.Start.Slot != a.Slot) {
			t.Fatalf("skimmed %+v, want %+v", skimmed.Start, a)
		}
		wantID, want := cellOf(e)
		if id, got := cellOf(skimmed); !ok || id != wantID || got != want {
			t.Fatalf("task %d stands at %x, want task %d at %x", id, got, wantID, want)
		}
	})
}
