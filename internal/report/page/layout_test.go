package page

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/internal/report"
)

func TestNothingOverlapsInALane(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seconds := func(most int) time.Duration {
			return time.Duration(rapid.IntRange(0, most).Draw(t, "seconds")) * time.Second
		}
		name := rapid.SampledFrom([]string{"", "n1", "n01", "n2"})
		r := &report.Report{Stages: []*report.Stage{{}, {}}}
		for range rapid.IntRange(0, 40).Draw(t, "tasks") {
			s := r.Stages[rapid.IntRange(0, 1).Draw(t, "stage")]
			s.Waits = append(s.Waits, report.Wait{At: seconds(20), Elapsed: seconds(5)})
			s.Tasks = append(s.Tasks, report.Task{Attempts: []report.Attempt{{
				At: seconds(20), Elapsed: seconds(5),
				Host: name.Draw(t, "host"), Job: name.Draw(t, "job"), Slot: rapid.IntRange(0, 1).Draw(t, "slot"),
			}}})
		}
		d := newData(r, Guide{})
		for i, l := range d.Attempts.Lane {
			if want := (lane{Host: d.Attempts.Host[i], Slot: d.Attempts.Slot[i]}); d.Lanes[l] != want {
				t.Fatalf("attempt %d is in lane %+v, want %+v", i, d.Lanes[l], want)
			}
		}
		lanes := slices.Concat(d.Waits.Lane, d.Attempts.Lane)
		bars := slices.Concat(intervals(d.Waits.At, d.Waits.Elapsed), intervals(d.Attempts.At, d.Attempts.Elapsed))
		for i, a := range bars {
			for k, b := range bars[:i] {
				if lanes[i] == lanes[k] && a.From < b.To && b.From < a.To {
					t.Fatalf("%v and %v overlap in lane %d", a, b, lanes[i])
				}
			}
		}
	})
}

func TestHostsAreInTheOrderOfTheirNumbers(t *testing.T) {
	want := []string{"", "gpu", "gpu2", "GPU003", "gpu10", "r2n9", "r2n10", "r10n1"}
	var task report.Task
	for _, host := range slices.Backward(want) {
		task.Attempts = append(task.Attempts, report.Attempt{Host: host})
	}
	d := newData(&report.Report{Stages: []*report.Stage{{Tasks: []report.Task{task}}}}, Guide{})
	var got []string
	for _, l := range d.Lanes {
		got = append(got, d.Texts[l.Host])
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPackUsesFreeRowsAgain(t *testing.T) {
	rows, count := pack([]interval{{5, 9}, {0, 5}, {1, 7}, {7, 8}})
	if want := []int{0, 0, 1, 1}; count != 2 || !slices.Equal(rows, want) {
		t.Errorf("got %d rows, %v; want 2, %v", count, rows, want)
	}
}

func TestOnlyLongGapsAreFolded(t *testing.T) {
	const s = 1_000_000
	got := gaps([]interval{{9000 * s, 9060 * s}, {0, 60 * s}, {10 * s, 20 * s}, {80 * s, 100 * s}})
	if want := []interval{{100 * s, 9000 * s}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
