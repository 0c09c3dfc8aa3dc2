package runner

import (
	"reflect"
	"slices"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/resource"
)

// Controls are how tasks are to be run from now on.
type Controls struct {
	// Config is settled. Only its Jobs, Resources, Retries and Timeout ever change.
	Config executor.Config
	// Resized is laid over the resources of each task.
	Resized map[string]string
	// MindMemory admits tasks by their memory even if Config.Jobs is set, as it is
	// by a request that only meant to slow the run down.
	MindMemory bool
	// Paused starts no attempt for now. Draining starts no more tasks, and lets
	// those that have begun make their retries.
	Paused, Draining bool
}

// Steer applies new controls to the attempts that have not started, and stops
// the tasks for which Place.Stopped now gives a reason. It does not wait.
func (r *Runner) Steer(c Controls) {
	r.machine.mu.Lock()
	if old := r.controls.Load(); old == nil || !reflect.DeepEqual(*old, c) {
		r.controls.Store(&c)
		r.need, r.limit = r.needOf(resource.Merge(nil, c.Config.Resources)), r.machine.room.Processes
		if r.place.Slots > 0 {
			r.limit = r.place.Slots
		} else if c.Config.Jobs > 0 {
			r.limit = min(r.limit, c.Config.Jobs)
		}
		r.evict(r.beyondLimit)
	}
	r.machine.mu.Unlock()
	r.sweep()
}

// sweep ends the tasks that must not go on, wherever they are, and admits those that now can.
func (r *Runner) sweep() {
	r.machine.mu.Lock()
	defer r.machine.mu.Unlock()
	for i, w := range slices.Backward(r.queue) {
		if err := r.refusal(w); err != nil {
			r.answer(i, nil, err)
		}
	}
	for _, s := range r.slots {
		if reason := r.place.Stopped(s.task); reason != nil && s.task != 0 {
			s.cancel(reason)
		}
	}
	for task, cancel := range r.delayed {
		if reason := r.place.Stopped(task); reason != nil {
			cancel(reason)
		}
	}
	r.machine.admit()
}

// needOf says what the user asks for and does not get, once. It needs the machine's mutex.
func (r *Runner) needOf(resources resource.Set) need {
	const mostWarnings = 5 // a table may have a size for each task
	if r.place.Slots > 0 {
		return need{share: resources.Share(), width: r.place.Slots}
	}
	n, warnings := r.machine.needOf(resources.Share(), r.controls.Load())
	if room := r.machine.room; n.cpus > 0 && n.width == room.Processes && n.width < room.CPUs/n.cpus {
		warnings = append(warnings, fewerSlots(n.width, room.CPUs/n.cpus))
	}
	for _, warning := range warnings {
		if len(r.warned) < mostWarnings && !slices.Contains(r.warned, warning) {
			r.warned = append(r.warned, warning)
			r.log.Warn().Msg(warning)
		}
	}
	return n
}

// Width returns how many tasks can run at once, if they ask for nothing of their own.
func (r *Runner) Width() int {
	r.machine.mu.Lock()
	defer r.machine.mu.Unlock()
	return r.need.width
}
