package stats_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/internal/timers/stats"
)

func TestStoredAndMergedPartsMatchTheValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var all stats.Durations
		var values []time.Duration
		var total time.Duration
		for _, size := range rapid.SliceOfN(rapid.IntRange(1, 200), 1, 3).Draw(t, "sizes") {
			var part, read stats.Durations
			for _, n := range rapid.SliceOfN(rapid.Int64Range(0, 1e15), size, size).Draw(t, "values") {
				v := time.Duration(n)
				part.Add(v)
				values, total = append(values, v), total+v
			}
			data, err := json.Marshal(part)
			if err != nil || json.Unmarshal(data, &read) != nil {
				t.Fatalf("cannot store or read %s: %v", data, err)
			}
			all.Merge(read)
		}
		slices.Sort(values)
		n := len(values)
		if all.Count() != int64(n) || all.Total() != total || all.Min() != values[0] || all.Max() != values[n-1] {
			t.Fatalf("got %d, %v, %v, %v", all.Count(), all.Total(), all.Min(), all.Max())
		}
		for _, percent := range []int{0, 7, 50, 95, 100} {
			want := values[max(0, (percent*n+99)/100-1)]
			var allowed time.Duration
			if n > 128 {
				allowed = want/100 + 1
			}
			if got := all.Quantile(float64(percent) / 100); (got - want).Abs() > allowed {
				t.Fatalf("%d%% of %d values: got %d, want %d", percent, n, got, want)
			}
		}
	})
}

func TestSizeIsBounded(t *testing.T) {
	var d stats.Durations
	for i := range 200_000 {
		d.Add(time.Duration(math.Pow(2, float64(i)*62/200_000)))
	}
	if data, err := json.Marshal(d); err != nil || len(data) > 32<<10 {
		t.Errorf("took %d bytes: %v", len(data), err)
	}
	if d.Total() != math.MaxInt64 {
		t.Errorf("the total wrapped around to %d", d.Total())
	}
}

func TestContradictionsAreRefused(t *testing.T) {
	for _, text := range []string{`{"buckets":{"3":-1}}`, `{"buckets":{"3":1}}`, `{"min":9,"buckets":{"3":200}}`} {
		if json.Unmarshal([]byte(text), new(stats.Durations)) == nil {
			t.Errorf("accepted %s", text)
		}
	}
}

func TestNamesPastTheLimitCountTogether(t *testing.T) {
	var table stats.Table
	var rows []int
	for _, name := range []string{"a", "b", "c", "a", "d"} {
		rows = append(rows, table.Add(name, time.Second, 2))
	}
	if last := table.Rows[2]; !slices.Equal(rows, []int{0, 1, 2, 0, 2}) || last.Name != stats.Others || last.Durations.Count() != 2 {
		t.Errorf("got rows %v of %v", rows, table.Rows)
	}
}
