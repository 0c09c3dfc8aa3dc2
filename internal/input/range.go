package input

import (
	"cmp"
	"iter"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A span is the numbers from first to last, written with at least digits digits.
type span struct{ first, last, step, digits int }

var spanText = lazyregexp.New(`^([0-9]{1,15})(?:-([0-9]{1,15})(?::([0-9]{1,15}))?)?$`)

// Range is numbers, written as for a Slurm array: 1-100, the one number 5,
// 0-100:10 in steps, or several of these with commas. 001-100 keeps its zeros.
func Range(text string) (Source, error) {
	source := Source{kind: rangeSource}
	for part := range strings.SplitSeq(text, ",") {
		match := spanText().FindStringSubmatch(strings.TrimSpace(part))
		if match == nil {
			return Source{}, usage.Errorf("%q is not a range: write it like 1-100, 0-100:10 or 1,5-7, with at most 15 digits to a number", text)
		}
		s := span{first: number(match[1]), last: number(cmp.Or(match[2], match[1])), step: number(cmp.Or(match[3], "1")), digits: len(match[1])}
		if s.last < s.first {
			return Source{}, usage.Errorf("the range %s runs backwards: put the smaller number first", part)
		}
		if s.step == 0 {
			return Source{}, usage.Errorf("the range %s has a step of 0: make it 1 or more", part)
		}
		source.spans = append(source.spans, s)
		source.count += (s.last-s.first)/s.step + 1
	}
	return source, nil
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // spanText has checked them
	return n
}

func numbers(spans []span) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, s := range spans {
			for n := s.first; n <= s.last; n += s.step {
				text := strconv.Itoa(n)
				if !yield(strings.Repeat("0", max(s.digits-len(text), 0)) + text) {
					return
				}
			}
		}
	}
}
