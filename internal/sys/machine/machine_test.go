package machine

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"pgregory.net/rapid"
)

// facts are files, whose names begin with a slash, and variables. A real
// machine shows one layout of cgroups, so the others are laid out by hand.
type facts map[string]string

const (
	gib      = 1 << 30
	mounts   = "/proc/self/mountinfo"
	groups   = "/proc/self/cgroup"
	v2Mount  = "30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	v1Mounts = v2Mount +
		"31 24 0:27 / /set rw - cgroup cgroup rw,cpuset\n" +
		"32 24 0:28 / /cpu rw - cgroup cgroup rw,cpu,cpuacct\n" +
		"33 24 0:29 / /mem rw - cgroup cgroup rw,memory\n"
)

// hostWith returns a machine of 16 CPUs and 64 GiB.
func hostWith(t *testing.T, f facts) host {
	h := host{root: t.TempDir(), cpus: 16, memory: 64 * gib}
	h.lookup = func(name string) (string, bool) { value, ok := f[name]; return value, ok }
	for name, text := range f {
		if filepath.IsAbs(name) {
			write(t, h.root+name, text)
		}
	}
	return h.placed()
}

func write(t rapid.TB, file, text string) {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestLimits(t *testing.T) {
	for name, test := range map[string]struct {
		facts  facts
		cpus   int
		memory int64
	}{
		"no cgroups": {nil, 16, 64 * gib},
		"v2 ancestors": {facts{
			mounts: v2Mount, groups: "0::/a/b",
			"/cg/a/b/cpu.max": "max 100000", "/cg/a/cpu.max": "250000 100000",
			"/cg/a/b/memory.max": "2147483648", "/cg/a/memory.max": "max", "/cg/memory.max": "1073741824",
		}, 2, gib},
		"less than a CPU": {facts{mounts: v2Mount, groups: "0::/", "/cg/cpu.max": "5000 100000"}, 1, 64 * gib},
		"v1 beside v2": {facts{
			mounts: v1Mounts, groups: "0::/\n3:cpuset:/x\n2:cpu,cpuacct:/a/b\n1:memory:/m:1",
			"/cpu/a/b/cpu.cfs_quota_us": "-1", "/cpu/a/b/cpu.cfs_period_us": "100000",
			"/cpu/a/cpu.cfs_quota_us": "150000", "/cpu/a/cpu.cfs_period_us": "50000",
			"/mem/m:1/memory.limit_in_bytes": "1073741824", "/mem/memory.limit_in_bytes": "9223372036854771712",
		}, 3, gib},
		"a container's part of the tree": {facts{
			mounts: "1 0 0:1 /docker/a /other rw - cgroup cgroup rw,memory\n" +
				`2 0 0:1 /docker/ab /my\040mem rw - cgroup cgroup rw,memory`,
			groups: "1:memory:/docker/ab", "/my mem/memory.limit_in_bytes": "1073741824",
		}, 16, gib},
		"outside the namespace": {facts{mounts: v2Mount, groups: "0::/../a", "/cg/memory.max": "1"}, 16, 64 * gib},
		"a job":                 {facts{"SLURM_CPUS_ON_NODE": "4", "SLURM_MEM_PER_NODE": "300"}, 4, 300 << 20},
		"memory by the CPU":     {facts{"SLURM_CPUS_ON_NODE": "4", "SLURM_MEM_PER_CPU": "256"}, 4, gib},
		"memory by the GPU":     {facts{"SLURM_CPUS_ON_NODE": "1", "SLURM_MEM_PER_GPU": "512", "SLURM_GPUS_ON_NODE": "2"}, 1, gib},
		"a job above the node":  {facts{"SLURM_CPUS_ON_NODE": "99", "SLURM_MEM_PER_NODE": "0"}, 16, 64 * gib},
		"salloc's shell":        {facts{"SLURM_MEM_PER_NODE": "300"}, 16, 64 * gib},
	} {
		h := hostWith(t, test.facts)
		if cpus, memory := h.usableCPUs(), h.usableMemory(); cpus != test.cpus || memory != test.memory {
			t.Errorf("%s: got %d CPUs and %d bytes, want %d and %d", name, cpus, memory, test.cpus, test.memory)
		}
	}
}

func TestOddFilesNeverRaiseALimit(t *testing.T) {
	h := hostWith(t, nil)
	odd := rapid.StringMatching(`(0::/| - |cgroup2?|/cg|/|\.\.|:|max|-1|0|[0-9]{1,20}| |\n){0,12}`)
	rapid.Check(t, func(t *rapid.T) {
		write(t, h.root+mounts, odd.Draw(t, "mounts")+"\n"+v2Mount)
		write(t, h.root+groups, "0::/\n"+odd.Draw(t, "groups"))
		write(t, h.root+"/cg/cpu.max", odd.Draw(t, "cpu"))
		write(t, h.root+"/cg/memory.max", odd.Draw(t, "memory"))
		if cpus, memory := h.usableCPUs(), h.usableMemory(); cpus < 1 || cpus > h.cpus || memory < 1 || memory > h.memory {
			t.Errorf("got %d CPUs and %d bytes", cpus, memory)
		}
	})
}

func TestMemoryKills(t *testing.T) {
	const (
		v1Counter = "oom_kill_disable 0\nunder_oom 0\noom_kill "
		v2Counter = "low 0\nhigh 0\nmax 9\noom 7\noom_kill "
	)
	for _, test := range []struct {
		group, file, counter string
		ofJob                bool
	}{
		{"1:memory:/slurm/uid_0/job_5/step_batch", "/mem/slurm/uid_0/job_5/step_batch/memory.oom_control", v1Counter, true},
		{"0::/slurmstepd.scope/job_5/step_0/user", "/cg/slurmstepd.scope/job_5/memory.events", v2Counter, true},
		{"0::/slurmstepd.scope/s5K1KKYAYG5D00/step_0", "/cg/slurmstepd.scope/s5K1KKYAYG5D00/step_0/memory.events", v2Counter, true},
		{"0::/my_job_5", "/cg/my_job_5/memory.events", v2Counter, false},
	} {
		h := hostWith(t, facts{mounts: v1Mounts, groups: test.group, test.file: test.counter + "2\noom_group_kill 1"})
		kills, ok := h.memoryKills()
		if !ok || kills.Count() != 2 || kills.OfJob() != test.ofJob {
			t.Errorf("%s: found %v, count %d, of a job %v", test.group, ok, kills.Count(), kills.OfJob())
		}
		if write(t, h.root+test.file, test.counter+"13"); kills.Count() != 13 {
			t.Errorf("%s: the count became %d, want 13", test.group, kills.Count())
		}
	}
	old := facts{mounts: v1Mounts, groups: "1:memory:/", "/mem/memory.oom_control": "oom_kill_disable 0\nunder_oom 0"}
	if kills, ok := hostWith(t, old).memoryKills(); ok || kills.Count() != 0 {
		t.Error("found a counter on a kernel that has none")
	}
}

func TestThisMachine(t *testing.T) {
	if cpus := CPUs(); cpus < 1 || cpus > runtime.NumCPU() {
		t.Errorf("got %d of %d CPUs", cpus, runtime.NumCPU())
	}
	if memory := Memory(); memory <= 0 || memory > physicalMemory() {
		t.Errorf("got %d of %d bytes", memory, physicalMemory())
	}
}
