package report

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A period is a stretch of work. Its ends count from 1970.
type period struct{ from, to time.Duration }

// covering returns the least period that holds both. The zero period holds nothing.
func (p period) covering(q period) period {
	if p == (period{}) {
		return q
	}
	return period{min(p.from, q.from), max(p.to, q.to)}
}

type periods []period

// union returns the same time as periods that are in order and apart, which
// the other methods need.
func (ps periods) union() (merged periods) {
	for _, p := range slices.SortedFunc(slices.Values(ps), func(a, b period) int { return cmp.Compare(a.from, b.from) }) {
		if n := len(merged) - 1; n >= 0 && p.from <= merged[n].to {
			merged[n].to = max(merged[n].to, p.to)
		} else {
			merged = append(merged, p)
		}
	}
	return merged
}

func (ps periods) length() time.Duration { return ps.before(math.MaxInt64) }

// before returns how much of the periods had passed at a moment.
func (ps periods) before(moment time.Duration) (sum time.Duration) {
	for _, p := range ps {
		sum += max(0, min(p.to, moment)-p.from)
	}
	return sum
}
