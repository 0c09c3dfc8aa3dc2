package timing

import (
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/timers/stats"
	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

const maxNames = 1000

// A Summary sums up the stopped timers of one name. Median and P95 are the
// least durations that 50% and 95% of them do not exceed: exact up to a Count
// of 128, and within 1% beyond. The other fields are always exact.
type Summary struct {
	Name                         string
	Count                        int64
	Total, Min, Median, P95, Max time.Duration
}

var stopped struct {
	sync.Mutex
	stats.Table
}

func count(s timerfile.Span) {
	stopped.Lock()
	defer stopped.Unlock()
	stopped.Add(timerfile.Cut(s.Name), s.Length, maxNames)
}

// Summaries sums up all the timers that this process has stopped, by name, in
// the order of each name's first stop.
//
// Memory does not grow with the number of stops. To bound it, names are cut at
// 200 bytes, and those after the first 1,000 count together as "(other timers)".
func Summaries() []Summary {
	stopped.Lock()
	defer stopped.Unlock()
	summaries := make([]Summary, len(stopped.Rows))
	for i, r := range stopped.Rows {
		d := r.Durations
		summaries[i] = Summary{
			Name: r.Name, Count: d.Count(), Total: d.Total(),
			Min: d.Min(), Median: d.Quantile(0.5), P95: d.Quantile(0.95), Max: d.Max(),
		}
	}
	return summaries
}
