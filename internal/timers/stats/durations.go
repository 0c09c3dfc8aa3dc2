// Package stats sums up any number of durations in bounded memory. Add them to
// a [Durations], which can be stored as JSON and merged with others.
//
// The count, total, least and greatest are exact. Quantiles are exact for up to
// 128 values, and within 1% for more.
package stats

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	maxExact = 128
	// growth is the ratio of a bucket's bounds. Its middle is then within 1% of
	// all that it holds, and about 2,200 buckets span every duration.
	growth = 1.02
)

// Durations is a summary of durations. The zero value is empty and ready. A
// copy shares memory with the original; to get one of its own, Merge into a
// zero value. It is not safe for concurrent use.
type Durations struct {
	count           int64
	total, min, max time.Duration
	// exact holds the values while they are few, and buckets counts them after that.
	exact   []time.Duration
	buckets map[int]int64
}

// Add counts v. A negative one counts as 0.
func (d *Durations) Add(v time.Duration) {
	v = max(v, 0)
	d.widen(1, v, v, v)
	if d.count <= maxExact {
		d.exact = append(d.exact, v)
		return
	}
	d.spill()
	d.buckets[bucketOf(v)]++
}

// Merge counts all that other holds.
func (d *Durations) Merge(other Durations) {
	for _, v := range other.exact {
		d.Add(v)
	}
	if other.buckets == nil {
		return
	}
	d.widen(other.count, other.total, other.min, other.max)
	d.spill()
	for bucket, n := range other.buckets {
		d.buckets[bucket] += n
	}
}

func (d *Durations) widen(count int64, total, least, greatest time.Duration) {
	if d.count == 0 {
		d.min = least
	}
	d.count += count
	d.total += min(total, math.MaxInt64-d.total)
	d.min, d.max = min(d.min, least), max(d.max, greatest)
}

// spill moves the exact values into buckets.
func (d *Durations) spill() {
	if d.buckets == nil {
		d.buckets = map[int]int64{}
	}
	for _, v := range d.exact {
		d.buckets[bucketOf(v)]++
	}
	d.exact = nil
}

// bucketOf returns i for a value from growth^i up to growth^(i+1), and -1 for 0.
func bucketOf(v time.Duration) int {
	if v == 0 {
		return -1
	}
	return int(math.Log(float64(v)) / math.Log(growth))
}

// Count returns how many durations there are.
func (d Durations) Count() int64 { return d.count }

// Total returns their sum, which stops at the longest duration, 292 years.
func (d Durations) Total() time.Duration { return d.total }

// Min returns the least, or 0 if there are none.
func (d Durations) Min() time.Duration { return d.min }

// Max returns the greatest, or 0 if there are none.
func (d Durations) Max() time.Duration { return d.max }

// Quantile returns the least value that a share q of them do not exceed: 0.5
// gives the median, which of an even count is the lower of the middle two.
func (d Durations) Quantile(q float64) time.Duration {
	const slack = 1e-9 // 0.07 × 100 is a little over 7
	rank := int64(math.Ceil(min(max(q, 0), 1)*float64(d.count) - slack))
	switch {
	case rank <= 1:
		return d.min
	case rank >= d.count:
		return d.max
	case d.buckets == nil:
		return slices.Sorted(slices.Values(d.exact))[rank-1]
	}
	for _, bucket := range slices.Sorted(maps.Keys(d.buckets)) {
		if rank -= d.buckets[bucket]; rank > 0 {
			continue
		}
		if middle := math.Pow(growth, float64(bucket)+0.5); middle < float64(d.max) {
			return max(time.Duration(middle), d.min)
		}
		break
	}
	return d.max
}

// stored is the JSON form, in nanoseconds: either Values, or all the rest.
type stored struct {
	Values  []time.Duration `json:"values,omitempty"`
	Total   time.Duration   `json:"total,omitempty"`
	Min     time.Duration   `json:"min,omitempty"`
	Max     time.Duration   `json:"max,omitempty"`
	Buckets map[int]int64   `json:"buckets,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (d Durations) MarshalJSON() ([]byte, error) {
	if d.buckets == nil {
		return json.Marshal(stored{Values: d.exact})
	}
	return json.Marshal(stored{Total: d.total, Min: d.min, Max: d.max, Buckets: d.buckets})
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Durations) UnmarshalJSON(data []byte) error {
	var s stored
	if err := json.Unmarshal(data, &s); err != nil {
		return err
	}
	*d = Durations{}
	for _, v := range s.Values {
		d.Add(v)
	}
	if len(s.Buckets) == 0 {
		return nil
	}
	many := Durations{total: s.Total, min: s.Min, max: s.Max, buckets: s.Buckets}
	for _, n := range s.Buckets {
		if many.count += n; n <= 0 || many.count <= 0 {
			return errDamaged
		}
	}
	if many.count <= maxExact || s.Min < 0 || s.Max < s.Min || s.Total < s.Max {
		return errDamaged
	}
	d.Merge(many)
	return nil
}

var errDamaged = errors.New("the summary of durations contradicts itself")
