package runner

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// Running returns the numbers of the tasks that have started. Any goroutine may call it.
func (r *Runner) Running() (tasks []int) {
	r.machine.mu.Lock()
	for _, s := range r.slots {
		if s.busy && s.task != 0 {
			tasks = append(tasks, s.task)
		}
	}
	r.machine.mu.Unlock()
	// Those that hold a slot and wait for their worker or their turn came last.
	unstarted := 0
	if r.isPacing() {
		unstarted++
	}
	slices.Sort(tasks)
	return tasks[:max(0, len(tasks)-unstarted)]
}

// isPacing reports whether a task waits for Config.Delay to pass.
func (r *Runner) isPacing() bool {
	r.paceMu.Lock()
	defer r.paceMu.Unlock()
	return time.Until(r.nextStart) > r.cfg.Delay
}

// Waiting returns a phrase to follow "Waiting for ", or "" if tasks wait only
// for a slot or for the end of a pause. Any goroutine may call it.
func (r *Runner) Waiting() string {
	var reasons []string
	if r.isPacing() {
		reasons = append(reasons, "the delay between starts")
	}
	r.machine.mu.Lock()
	defer r.machine.mu.Unlock()
	if len(r.delayed) > 0 {
		var tasks record.TaskSet
		for _, id := range slices.Sorted(maps.Keys(r.delayed)) {
			tasks.Add(id)
		}
		reasons = append(reasons, "the delay before a retry of "+tasks.Phrase())
	}
	if held := r.held(); held != "" {
		reasons = append(reasons, held)
	} else if len(r.queue) > 0 && r.busy < r.limit && !r.controls.Load().Paused {
		if lack := r.lack(r.queue[0].need); lack != "" {
			reasons = append(reasons, fmt.Sprintf("%s for task %d", lack, r.queue[0].task))
		}
	}
	return strings.Join(reasons, ", and for ")
}

// lack names the room that a waiting task needs, or is "" if that is only the
// CPUs which this runner's own tasks have. It needs the machine's mutex.
func (r *Runner) lack(n need) string {
	switch m := r.machine; {
	case n.memory > 0 && m.memory+n.memory > m.room.Memory:
		return "room in memory"
	case n.gpus > 0:
		return "a free GPU"
	case r.busy == 0:
		return "room that other stages hold"
	}
	return ""
}
