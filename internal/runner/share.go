package runner

import (
	"context"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/jobfan/jobfan/internal/resource"
)

// A Machine shares its room between runners that each size themselves for all
// of it, as the local stages of a pipeline do. Tasks are served in turn, so a
// large one is not starved by small ones.
type Machine struct {
	room         Room
	cpus, memory *semaphore.Weighted

	settling *semaphore.Weighted // of the one runner that takes room for all its slots
	turn     *semaphore.Weighted // of the one task that waits for GPUs
	mu       sync.Mutex
	freed    chan struct{}
	gpuLoad  []int // by device, in thousandths
}

// NewMachine returns a machine with all of its room free.
func NewMachine(room Room) *Machine {
	return &Machine{
		room: room, cpus: semaphore.NewWeighted(int64(room.CPUs)), memory: semaphore.NewWeighted(room.Memory),
		settling: semaphore.NewWeighted(1), turn: semaphore.NewWeighted(1), freed: make(chan struct{}, 1), gpuLoad: make([]int, room.GPUs),
	}
}

// settle leases every slot. Two runners that did so at once could each wait for the other's.
func (r *Runner) settle(ctx context.Context) error {
	if err := r.machine.settling.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer r.machine.settling.Release(1)
	r.resident = true
	for i := range r.slots {
		if err := r.lease(ctx, &r.slots[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) lease(ctx context.Context, s *slot) error {
	l, err := r.machine.take(ctx, r.share, r.cfg.Jobs, s.gpus)
	if err != nil {
		return context.Cause(ctx)
	}
	if s.lease = l; len(l.gpus) > 0 {
		s.show(l.gpus)
	}
	return nil
}

// A lease is what one running task holds of a Machine.
type lease struct {
	cpus, memory int64
	gpus         []int
	gpuLoad      int
}

// take waits for room for one task, by the rules of Room.Fit. A task that is too
// large for the machine gets all of it. Of the GPUs, it prefers the given ones.
func (m *Machine) take(ctx context.Context, share resource.Share, jobs int, preferred []int) (l lease, err error) {
	defer func() {
		if err != nil {
			m.give(l)
		}
	}()
	// GPUs come first: a task that waits for one should not hold CPUs meanwhile.
	if len(preferred) > 0 && len(m.gpuLoad) >= len(preferred) {
		l.gpuLoad = int(math.Min(share.GPUs, 1) * 1000)
		if l.gpus, err = m.takeGPUs(ctx, l.gpuLoad, preferred); err != nil {
			return l, err
		}
	}
	if jobs != 0 {
		return l, nil
	}
	memory, cpus := min(share.Memory, m.room.Memory), int64(min(cpusOf(share), m.room.CPUs))
	if err := m.memory.Acquire(ctx, memory); err != nil {
		return l, err
	}
	l.memory = memory
	if err := m.cpus.Acquire(ctx, cpus); err != nil {
		return l, err
	}
	l.cpus = cpus
	return l, nil
}

func (m *Machine) takeGPUs(ctx context.Context, load int, preferred []int) ([]int, error) {
	if err := m.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer m.turn.Release(1)
	for {
		if gpus := m.tryGPUs(load, preferred); gpus != nil {
			return gpus, nil
		}
		select {
		case <-m.freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (m *Machine) tryGPUs(load int, preferred []int) (gpus []int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range m.gpuLoad {
		if device := (preferred[0] + i) % len(m.gpuLoad); m.gpuLoad[device]+load <= 1000 && len(gpus) < len(preferred) {
			gpus = append(gpus, device)
		}
	}
	if len(gpus) < len(preferred) {
		return nil
	}
	for _, device := range gpus {
		m.gpuLoad[device] += load
	}
	slices.Sort(gpus)
	return gpus
}

func (m *Machine) give(l lease) {
	m.cpus.Release(l.cpus)
	m.memory.Release(l.memory)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, device := range l.gpus {
		m.gpuLoad[device] -= l.gpuLoad
	}
	select {
	case m.freed <- struct{}{}:
	default:
	}
}
