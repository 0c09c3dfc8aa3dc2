package runner

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"strconv"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner/warm"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/sys/reexec"
)

// A Slot is room for one running task. It is its holder's alone, from Acquire to Release.
type Slot struct {
	number int
	// The machine's mutex guards these. A free slot stays leased while it is reserved
	// or has a warm worker, which keeps its memory and its GPU between tasks.
	busy, leased, reserved bool
	lease                  lease
	task, width            int
	debut                  debut
	// controls are those under which the slot was given out.
	controls *Controls
	// ctx ends with parent, or when the task is stopped. It passes from task to
	// task: a new one for each would cost more than a small function does.
	parent, ctx context.Context
	cancel      context.CancelCauseFunc

	used   bool
	caller reexec.Caller
	// callWrote says that the caller's last function left timers or metrics.
	callWrote bool
	// worker serves tasks like serves.
	worker *warm.Worker
	serves record.Task
	// kills is the count of kills for memory, and ownPeak the memory of this process.
	kills, ownPeak recent
	gauge          gauge
	yielded        time.Time
	// failedLoad says why there is no worker, until an attempt has failed for that.
	failedLoad error
	// benched says that no worker starts here, so the slot is left out while others have one.
	benched bool
}

// Width returns how many tasks it may be worth asking slots for at once, this one included.
func (s *Slot) Width() int { return s.width }

// grant returns a slot for a task, or nil if it must wait. It needs the machine's mutex.
func (r *Runner) grant(w *waiter, short *shortage) *Slot {
	controls := r.controls.Load()
	if controls.Paused || r.busy >= r.limit || (r.place.Pooled && r.machine.pooled() >= r.limit) || (w.fed && r.busy >= process.MaxFed()) {
		return nil
	}
	if w.controls != controls {
		w.need, w.controls = r.need, controls
		if len(w.resources) > 0 && r.place.Slots == 0 {
			w.need = r.needOf(resource.Merge(resource.Merge(controls.Config.Resources, w.resources), controls.Resized))
		}
	}
	if r.place.Reserve && !r.reserved && !r.reserve(w.need, short) {
		return nil
	}
	s := r.freeSlot(w.need)
	if s != nil && r.restrained() && r.holdsBack(s) {
		return nil
	}
	fits := false
	if s != nil && s.leased {
		fits = r.machine.resize(&s.lease, w.need, short)
	} else if s != nil {
		s.lease, s.leased = r.machine.take(w.need, s.number, short)
		fits = s.leased
	}
	if !fits {
		r.evictIdle(s)
		return nil
	}
	s.busy, s.task, s.controls = true, w.task, controls
	r.busy++
	if s.width = w.need.width; len(w.resources) > 0 { // the next may be smaller
		s.width = max(s.width, min(r.busy+1, r.limit))
	}
	if s.parent != w.ctx || s.ctx.Err() != nil {
		if s.cancel != nil {
			s.cancel(nil)
		}
		s.parent = w.ctx
		s.ctx, s.cancel = context.WithCancelCause(w.ctx)
	}
	return s
}

// evictIdle ends the idle workers that may hold the room for a task in s. The
// slot's own goes last: two runners could wait for each other's.
func (r *Runner) evictIdle(s *Slot) {
	idle := r.busy == 0
	r.evict(func(other *Slot) bool { return other != s || (idle && r.leases() == 1) })
	for _, other := range r.machine.runners { // a later stage may wait for this one, with its workers loaded
		if idle && other.place.Rank > 0 && other.keepsLeases && other != r && len(other.queue) == 0 {
			other.evict(func(*Slot) bool { return true })
		}
	}
}

// reserve makes as many slots as there can be for a need, if there is room for all of them.
func (r *Runner) reserve(n need, short *shortage) bool {
	var slots []*Slot
	for number := 1; number <= n.width; number++ {
		l, ok := r.machine.take(n, number, short)
		if !ok {
			for _, s := range slots {
				r.machine.book(s.lease, -1)
			}
			return false
		}
		slots = append(slots, &Slot{number: number, lease: l, leased: true, reserved: true})
	}
	r.slots, r.reserved, r.keepsLeases = slots, true, true
	return true
}

// leases counts the slots that hold room.
func (r *Runner) leases() (n int) {
	for _, s := range r.slots {
		if s.leased {
			n++
		}
	}
	return n
}

// freeSlot returns the first free slot whose warm worker has the right variables
// for a need, or else the first that has no worker.
func (r *Runner) freeSlot(n need) (unleased *Slot) {
	for _, s := range r.slots[:min(len(r.slots), r.limit)] {
		switch {
		case s.busy:
		case s.leased && s.lease.share.CPUs == n.share.CPUs && s.lease.share.GPUs == n.share.GPUs:
			return s
		case !s.leased && unleased == nil:
			if unleased = s; !r.keepsLeases {
				return s
			}
		}
	}
	if unleased == nil && len(r.slots) < r.limit {
		unleased = &Slot{number: len(r.slots) + 1}
		r.slots = append(r.slots, unleased)
	}
	return unleased
}

