package process

import (
	"os"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/sys/machine"
)

// A Scope says what belongs to a task that is measured.
type Scope int

// Each scope includes those before it. A cgroup counts only if it is a Slurm job's.
const (
	Unmeasured Scope = iota
	// OwnTree is the task's session, and those that its processes have started.
	OwnTree
	// OwnCgroup is all in our cgroup but this process.
	OwnCgroup
	// OwnJob is all in our Slurm job on this node but this process.
	OwnJob
)

// Usage is what the processes of a task have used together. A figure that is not known is 0.
type Usage struct {
	CPU time.Duration // user and system
	// PeakMemory counts a shared page once. It has the files in /dev/shm and mapped files, but no other cache.
	PeakMemory int64
	// Partial says that the task had work done out of sight, so the figures are only lower bounds.
	Partial bool
}

// Beside returns the usage of two nodes: the CPU time of both, and the memory of the fuller.
func (u Usage) Beside(other Usage) Usage {
	return Usage{u.CPU + other.CPU, max(u.PeakMemory, other.PeakMemory), u.Partial || other.Partial}
}

// A Meter measures a tree of processes, by samples and by the peaks that the kernel keeps between them.
type Meter struct {
	root  int
	scope Scope
	began time.Time

	// reading is held while the processes are read, which blocks if one is stuck. Only the sampler waits for it.
	reading sync.Mutex
	tree    tree
	// gone is the CPU time of processes for which no other in the tree has waited.
	gone time.Duration
	// unmapped is what the last sample found beside the processes, written the most that
	// they can have put into files in memory, and charge what it read of their cgroup.
	unmapped, written int64
	charge            machine.Charge

	mu    sync.Mutex
	usage Usage
	// now is the memory at the last reading, and largest the highest peak of one process.
	now, largest int64
	// floor is the peak that a worker had when it was ready, and idle says that it waits for a request.
	floor int64
	idle  bool

	// These are for the goroutine that makes requests. mark is the CPU time as of marked,
	// tried is when it was last to be set, and ended when the last request did.
	mark                 time.Duration
	marked, tried, ended time.Time
}

func newMeter(root int, scope Scope) *Meter {
	if scope == Unmeasured || !measurable {
		return nil
	}
	m := &Meter{root: root, scope: scope, began: time.Now()}
	sampler.add(m)
	return m
}

// Meter returns the task's meter. That of one which is not measured is nil, and knows nothing.
func (p *Process) Meter() *Meter { return p.meter }

// MeasureSelf measures this process with the tasks that it starts, until stop is called.
func MeasureSelf(scope Scope) (stop func() Usage) {
	m := newMeter(os.Getpid(), scope)
	return func() Usage {
		m.glance()
		m.stop()
		return m.complete(Exit{}, 0)
	}
}

// OwnMemory returns the peak of this process alone, and how much of it is now the pages of files.
func OwnMemory() (peak, mapped int64) {
	f, _ := footprintOf(os.Getpid())
	return f.peak, f.mapped
}

