package runner

import (
	"maps"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner/warm"
)

// A bench is runners that share a machine, and the tasks that want slots in them.
type bench struct {
	t       *testing.T
	machine *Machine
	slots   map[int]*Slot
	granted chan *Slot
	last    int
}

func onBench(t *testing.T, room Room, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		room.Processes = 100
		m := &Machine{room: room, measured: true, gpuLoad: make([]int, max(1, room.GPUs))}
		test(&bench{t: t, machine: m, slots: map[int]*Slot{}, granted: make(chan *Slot, 100)})
	})
}

// runner starts no process, as a real one's guard would keep the bubble from ever being idle.
func (b *bench) runner(jobs int) *Runner {
	r := &Runner{machine: b.machine, log: new(zerolog.Nop()), place: Place{Stopped: func(int) error { return nil }}}
	b.machine.runners = append(b.machine.runners, r)
	r.Steer(Controls{Config: executor.Config{Jobs: jobs}})
	return r
}

// ask has tasks with these resources wait for slots, in order. They are numbered from 1.
func (b *bench) ask(r *Runner, resources ...string) {
	for _, text := range resources {
		set, err := resource.Parse(text)
		if err != nil {
			b.t.Fatal(err)
		}
		b.last++
		task := record.Task{ID: b.last, Resources: set}
		go func() {
			if s, err := r.Acquire(b.t.Context(), task); err == nil {
				b.granted <- s
			}
		}()
		synctest.Wait()
	}
}

func (b *bench) end(r *Runner, task int) {
	r.Release(b.slots[task])
	delete(b.slots, task)
}

func (b *bench) wantRunning(want ...int) {
	b.t.Helper()
	for synctest.Wait(); len(b.granted) > 0; {
		s := <-b.granted
		b.slots[s.task] = s
	}
	if got := slices.Sorted(maps.Keys(b.slots)); !slices.Equal(got, want) {
		b.t.Fatalf("the tasks %v run, want %v", got, want)
	}
}

func TestALargeTaskIsNotStarved(t *testing.T) {
	onBench(t, Room{CPUs: 4, Memory: 8 << 30}, func(b *bench) {
		small, large := b.runner(0), b.runner(0)
		b.ask(small, "cpus-per-task=1", "cpus-per-task=2")
		b.ask(large, "cpus-per-task=4")
		b.ask(small, "cpus-per-task=1")
		b.wantRunning(1, 2)
		b.end(small, 1)
		b.wantRunning(2)
		b.end(small, 2)
		b.wantRunning(3)
		b.end(large, 3)
		b.wantRunning(4)
	})
}

func TestMemoryIsNotOverfilled(t *testing.T) {
	onBench(t, Room{CPUs: 8, Memory: 8 << 30}, func(b *bench) {
		r := b.runner(0)
		b.ask(r, "mem=5G", "mem=3G", "mem=1G", "mem=100G", "mem=1G")
		b.wantRunning(1, 2)
		b.end(r, 2)
		b.wantRunning(1, 3)
		b.end(r, 1)
		b.end(r, 3)
		b.wantRunning(4) // one that is too large gets the whole machine
	})
}

func TestATaskThatWaitsForAGPUKeepsNoCPUIdle(t *testing.T) {
	onBench(t, Room{CPUs: 4, GPUs: 2}, func(b *bench) {
		gpu, cpu := b.runner(0), b.runner(0)
		b.ask(gpu, "gpus=0.5", "gpus=1", "gpus=2,cpus-per-task=2", "gpus=0.5")
		b.ask(cpu, "cpus-per-task=1")
		b.wantRunning(1, 2, 5)
		if first, second := b.slots[1].lease.devices, b.slots[2].lease.devices; slices.Equal(first, second) {
			b.t.Errorf("both tasks have the GPU %v", first)
		}
		b.end(gpu, 1)
		b.wantRunning(2, 5)
		b.end(gpu, 2)
		b.wantRunning(3, 5)
	})
}

func TestTheLimitChangesWithoutStoppingATask(t *testing.T) {
	onBench(t, Room{CPUs: 1}, func(b *bench) {
		r := b.runner(2)
		b.ask(r, slices.Repeat([]string{"cpus-per-task=1"}, 5)...)
		b.wantRunning(1, 2) // --jobs wins over the CPUs
		r.Steer(Controls{Config: executor.Config{Jobs: 1}})
		b.end(r, 1)
		b.wantRunning(2)
		r.Steer(Controls{Config: executor.Config{Jobs: 3}, Paused: true})
		b.wantRunning(2)
		r.Steer(Controls{Config: executor.Config{Jobs: 3}})
		b.wantRunning(2, 3, 4)
	})
}

func TestAWarmWorkerServesTasksOfOtherMemory(t *testing.T) {
	onBench(t, Room{CPUs: 2, Memory: 8 << 30}, func(b *bench) {
		r := b.runner(0)
		b.ask(r, "mem=1G", "mem=2G", "mem=6G", "mem=3G")
		b.wantRunning(1, 2)
		first, second := b.slots[1], b.slots[2]
		first.worker, second.worker = new(warm.Worker), new(warm.Worker)
		b.end(r, 1)
		b.wantRunning(2, 3)
		b.end(r, 2)
		b.wantRunning(3)
		b.end(r, 3)
		b.wantRunning(4)
		if b.slots[4] != first || first.worker == nil || second.worker == nil {
			b.t.Error("a worker was ended")
		}
	})
}

func TestALimitFromARequestDoesNotOverfillMemory(t *testing.T) {
	onBench(t, Room{CPUs: 1, Memory: 8 << 30}, func(b *bench) {
		r := b.runner(0)
		b.ask(r, "mem=3G", "mem=3G", "mem=3G")
		b.wantRunning(1)
		r.Steer(Controls{Config: executor.Config{Jobs: 3}, MindMemory: true})
		b.wantRunning(1, 2)
	})
}
