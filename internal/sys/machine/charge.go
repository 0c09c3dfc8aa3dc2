package machine

import (
	"cmp"
	"path"
	"strings"
	"sync"
)

// A Group is a memory cgroup that this process is in.
type Group struct {
	host host
	dir  string
}

// A Charge is what a group holds, in bytes.
type Charge struct {
	// Held cannot be dropped: it is the processes' own memory, and Shared.
	Held int64
	// Shared is shared memory, with the files in /dev/shm and any other tmpfs.
	Shared int64
	// Cache is all the rest, which is mostly the page cache.
	Cache int64
	// Peak is the most that Held and Cache have been together, or 0 if the kernel does not say.
	Peak int64
}

// MemoryGroup returns the smallest group that we are in. With none, it knows only the machine's shared memory.
var MemoryGroup = sync.OnceValue(func() Group { return thisHost().memoryGroup() })

func (h host) memoryGroup() Group {
	for _, dir := range h.cgroups("memory") {
		if h.read(dir+"/memory.stat") != "" {
			return Group{h, dir}
		}
	}
	return Group{host: h}
}

// OfJob reports whether the group belongs to a Slurm job.
func (g Group) OfJob() bool { return isOfJob(g.dir) }

// Job returns the group of the whole Slurm job that g is part of, which has the job's limit.
func (g Group) Job() Group {
	for dir := g.dir; isOfJob(dir); dir = path.Dir(dir) {
		if strings.HasPrefix(path.Base(dir), "step_") {
			return Group{g.host, path.Dir(dir)}
		}
	}
	return g
}

// Shared returns [Charge.Shared] alone.
func (g Group) Shared() int64 {
	if g.dir == "" {
		return Figure(g.host.read("/proc/meminfo"), "Shmem:") << 10
	}
	return sharedIn(g.host.read(g.dir + "/memory.stat"))
}

// Charge reads the group. Version 1 has the names that begin with total, for a group with those below it.
func (g Group) Charge() (c Charge) {
	either := func(v2, v1 string) int64 { return positive(cmp.Or(g.host.read(g.dir+v2), g.host.read(g.dir+v1))) }
	// In this order, a group that grows meanwhile is not taken for one that had a spike.
	c.Peak = either("/memory.peak", "/memory.max_usage_in_bytes")
	stat := g.host.read(g.dir + "/memory.stat")
	c.Shared = sharedIn(stat)
	c.Held = c.Shared + cmp.Or(Figure(stat, "anon "), Figure(stat, "total_rss "))
	c.Cache = max(0, either("/memory.current", "/memory.usage_in_bytes")-c.Held)
	return c
}

func sharedIn(stat string) int64 { return cmp.Or(Figure(stat, "total_shmem "), Figure(stat, "shmem ")) }

// Figure returns the number on the line of a kernel's table that begins with key, or 0.
func Figure(table, key string) int64 {
	rest, ok := strings.CutPrefix(table, key)
	if !ok {
		_, rest, _ = strings.Cut(table, "\n"+key)
	}
	line, _, _ := strings.Cut(rest, "\n")
	return positive(strings.TrimSuffix(strings.TrimSpace(line), " kB"))
}
