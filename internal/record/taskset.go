package record

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// A TaskSet is a set of task numbers, kept as the first and last of each run of
// consecutive ones, in order. No method but Add changes its receiver.
type TaskSet [][2]int

// ParseTaskSet reads a list such as "5,7-9".
func ParseTaskSet(text string) (TaskSet, error) {
	var pairs [][2]int
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 31)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 31)
		if firstErr != nil || lastErr != nil || first < 1 || last < first {
			return nil, errors.New("want the numbers of tasks, which count from 1, as in 5,7-9")
		}
		pairs = append(pairs, [2]int{int(first), int(last)})
	}
	return TaskSet{}.Union(pairs), nil
}

// String returns what ParseTaskSet reads.
func (s TaskSet) String() string {
	items := make([]string, len(s))
	for i, pair := range s {
		if items[i] = strconv.Itoa(pair[0]); pair[1] > pair[0] {
			items[i] += "-" + strconv.Itoa(pair[1])
		}
	}
	return strings.Join(items, ",")
}

// Phrase names the tasks for a reader, briefly: "task 5", or "4 tasks (5,7-9)".
func (s TaskSet) Phrase() string {
	const most = 10
	switch {
	case s.Count() == 1:
		return "task " + s.String()
	case len(s) > most:
		return fmt.Sprintf("%d tasks (%s,...)", s.Count(), s[:most])
	}
	return fmt.Sprintf("%d tasks (%s)", s.Count(), s)
}

// Add adds a number. It is quick for one above all others.
func (s *TaskSet) Add(n int) {
	if last := len(*s) - 1; last < 0 || n > (*s)[last][1] {
		(*Ranges)(s).Add(n)
	} else {
		*s = s.Union(TaskSet{{n, n}})
	}
}

// Has reports whether n is in the set.
func (s TaskSet) Has(n int) bool {
	i := s.search(n)
	return i < len(s) && s[i][0] <= n
}

// search returns the index of the first pair that does not end before n.
func (s TaskSet) search(n int) int {
	return sort.Search(len(s), func(i int) bool { return n <= s[i][1] })
}

// All yields the numbers in order.
func (s TaskSet) All() iter.Seq[int] { return Ranges(s).All() }

// Count returns the number of tasks.
func (s TaskSet) Count() (n int) {
	for _, pair := range s {
		n += pair[1] - pair[0] + 1
	}
	return n
}

// Union returns the set with more ranges, which may come in any order.
func (s TaskSet) Union(more [][2]int) (all TaskSet) {
	pairs := slices.Concat([][2]int(s), more)
	slices.SortFunc(pairs, func(a, b [2]int) int { return a[0] - b[0] })
	for _, pair := range pairs {
		if last := len(all) - 1; last >= 0 && pair[0] <= all[last][1]+1 {
			all[last][1] = max(all[last][1], pair[1])
		} else {
			all = append(all, pair)
		}
	}
	return all
}

// Within returns the numbers of s that other has too.
func (s TaskSet) Within(other TaskSet) TaskSet { return s.Minus(s.Minus(other)) }

// Minus returns the numbers of s that other lacks.
func (s TaskSet) Minus(other TaskSet) (rest TaskSet) {
	for _, pair := range s {
		for i := other.search(pair[0]); i < len(other) && other[i][0] <= pair[1]; i++ {
			if other[i][0] > pair[0] {
				rest = append(rest, [2]int{pair[0], other[i][0] - 1})
			}
			pair[0] = other[i][1] + 1
		}
		if pair[0] <= pair[1] {
			rest = append(rest, pair)
		}
	}
	return rest
}
