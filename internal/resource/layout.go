package resource

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file is about the options that spread a job over nodes and over Slurm's
// own tasks, which are called ranks here: the processes that srun would start.

var rankKeys = []string{"ntasks", "ntasks-per-node", "ntasks-per-gpu"}

// HasRanks reports whether the job is for a task that starts several processes with srun or mpirun.
func (s Set) HasRanks() bool {
	return slices.ContainsFunc(s.given(rankKeys), func(key string) bool { return s[key] != "1" || key == "ntasks-per-gpu" })
}

// ForOneTask returns what the job of one task must ask for. Its GPUs are on the node
// where the task runs, unless it asks for several nodes or ranks, and so spreads itself.
func (s Set) ForOneTask() Set {
	job := Merge(nil, s)
	if gpus := job["gpus-per-task"]; gpus != "" && len(job.given(rankKeys)) == 0 { // sbatch would want their number
		job.rename("gpus-per-task", "gpus-per-node")
	}
	ranks := job["ntasks"]
	spreads := job.Nodes() > 1 || job["nodefile"] != "" || job["ntasks-per-gpu"] != "" || (ranks != "" && ranks != "1")
	switch {
	case spreads, countGPUs("gpus", job["gpus"]) <= 1:
	case job["nodes"] == "":
		job["nodes"] = "1"
	case job["nodes"] != "1":
		job.rename("gpus", "gpus-per-node")
	}
	return job
}

func (s Set) rename(from, to string) {
	s[to] = s[from]
	delete(s, from)
}

// ForSlot returns what one slot takes of a job in which jobfan starts the processes,
// ready for [Set.Times]. It leaves out the ranks that [Set.CheckSlot] allows.
func (s Set) ForSlot() Set {
	slot := Merge(nil, s)
	for _, key := range rankKeys {
		delete(slot, key)
	}
	if nodes := slot.Nodes(); nodes > 1 && slot["nodes"] == "" {
		slot["nodes"] = strconv.Itoa(nodes)
	}
	if slot.Share().GPUs == 0 { // it would keep each slot from getting a CPU
		delete(slot, "cpus-per-gpu")
	}
	return slot
}

// CheckSlot returns a usage error for an option that cannot describe one slot of
// a job. Ranks may only say what jobfan does anyway: start one process on each node,
// or so many in all and on each node. what is the word for such a process.
func (s Set) CheckSlot(what string, all, perNode int) error {
	const ranks = "jobfan starts each %[1]s itself, as one process: remove it, and give a %[1]s's CPUs as cpus-per-task"
	allowed := map[string][]int{"ntasks": {1, s.Nodes(), all}, "ntasks-per-node": {1, perNode}, "ntasks-per-gpu": {1}}
	for _, key := range s.given(rankKeys) {
		if n, _ := parseCount(s[key]); !slices.Contains(allowed[key], n) && !strings.Contains(s[key], "{") {
			return usage.Errorf("job resource %[2]s=%[3]s: "+ranks, what, key, s[key])
		}
	}
	if gpus := s["gpus-per-socket"]; gpus != "" {
		return usage.Errorf("job resource gpus-per-socket=%s: jobfan must know how many GPUs a %s takes: write gpus", gpus, what)
	}
	if s["nodes"] == "" && (s["nodefile"] != "" || strings.Contains(s["nodelist"], "/")) {
		return usage.Errorf("jobfan must know how many nodes the file of nodes lists: add nodes=N to the job resources")
	}
	return nil
}

var (
	hostEntry = lazyregexp.New(`(?:[^,\s\[]|\[[^\]]*\])+`)
	hostRange = lazyregexp.New(`\[([^\]]*)\]`)
)

// countHosts returns the number of names in a list such as "a,n[1-3,7]".
func countHosts(list string) (total int) {
	const most = 1 << 24 // keeps the products from overflowing
	for _, entry := range hostEntry().FindAllString(list, -1) {
		names := 1
		for _, ranges := range hostRange().FindAllStringSubmatch(entry, -1) {
			count := 0
			for span := range strings.SplitSeq(ranges[1], ",") {
				from, to, _ := strings.Cut(span, "-")
				low, _ := parseCount(from)
				high, _ := parseCount(to)
				count += max(1, high-low+1)
			}
			names = min(names*min(count, most), most)
		}
		total += names
	}
	return total
}
