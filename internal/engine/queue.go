package engine

import (
	"slices"
	"sort"

	"github.com/jobfan/jobfan/internal/record"
)

// A queue is first in, first out. The zero queue is empty.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) len() int    { return len(q.items) - q.head }
func (q *queue[T]) empty() bool { return q.len() == 0 }
func (q *queue[T]) first() *T   { return &q.items[q.head] }
func (q *queue[T]) last() *T    { return &q.items[len(q.items)-1] }

func (q *queue[T]) push(item T) {
	if q.head > len(q.items)/2 {
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	q.items = append(q.items, item)
}

func (q *queue[T]) pop() (item T, ok bool) {
	if q.empty() {
		return item, false
	}
	item, q.items[q.head] = q.items[q.head], item
	q.head++
	return item, true
}

// A stretch is consecutive tasks of a call that have consecutive ids.
type stretch struct {
	id, index, count int
	task             *record.Task // only where no record holds it
}

// A backlog is a queue of tasks. Those of a recorded run take no memory each.
type backlog struct{ queue[stretch] }

func (b *backlog) add(e stretch) {
	if e.task == nil && !b.empty() {
		if last := b.last(); last.id+last.count == e.id && last.index+last.count == e.index {
			last.count++
			return
		}
	}
	b.push(e)
}

func (b *backlog) take() (stretch, bool) {
	for !b.empty() && b.first().count == 0 {
		b.pop()
	}
	if b.empty() || b.first().count == 1 {
		return b.pop()
	}
	first := b.first()
	taken := stretch{id: first.id, index: first.index, count: 1}
	first.id, first.index, first.count = first.id+1, first.index+1, first.count-1
	return taken, true
}

// extract removes the chosen tasks, and returns them.
func (b *backlog) extract(chosen record.TaskSet) (taken backlog) {
	var kept backlog
	for next, ok := b.take(); ok; next, ok = b.take() {
		if chosen.Has(next.id) {
			taken.add(next)
		} else {
			kept.add(next)
		}
	}
	*b = kept
	return taken
}

// extractIndex is extract for one task of a backlog whose indices rise. Every
// future of a large Submit may be cancelled, so it does not walk the backlog.
func (b *backlog) extractIndex(index int) (taken backlog) {
	items := b.items[b.head:]
	i := sort.Search(len(items), func(i int) bool { return index < items[i].index+items[i].count })
	if i == len(items) || index < items[i].index {
		return taken
	}
	found := &items[i]
	before := index - found.index
	taken.push(stretch{id: found.id + before, index: index, count: 1, task: found.task})
	after := stretch{id: found.id + before + 1, index: index + 1, count: found.count - before - 1}
	if found.count, found.task = before, nil; before == 0 {
		*found = after // which may be empty, and is then passed over
	} else if after.count > 0 {
		b.items = slices.Insert(b.items, b.head+i+1, after)
	}
	return taken
}
