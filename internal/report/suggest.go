package report

import (
	"maps"
	"math"
	"strconv"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
)

const (
	// workerMemory is the least that is left in a job's mem for jobfan's own worker and Slurm's.
	workerMemory = 50 << 20
	leastMemory  = 128 << 20
	headroom     = 1.25
	// tickError is by how much a CPU time may be too long, as the kernel counts some in ticks.
	tickError = 20 * time.Millisecond
)

// A request is what a task asks for, with its amounts read once.
type request struct {
	resource.Set
	resource.Share
	time time.Duration
}

func newRequest(s resource.Set) request { return request{s, s.Share(), s.Time()} }

// A use is an attempt with what it had to work with.
type use struct {
	*Attempt
	asked request
	// worker is nil outside Slurm.
	worker *worker
	// late says that earlier tasks had used some of its job's time.
	late bool
	// partial says that its memory and CPU time are only lower bounds.
	partial bool
	// overhead is what its writer needed beside its tasks.
	overhead record.Overhead
	// nodeShare is the part of a gang that its fullest node has, and 1 for any other task.
	nodeShare float64
}

// need returns the memory that a job should have for a task whose peak was so high.
func (u use) need(peak int64) int64 {
	roomy := func(bytes int64) int64 { return int64(float64(bytes) * headroom) }
	return roomy(max(peak, u.overhead.SetUp)) + max(workerMemory, roomy(u.overhead.Worker)+workerMemory/2)
}

// An advisor works out the resources that would serve all tasks of a stage.
type advisor struct {
	// shared holds the options on which all tasks agree, and most the largest amounts.
	shared     resource.Set
	most       request
	cpusDiffer bool

	// informed says that some attempt succeeded or met a limit.
	informed bool
	// unmeasured says that some task's memory could not be measured.
	unmeasured bool
	memory     int64
	time       time.Duration
	cores      float64
	// timed and untimed are the lengths of the successes whose CPU time is known, and of the rest.
	timed, untimed time.Duration
}

// add takes in a task, what it asks for now, and its attempts in order.
func (ad *advisor) add(asks request, uses []use) {
	if ad.shared == nil {
		ad.shared, ad.most = resource.Merge(nil, asks.Set), asks
	}
	maps.DeleteFunc(ad.shared, func(key, value string) bool {
		own, ok := asks.Set[key]
		return !ok || own != value
	})
	ad.cpusDiffer = ad.cpusDiffer || asks.CPUs != ad.most.CPUs
	ad.most.Memory, ad.most.time = max(ad.most.Memory, asks.Memory), max(ad.most.time, asks.time)

	// The amount suggested after hitting a limit stands until a success shows what is enough.
	var memory int64
	var limit time.Duration
	for _, u := range uses {
		peak := u.Memory()
		switch {
		case u.Cause == executor.CauseOutOfMemory:
			ad.informed, memory = true, max(memory, 2*u.asked.Memory, 2*peak)
			ad.memory = max(ad.memory, u.asked.Memory+1)
			ad.unmeasured = ad.unmeasured || memory == 0
		case u.Cause == executor.CauseTimeLimit && !u.late:
			ad.informed, limit = true, max(limit, 2*u.asked.time, 2*u.Elapsed)
		case u.State == record.Succeeded:
			if memory > 0 && u.worker != nil && u.asked.Memory > 0 {
				memory = u.asked.Memory
			}
			if limit > 0 && u.asked.time > 0 {
				limit = u.asked.time
			}
			ad.addSuccess(u)
		}
		if peak > 0 {
			ad.memory = max(ad.memory, u.need(peak))
		}
	}
	ad.memory, ad.time = max(ad.memory, memory), max(ad.time, limit)
}

func (ad *advisor) addSuccess(u use) {
	ad.informed = true
	ad.unmeasured = ad.unmeasured || u.PeakMemory == 0 || u.partial
	if u.CPU == 0 || u.partial {
		ad.untimed += u.Elapsed
	} else {
		ad.timed += u.Elapsed
	}
	ad.cores = max(ad.cores, u.nodeShare*u.CPU.Seconds()/(u.Elapsed+tickError).Seconds())

	// The limit is the job's, so the set-up and the job's earlier attempts count.
	took := u.Elapsed
	if w := u.worker; w != nil {
		took = max(took, u.At+u.Elapsed-w.wait.At-w.wait.Elapsed)
	}
	limit := tidyTime(2*took + time.Minute)
	// A limit that served is not raised, as the partition may allow no more.
	// Packed jobs fill theirs, and are then replaced.
	if u.worker != nil && u.worker.packed {
		took = u.Elapsed
	}
	if took.Seconds()*headroom <= u.asked.time.Seconds() {
		limit = min(limit, u.asked.time)
	}
	ad.time = max(ad.time, limit)
}

// suggest returns a value for --job-resources, or "" if no attempt has shown
// anything. Nothing is lowered unless the stage has succeeded whole, and was measured.
func (ad *advisor) suggest(whole bool) string {
	if !ad.informed {
		return ""
	}
	changes, cpus := resource.Set{}, max(ad.most.CPUs, 1)
	if _, perGPU := ad.shared["cpus-per-gpu"]; !perGPU && !ad.cpusDiffer {
		// Subtract 0.3, or the headroom would give a second CPU to a task that fills just one.
		roomy := max(1, int(math.Ceil(ad.cores*headroom-0.3)))
		// A few calls that were too quick to time say nothing. With no mem, a job's memory follows its CPUs.
		known := ad.untimed < ad.timed/20 && (!ad.unmeasured || ad.most.Memory > 0)
		if used := int(math.Round(ad.cores)); used > cpus {
			cpus, changes["cpus-per-task"] = used, strconv.Itoa(used)
		} else if whole && roomy < cpus && known {
			cpus, changes["cpus-per-task"] = roomy, strconv.Itoa(roomy)
		}
	}

	memory, limit := ad.memory, ad.time
	if !whole || ad.unmeasured {
		memory = max(memory, ad.most.Memory)
	}
	if !whole {
		limit = max(limit, ad.most.time)
	}
	if memory != ad.most.Memory {
		memory = tidyMemory(memory)
	}
	if _, perCPU := ad.shared["mem-per-cpu"]; perCPU && !ad.cpusDiffer && memory > 0 {
		changes["mem-per-cpu"] = resource.FormatMemory((memory + int64(cpus) - 1) / int64(cpus))
	} else if memory > 0 && (!ad.unmeasured || ad.most.Memory > 0) {
		changes["mem"] = resource.FormatMemory(memory)
	}
	if limit > 0 {
		changes["time"] = resource.FormatTime(limit)
	}
	return resource.Merge(ad.shared, changes).String()
}

// tidyMemory rounds up to a power of two, or to one and a half times one.
func tidyMemory(bytes int64) int64 {
	size := int64(leastMemory)
	for ; size < min(bytes, 1<<56); size *= 2 {
		if between := size + size/2; between >= bytes {
			return between
		}
	}
	return size
}

// tidyTime rounds up to a limit that a person would type.
func tidyTime(d time.Duration) time.Duration {
	const day = 24 * time.Hour
	for _, minutes := range []time.Duration{5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 360, 480, 720, 1080} {
		if d <= minutes*time.Minute {
			return minutes * time.Minute
		}
	}
	return (d + day - 1).Truncate(day)
}