// Memory returns what the processes held at the last reading, and their peak.
func (m *Meter) Memory() (now, peak int64) {
	if m == nil {
		return 0, 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.now, m.usage.PeakMemory
}

// sample reads all that belongs to the task, and returns the time until it is worth doing again.
func (m *Meter) sample(known lineage, shared sharedMemory) time.Duration {
	m.reading.Lock()
	defer m.reading.Unlock()
	before, _ := m.Memory()
	cache := m.charge.Cache
	now := m.read(known, &shared)

	m.mu.Lock()
	defer m.mu.Unlock()
	switch change := max(now-before, before-now, m.charge.Cache-cache); {
	case change > max(now/50, 2<<20):
		return quickGap
	case m.idle:
		return idleGap
	}
	return min(max(time.Since(m.began)/2, quickGap), steadyGap)
}

// glance reads only the processes that are known, and nothing that is slow. It reports false if the sampler is at it.
func (m *Meter) glance() bool {
	if m == nil || !m.reading.TryLock() {
		return false
	}
	defer m.reading.Unlock()
	m.read(lineage{}, nil)
	return true
}

// read takes in a reading, which is a glance if shared is nil, and returns the present memory.
func (m *Meter) read(known lineage, shared *sharedMemory) (now int64) {
	former := m.tree
	m.tree = known.treeOf(m.root, former)
	var peak int64
	switch s := m.tree.sum(); {
	case shared != nil:
		if s.doubtful() {
			s = m.tree.apportion(s)
		}
		held, spike := m.readCgroup()
		now = max(s.total()+m.filesInMemory(*shared, s.shared), held)
		m.unmapped, peak = now-s.total(), spike
	case s.doubtful():
		now, _ = m.Memory()
	default:
		now = s.total() + m.unmapped
	}

	var largest, spikes int64
	var cpu time.Duration
	var partial bool
	for pid, f := range m.tree {
		cpu, partial = cpu+f.cpu, partial || f.delegates
		if old := former[pid]; f.peak != old.peak {
			// Its peak lay between the readings, and so may those of the others. Shared memory that it has let go is still there.
			if largest = max(largest, f.peak); old.shared <= old.resident/10 {
				spikes += max(0, f.peak-f.resident)
			}
		}
	}
	for pid, old := range former {
		_, lives := m.tree[pid]
		if _, waitedFor := former[old.Parent]; !lives && !waitedFor && pid != m.root {
			m.gone += old.cpu
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.now, m.largest = now, max(m.largest, largest)
	m.usage = Usage{max(m.usage.CPU, cpu+m.gone), max(m.usage.PeakMemory, now+spikes, largest, peak), m.usage.Partial || partial}
	return now
}

// filesInMemory returns the task's part of the shared memory that it has not mapped. The kernel
// does not say whose that is, so a task answers for as much as it can have written.
func (m *Meter) filesInMemory(shared sharedMemory, mapped int64) int64 {
	unmapped := shared.growth - mapped
	if unmapped < 1<<20 {
		return 0
	}
	var written int64
	for pid := range m.tree {
		written += writtenBy(pid)
	}
	m.written = max(m.written, written)
	own := min(unmapped, m.written)
	if machine.MemoryGroup().OfJob() { // the job must hold it all, however it came there
		own = max(own, shared.growth/int64(shared.tasks)-mapped)
	}
	return own
}

// readCgroup returns what the task holds by the word of a cgroup that it has to
// itself, and any peak that it has had there since the last reading.
func (m *Meter) readCgroup() (held, spike int64) {
	group := machine.MemoryGroup()
	if m.scope < OwnCgroup || !group.OfJob() {
		return 0, 0
	}
	if m.scope == OwnJob {
		group = group.Job()
	}
	old := m.charge
	m.charge = group.Charge()
	self, _ := footprintOf(os.Getpid())
	// The kernel's peak includes the page cache, so it tells nothing while that changes.
	const steady = 8 << 20
	if c := m.charge; old.Peak > 0 && c.Peak > old.Peak && max(c.Cache-old.Cache, old.Cache-c.Cache) < steady {
		spike = c.Peak - max(c.Cache, old.Cache) - self.private
	}
	return m.charge.Held - self.private, spike
}

// stop ends the sampling, with a last look at a task that has lasted. Its first process must not have been reaped.
func (m *Meter) stop() {
	if m == nil {
		return
	}
	defer sampler.remove(m)
	if m.reading.TryLock() {
		defer m.reading.Unlock()
		if m.tree != nil {
			m.read(lineage{}, new(sampler.sharedNow()))
		}
	}
}

// complete returns the usage of a task that has ended, given what the kernel says of it, and the bytes that it has faulted in.
func (m *Meter) complete(exit Exit, touched int64) Usage {
	if m == nil {
		return exit.Usage
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	u := m.usage
	if u.CPU = max(u.CPU, exit.CPU); m.largest == 0 {
		// It was never seen alive. But it cannot have held a page that it had not touched.
		u.PeakMemory = max(u.PeakMemory, exit.MaxRSS, touched)
	} else if exit.MaxRSS > m.largest { // a process has grown after its last sample
		u.PeakMemory = max(exit.MaxRSS, u.PeakMemory+exit.MaxRSS-m.largest)
	}
	m.usage = u
	return u
}