// Release frees a slot.
func (r *Runner) Release(s *Slot) {
	if !r.rewarm(s) {
		r.free(s)
	}
}

func (r *Runner) free(s *Slot) {
	r.machine.mu.Lock()
	defer r.machine.mu.Unlock()
	s.busy, s.task = false, 0
	r.busy--
	if s.worker == nil && !s.reserved {
		r.machine.book(s.lease, -1)
		s.leased = false
	} else if r.keepsLeases = true; s.number > r.limit {
		r.evict(r.beyondLimit)
	}
	r.machine.admit()
}

func (r *Runner) beyondLimit(s *Slot) bool { return s.number > r.limit }

// evict ends the chosen warm workers that are idle, for the room that they hold. It needs the machine's mutex.
func (r *Runner) evict(chosen func(*Slot) bool) {
	for _, s := range r.slots {
		if s.leased && !s.busy && chosen(s) {
			s.busy, s.reserved = true, false
			r.busy++
			r.background.Go(func() {
				s.retire()
				r.free(s)
			})
		}
	}
}

// Idle reports whether no slot is taken.
func (r *Runner) Idle() bool {
	r.machine.mu.Lock()
	defer r.machine.mu.Unlock()
	return r.busy == 0
}

// granted returns the CPUs and the memory of the task in a slot, or of each member of a gang.
func (r *Runner) granted(s *Slot, t record.Task) (cpus int, memory int64) {
	return RoomHere().divide(s.lease.share, s.width, r.place.Job != "", membersPerNode(t.Args, r.cfg.Resources))
}

// Foresee returns what {%cpus} and {%mem} would be for a task, as far as this machine can tell.
func Foresee(cfg executor.Config, t executor.Task, inJob bool) (cpus int, memory int64) {
	room, share := RoomHere(), resource.Merge(cfg.Resources, t.Resources).Share()
	slots, _ := room.Fit(share, cfg.Jobs)
	return room.divide(share, slots, inJob, membersPerNode(t.Args, cfg.Resources))
}

// membersPerNode is 1 for a task that is no gang.
func membersPerNode(args []string, resources resource.Set) int {
	if gang, _, ok := roster.Unwrap(args); ok {
		return gang.PerNode(resource.Merge(nil, resources).Nodes())
	}
	return 1
}

// divide returns what each member of a task may use. A task that has asked for no
// memory has one slot's part of the room. Outside a job, none has more than there is.
func (room Room) divide(share resource.Share, slots int, inJob bool, members int) (cpus int, memory int64) {
	cpus, memory = share.CPUs, cmp.Or(share.Memory, room.Memory/int64(max(1, slots)))
	if !inJob {
		cpus, memory = min(cpus, room.CPUs), min(memory, cmp.Or(room.Memory, memory))
	}
	return max(1, cpus/members), max(1<<20, memory/int64(members))
}

// variables returns those that give a slot's task its own GPUs, and its number of threads.
func (r *Runner) variables(s *Slot) (vars []string) {
	share := s.lease.share
	if share.CPUs > 0 {
		if _, set := lookUp(r.base.vars, "OMP_NUM_THREADS"); !set {
			vars = append(vars, "OMP_NUM_THREADS="+strconv.Itoa(share.CPUs))
		}
	}
	if share.GPUs == 0 || len(r.gpus()) == 0 {
		return vars
	}
	gpus := r.gpus()
	own := make([]machine.GPU, min(len(gpus), int(math.Ceil(share.GPUs))))
	for i := range own {
		device := (s.number-1)*len(own) + i // in a job, which has GPUs for all its slots
		if i < len(s.lease.devices) {
			device = s.lease.devices[i]
		}
		own[i] = gpus[device%len(gpus)]
	}
	return append(vars, machine.Only(own)...)
}

// visibleGPUs returns the devices that tasks may use.
func (env environment) visibleGPUs() []machine.GPU {
	gpus := machine.GPUs()
	if changed := machine.GPUsIn(env.vars); len(changed) > 0 && len(gpus) > 0 {
		return changed // by a set-up line, perhaps
	}
	return gpus
}

// yield passes through Go's scheduler now and then. A goroutine that goes from one short process to
// the next blocks only in system calls. After 10 ms the runtime would take it for a hog, preempt it,
// and then look for more of them every 20 µs, which wakes a thread four times for each task.
func (s *Slot) yield(now time.Time) {
	if now.Sub(s.yielded) > 5*time.Millisecond {
		if !s.yielded.IsZero() {
			runtime.Gosched()
		}
		s.yielded = now
	}
}
