package runner

import (
	"slices"
	"sync"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/warm"
)

// Workers shows how a runner's warm workers are doing. Its zero value is ready
// for use, and any goroutine may ask it.
type Workers struct {
	mu     sync.Mutex
	bySlot map[int]workerState
	// loaded says that, under KeepWarm, the first load is over in every slot.
	loaded bool
}

// A workerState is what others may know of a slot's worker.
type workerState struct {
	serves  record.Task
	loading bool
	worker  *warm.Worker // nil unless it became ready
}

func (w *Workers) set(slot int, state workerState) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bySlot == nil {
		w.bySlot = map[int]workerState{}
	}
	w.bySlot[slot] = state
}

// count returns how many workers are ready and how many load. With a task, it counts only those that could serve it.
func (w *Workers) count(t *record.Task) (ready, loading int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, state := range w.bySlot {
		switch {
		case t != nil && !sameWorker(state.serves, *t):
		case state.loading:
			loading++
		case alive(state.worker):
			ready++
		}
	}
	return ready, loading
}

// Ready returns how many workers have loaded and still run, busy or not.
func (w *Workers) Ready() int {
	ready, _ := w.count(nil)
	return ready
}

// Loaded reports whether a pool's first load is over: each slot has had a worker, or has been left out.
func (w *Workers) Loaded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.loaded
}

func (w *Workers) setLoaded() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loaded = true
}

func sameWorker(a, b record.Task) bool {
	return slices.Equal(a.Args, b.Args) && slices.Equal(a.Env, b.Env) && a.Dir == b.Dir && a.Container == b.Container
}

func alive(w *warm.Worker) bool {
	if w == nil {
		return false
	}
	select {
	case <-w.Done():
		return false
	default:
		return true
	}
}
