package slurm

import (
	"iter"
	"maps"

	"github.com/jobfan/jobfan/internal/record"
)

// spans is a list of attempts, in which those at consecutive tasks share an element.
type spans []record.Span

func (s *spans) add(id int, try record.Try) {
	if n := len(*s); n > 0 {
		if last := &(*s)[n-1]; last.First+last.Count == id && sameTry(last.Try, try) {
			last.Count++
			return
		}
	}
	*s = append(*s, record.Span{First: id, Count: 1, Try: try})
}

func sameTry(a, b record.Try) bool {
	return a.Attempt == b.Attempt && a.Retries == b.Retries && a.Requeues == b.Requeues &&
		a.Alone == b.Alone && a.Found == b.Found && maps.Equal(a.Grown, b.Grown) && maps.Equal(a.Resized, b.Resized)
}

func (s spans) count() (n int) {
	for _, span := range s {
		n += span.Count
	}
	return n
}

func (s spans) all() iter.Seq2[int, record.Try] {
	return func(yield func(int, record.Try) bool) {
		for _, span := range s {
			for id := span.First; id < span.First+span.Count; id++ {
				if !yield(id, span.Try) {
					return
				}
			}
		}
	}
}

// take removes and returns the first n attempts.
func (s *spans) take(n int) (taken spans) {
	for n > 0 && len(*s) > 0 {
		first := &(*s)[0]
		piece := *first
		piece.Count = min(n, first.Count)
		taken = append(taken, piece)
		n -= piece.Count
		first.First += piece.Count
		first.Count -= piece.Count
		if first.Count == 0 {
			*s = (*s)[1:]
		}
	}
	return taken
}
