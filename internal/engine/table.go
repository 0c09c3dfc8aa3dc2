package engine

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// A handle is what the engine knows of a task by its number.
type handle uint8

const (
	ended handle = iota // or not taken in
	open
	// The others are open too, and are to be stopped for a reason.
	futureCancelled
	cancelled
	dropped
)

var stopReasons = [...]error{
	futureCancelled: errors.New("its future was cancelled"),
	cancelled:       record.ErrTaskCancelled,
	dropped:         executor.ErrDropped,
}

// A table holds a handle for each task that is open, in a byte: a million may
// wait at once. It is safe for concurrent use, and calls nothing.
type table struct {
	mu    sync.Mutex
	pages map[int]*page
	// moved counts the tasks that have ended, and those that came when none was open.
	moved int
	// stopping counts the tasks that are to be stopped, which spares most look-ups the lock.
	stopping atomic.Int64
}

const pageSize = 256

type page struct {
	handles [pageSize]handle
	open    int
}

// set gives a task a handle, and returns the one that it had. A task that has ended can only be opened.
func (t *table) set(id int, h handle) (old handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.pages[id/pageSize]
	if p != nil {
		old = p.handles[id%pageSize]
	}
	switch {
	case old == ended && h != open:
		return old
	case p == nil:
		if p = new(page); len(t.pages) == 0 {
			t.moved++
		}
		t.pages[id/pageSize] = p
	}
	p.handles[id%pageSize] = h
	if old > open {
		t.stopping.Add(-1)
	}
	if h > open {
		t.stopping.Add(1)
	}
	if old == ended {
		p.open++
	} else if h == ended {
		t.moved++
		if p.open--; p.open == 0 {
			delete(t.pages, id/pageSize)
		}
	}
	return old
}

func (t *table) moves() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.moved
}

// count returns how many tasks are open.
func (t *table) count() (n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.pages {
		n += p.open
	}
	return n
}

func (t *table) get(id int) handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.pages[id/pageSize]; p != nil {
		return p.handles[id%pageSize]
	}
	return ended
}

// stopped returns why an open task is to be stopped, or nil.
func (t *table) stopped(id int) error {
	if t.stopping.Load() == 0 {
		return nil
	}
	return stopReasons[t.get(id)]
}
