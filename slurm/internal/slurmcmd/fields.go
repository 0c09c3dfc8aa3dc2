package slurmcmd

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// rows cuts output into rows of n fields between "|", the last of which may
// hold more of them. Shorter lines are headings or a site's notices.
func rows(output string, n int) [][]string {
	var all [][]string
	for line := range strings.Lines(output) {
		if fields := strings.SplitN(line, "|", n); len(fields) == n {
			for i := range fields {
				fields[i] = strings.TrimSpace(fields[i])
			}
			all = append(all, fields)
		}
	}
	return all
}

// settings reads entries of the form key=value.
func settings(entries []string) map[string]string {
	m := make(map[string]string, len(entries))
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		m[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return m
}

// number is 0 for the words that Slurm writes where there is no number.
func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

// seconds reads a setting such as "30" or "30 sec".
func seconds(text string) time.Duration {
	return time.Duration(number(strings.TrimSuffix(text, " sec"))) * time.Second
}

// unixTime is zero for a time that is not set.
func unixTime(text string) time.Time {
	if n := number(text); n > 0 {
		return time.Unix(int64(n), 0)
	}
	return time.Time{}
}

var memoryForm = lazyregexp.New(`^(\d{1,12}(?:\.\d+)?)([KMGT]?)$`)

// memory reads a size from an answer, where it may have a fraction: "1.50G".
func memory(text string) int64 {
	m := memoryForm().FindStringSubmatch(text)
	if m == nil {
		return 0
	}
	n, _ := strconv.ParseFloat(m[1], 64)
	shift := 10 + 10*strings.Index("KMGT", cmp.Or(m[2], "M"))
	return int64(min(math.Ldexp(n, shift), 1<<62))
}

// maxIndex is the highest index that any Slurm allows.
const maxIndex = 4_000_000

var indexRange = lazyregexp.New(`^(\d{1,7})(?:-(\d{1,7})(?::(\d{1,7}))?)?$`)

// expand returns the indices in a list such as "1,3-5,10-20:2".
func expand(list string) []int {
	var indices []int
	for part := range strings.SplitSeq(list, ",") {
		m := indexRange().FindStringSubmatch(part)
		if m == nil {
			continue // the "..." of a list that was cut
		}
		first := number(m[1])
		last, stride := min(max(first, number(m[2])), maxIndex), max(number(m[3]), 1)
		for i := first; i <= last && len(indices) <= maxIndex; i += stride {
			indices = append(indices, i)
		}
	}
	return indices
}
