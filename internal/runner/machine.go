package runner

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// A Machine admits tasks by their size, so that together they take no more CPUs,
// memory and GPUs than it has. The local stages of a pipeline share one. Tasks
// are served in turn, so a large one is not starved by small ones.
type Machine struct {
	// mu also guards the queues and slots of the runners.
	mu sync.Mutex
	// room lacks memory and GPUs until a task asks for them: a short run would
	// notice the time that measuring them takes.
	room     Room
	measured bool

	cpus    int   // in use
	memory  int64 // in use
	gpuLoad []int // by device, in thousandths

	restraint

	runners []*Runner
	// waiting counts the tasks in the runners' queues, and arrivals all that ever were.
	waiting, arrivals int
}

// NewMachine returns what this process may use, with all of it free.
func NewMachine() *Machine {
	return &Machine{room: Room{CPUs: machine.CPUs(), Processes: process.MaxRunning()}, restraint: newRestraint()}
}

// A need is what a task holds of a Machine while it runs.
type need struct {
	share  resource.Share
	cpus   int
	memory int64
	// gpus is the number of devices, and gpuLoad the thousandths of each.
	gpus, gpuLoad int
	// width is how many such tasks can run at once.
	width int
}

const wholeGPU = 1000

// needOf follows the rules of Room.Fit. A task that is too large for the machine gets all of it.
func (m *Machine) needOf(share resource.Share, c *Controls) (n need, warnings []string) {
	if !m.measured && (share.Memory > 0 || share.GPUs > 0) {
		m.room, m.measured = RoomHere(), true
		// Where there is no GPU, the tasks that ask for one take turns as if there were one.
		m.gpuLoad = make([]int, max(1, m.room.GPUs))
	}
	n.share = share
	n.width, warnings = m.room.Fit(share, c.Config.Jobs)
	if c.Config.Jobs == 0 {
		n.cpus = min(cpusOf(share), m.room.CPUs)
	}
	if c.Config.Jobs == 0 || c.MindMemory {
		n.memory = min(share.Memory, m.room.Memory)
	}
	if n.memory > 0 {
		n.width = min(n.width, int(m.room.Memory/n.memory))
	}
	if share.GPUs > 0 {
		n.gpus, n.gpuLoad = min(int(math.Ceil(share.GPUs)), len(m.gpuLoad)), wholeGPU
		if m.room.GPUs > 0 {
			n.gpuLoad = int(min(share.GPUs, 1) * wholeGPU)
		}
	}
	return n, warnings
}

// A lease is a need that has been met.
type lease struct {
	need
	devices []int
}

// A shortage says what tasks that came earlier are waiting for. Later ones must
// leave that to them, and may have the rest.
type shortage struct{ gpus, cpusOrMemory bool }

// take meets a need if there is room, and otherwise adds to short. Of the GPUs,
// each slot prefers its own, which spreads fractions of one over all.
func (m *Machine) take(n need, slot int, short *shortage) (l lease, ok bool) {
	var devices []int
	for i := 0; i < len(m.gpuLoad) && len(devices) < n.gpus; i++ {
		if device := ((slot-1)*n.gpus + i) % len(m.gpuLoad); m.gpuLoad[device]+n.gpuLoad <= wholeGPU {
			devices = append(devices, device)
		}
	}
	// GPUs come first: a task that waits for one should not keep CPUs idle meanwhile.
	if n.gpus > 0 && (short.gpus || len(devices) < n.gpus) {
		short.gpus = true
		return l, false
	}
	full := m.cpus+n.cpus > m.room.CPUs || m.memory+n.memory > m.room.Memory
	if (n.cpus > 0 || n.memory > 0) && (short.cpusOrMemory || full) {
		short.cpusOrMemory, short.gpus = true, short.gpus || n.gpus > 0
		return l, false
	}
	slices.Sort(devices)
	l = lease{n, devices}
	m.book(l, 1)
	return l, true
}

// resize makes a lease meet a need for other CPUs or memory, if there is room.
func (m *Machine) resize(l *lease, n need, short *shortage) bool {
	moreCPUs, moreMemory := n.cpus-l.cpus, n.memory-l.memory
	full := m.cpus+moreCPUs > m.room.CPUs || m.memory+moreMemory > m.room.Memory
	if (moreCPUs > 0 || moreMemory > 0) && (short.cpusOrMemory || full) {
		short.cpusOrMemory = true
		return false
	}
	m.cpus, m.memory, l.need = m.cpus+moreCPUs, m.memory+moreMemory, n
	return true
}

// book adds a lease to what is in use, or with a sign of -1 takes it off.
func (m *Machine) book(l lease, sign int) {
	m.cpus += sign * l.cpus
	m.memory += int64(sign) * l.memory
	for _, device := range l.devices {
		m.gpuLoad[device] += sign * l.gpuLoad
	}
}

// pooled counts the slots that are taken in the runners which share one limit.
func (m *Machine) pooled() (busy int) {
	for _, r := range m.runners {
		if r.place.Pooled {
			busy += r.busy
		}
	}
	return busy
}

// admit gives slots to the waiting tasks that can have them: those of the highest rank, and then those that have waited longest.
func (m *Machine) admit() {
	if m.waiting == 0 {
		return
	}
	var short shortage
	candidates := slices.DeleteFunc(slices.Clone(m.runners), func(r *Runner) bool { return len(r.queue) == 0 })
	for len(candidates) > 0 {
		r := slices.MinFunc(candidates, func(a, b *Runner) int {
			return cmp.Or(b.place.Rank-a.place.Rank, a.queue[0].arrival-b.queue[0].arrival)
		})
		s := r.grant(r.queue[0], &short)
		if s != nil {
			r.answer(0, s, nil)
		}
		if s == nil || len(r.queue) == 0 {
			candidates = slices.DeleteFunc(candidates, func(other *Runner) bool { return other == r })
		}
	}
}
