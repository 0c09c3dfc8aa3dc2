package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/timers/stats"
	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

// maxProgramTimers bounds the names of the timers that a program has stopped outside its tasks.
const maxProgramTimers = 1000

// timerSums holds the timers of all tasks by name.
type timerSums map[string]stats.Durations

// add counts an attempt's timers and gives it their spans, each before those inside it.
func (sums timerSums) add(a *Attempt, timers []record.Timer) {
	for _, t := range timers {
		name := string(t.Name)
		sum := sums[name]
		sum.Merge(t.Durations)
		sums[name] = sum
		for _, span := range t.Spans {
			offset := max(0, span[0].Time().Sub(a.Began))
			a.Spans = append(a.Spans, Span{name, a.At + offset, max(0, span[1].Duration())})
		}
	}
	slices.SortFunc(a.Spans, func(x, y Span) int { return cmp.Or(cmp.Compare(x.At, y.At), cmp.Compare(y.Elapsed, x.Elapsed)) })
}

// addFile counts the timers in a file, which most runs do not have.
func (sums timerSums) addFile(path string) {
	var table stats.Table
	_, _ = timerfile.Read(path, func(s timerfile.Span) { table.Add(s.Name, s.Length, maxProgramTimers) })
	for _, row := range table.Rows {
		sum := sums[row.Name]
		sum.Merge(row.Durations)
		sums[row.Name] = sum
	}
}

// list returns the timers of the stages, and then those of the tasks, the longest first.
func (sums timerSums) list(stages []*Stage) (timers []Timer) {
	isStage := map[string]bool{}
	for _, s := range stages {
		if isStage[s.Name] = true; s.Wall > 0 {
			timers = append(timers, Timer{s.Name, 1, s.Wall, s.Wall, s.Wall, s.Wall, s.Wall})
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(sums), func(a, b string) int {
		return cmp.Or(cmp.Compare(sums[b].Total(), sums[a].Total()), cmp.Compare(a, b))
	}) {
		d := sums[name]
		if isStage[name] { // one sum of both would count the same time twice
			name += " (in tasks)"
		}
		timers = append(timers, Timer{name, d.Count(), d.Total(), d.Min(), d.Quantile(0.5), d.Quantile(0.95), d.Max()})
	}
	return timers
}
