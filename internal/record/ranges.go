package record

import "iter"

// Ranges is a list of numbers, kept as the first and last of each run of
// consecutive ones. A million tasks in order are one pair.
type Ranges [][2]int

// Add appends n.
func (r *Ranges) Add(n int) { r.addRange([2]int{n, n}) }

func (r *Ranges) addRange(next [2]int) {
	if last := len(*r) - 1; last >= 0 && (*r)[last][1]+1 == next[0] {
		(*r)[last][1] = next[1]
		return
	}
	*r = append(*r, next)
}

// All yields the numbers in order.
func (r Ranges) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, pair := range r {
			for n := pair[0]; n <= pair[1]; n++ {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// Index returns the position of n, from 0, or -1 if it is not listed.
func (r Ranges) Index(n int) int {
	before := 0
	for _, pair := range r {
		if pair[0] <= n && n <= pair[1] {
			return before + n - pair[0]
		}
		before += pair[1] - pair[0] + 1
	}
	return -1
}

// startsWith reports whether prefix lists the first numbers of r.
func (r Ranges) startsWith(prefix Ranges) bool {
	for i, pair := range prefix {
		if i >= len(r) || pair[0] != r[i][0] || pair[1] > r[i][1] || (pair[1] < r[i][1] && i < len(prefix)-1) {
			return false
		}
	}
	return true
}

// from returns the list without its first n numbers.
func (r Ranges) from(n int) Ranges {
	for i, pair := range r {
		if n <= pair[1]-pair[0] {
			return append(Ranges{{pair[0] + n, pair[1]}}, r[i+1:]...)
		}
		n -= pair[1] - pair[0] + 1
	}
	return nil
}
