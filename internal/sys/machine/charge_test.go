package machine

import "testing"

func TestCharge(t *testing.T) {
	const v1Job, v2Job = "/mem/slurm/uid_1/job_7", "/cg/system.slice/slurmstepd.scope/job_7"
	for name, f := range map[string]facts{
		"v1": {
			mounts: v1Mounts, groups: "4:memory:/slurm/uid_1/job_7/step_batch/task_0",
			v1Job + "/step_batch/task_0/memory.stat": "rss 1\nshmem 2\ntotal_rss 1\ntotal_shmem 2",
			v1Job + "/memory.stat":                   "rss 0\nshmem 0\ntotal_rss_huge 5\ntotal_rss 100\ntotal_shmem 20",
			v1Job + "/memory.usage_in_bytes":         "620", v1Job + "/memory.max_usage_in_bytes": "900",
		},
		"v2": {
			mounts: v2Mount, groups: "0::/system.slice/slurmstepd.scope/job_7/step_batch/user/task_0",
			v2Job + "/step_batch/user/memory.stat": "anon 1\nshmem 2",
			v2Job + "/memory.stat":                 "anon 100\nfile 520\nshmem 20\nanon_thp 5\ninactive_anon 9",
			v2Job + "/memory.current":              "620", v2Job + "/memory.peak": "900",
		},
	} {
		own := hostWith(t, f).memoryGroup()
		if got, want := own.Job().Charge(), (Charge{Held: 120, Shared: 20, Cache: 500, Peak: 900}); got != want || !own.OfJob() || own.Shared() != 2 {
			t.Errorf("%s: the job has %+v, want %+v; of a job: %v; shared here: %d", name, got, want, own.OfJob(), own.Shared())
		}
	}
	if none := hostWith(t, facts{"/proc/meminfo": "MemTotal: 9 kB\nShmem:     3 kB"}).memoryGroup(); none.OfJob() || none.Shared() != 3<<10 {
		t.Errorf("with no cgroup, %d bytes are shared", none.Shared())
	}
}
