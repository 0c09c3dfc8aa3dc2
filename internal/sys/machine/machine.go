// Package machine says what this process may use: [CPUs], [Memory] and [GPUs].
// The answers respect containers, cgroups and an enclosing Slurm job. A source
// that cannot be read sets no limit.
package machine

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
)

// A host is where the facts come from.
type host struct {
	root   string // before each path; "" but in tests
	lookup func(variable string) (string, bool)
	cpus   int   // in our affinity mask
	memory int64 // physical, in bytes; 0 if unknown
	// groups and mounts are the text of /proc/self/cgroup and mountinfo.
	groups, mounts string
}

var thisHost = sync.OnceValue(func() host {
	return host{lookup: os.LookupEnv, cpus: runtime.NumCPU(), memory: physicalMemory()}.placed()
})

// CPUs returns the least of the CPUs in our affinity mask, the quotas of our
// cgroup and its ancestors rounded down, and what an enclosing Slurm job has
// on this node. It is at least 1.
func CPUs() int { return thisHost().usableCPUs() }

// Memory returns, in bytes, the least of the physical memory, the limits of
// our cgroup and its ancestors, and what an enclosing Slurm job has on this
// node. It is 0 if none is known.
func Memory() int64 { return thisHost().usableMemory() }

func (h host) usableCPUs() int {
	cpus := least(int64(h.cpus), h.number("SLURM_CPUS_ON_NODE"))
	for _, dir := range h.cgroups("cpu") {
		quota, period, v2 := strings.Cut(h.read(dir+"/cpu.max"), " ")
		if !v2 {
			quota, period = h.read(dir+"/cpu.cfs_quota_us"), h.read(dir+"/cpu.cfs_period_us")
		}
		if q, p := positive(quota), positive(period); q > 0 && p > 0 {
			cpus = least(cpus, max(q/p, 1))
		}
	}
	return int(max(cpus, 1))
}

func (h host) usableMemory() int64 {
	const noLimit = 1 << 62 // cgroup v1 writes "none" as a number above this
	memory := least(h.memory, h.jobMemory())
	for _, dir := range h.cgroups("memory") {
		for _, file := range []string{"/memory.max", "/memory.limit_in_bytes"} {
			if limit := positive(h.read(dir + file)); limit < noLimit {
				memory = least(memory, limit)
			}
		}
	}
	return memory
}

// jobMemory returns the bytes of an enclosing Slurm job on this node, or 0.
func (h host) jobMemory() int64 {
	cpus := h.number("SLURM_CPUS_ON_NODE")
	if cpus == 0 {
		return 0 // salloc's shell has the memory variables too, on a node that is not the job's
	}
	return least(
		h.number("SLURM_MEM_PER_NODE"),
		h.number("SLURM_MEM_PER_CPU")*cpus,
		h.number("SLURM_MEM_PER_GPU")*h.number("SLURM_GPUS_ON_NODE"),
	) << 20
}

// read returns the trimmed text of a file, or "".
func (h host) read(file string) string {
	text, _ := os.ReadFile(h.root + file)
	return strings.TrimSpace(string(text))
}

func (h host) number(variable string) int64 {
	text, _ := h.lookup(variable)
	return positive(text)
}

// positive returns the number in text, or 0 for anything else, such as the
// "max" and "-1" that mean no limit.
func positive(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

// least returns the smallest limit, where 0 is none.
func least(limits ...int64) (smallest int64) {
	for _, limit := range limits {
		if limit > 0 && (smallest == 0 || limit < smallest) {
			smallest = limit
		}
	}
	return smallest
}
