package slurmcmd

import (
	"os"
	"strings"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// An Allocation is the most that a job has on any one of its nodes. An amount of 0 is not known.
type Allocation struct {
	CPUs, GPUs int
	Memory     int64
}

// OwnAllocation reads that of the job which this process runs in from its environment.
func OwnAllocation() (a Allocation) {
	for group := range strings.SplitSeq(os.Getenv("SLURM_JOB_CPUS_PER_NODE"), ",") { // as in 4(x2),8
		cpus, _, _ := strings.Cut(group, "(")
		a.CPUs = max(a.CPUs, number(cpus))
	}
	a.Memory = int64(max(number(os.Getenv("SLURM_MEM_PER_NODE")), number(os.Getenv("SLURM_MEM_PER_CPU"))*a.CPUs)) << 20
	if os.Getenv("SLURM_JOB_NUM_NODES") == "1" { // other nodes may have more
		a.GPUs = number(os.Getenv("SLURM_GPUS_ON_NODE"))
	}
	return a
}

// Grant returns a usage error if a task fits on none of the nodes.
func (a Allocation) Grant(task resource.Share) error {
	const text = "the allocation has at most %s on a node, which is too little for such a task: ask for less"
	switch {
	case a.CPUs > 0 && task.CPUs > a.CPUs:
		return usage.Errorf(text, units.Count(a.CPUs, "CPU"))
	case a.Memory > 0 && task.Memory > a.Memory:
		return usage.Errorf(text, resource.FormatMemory(a.Memory)+" of memory")
	case a.GPUs > 0 && task.GPUs > float64(a.GPUs):
		return usage.Errorf(text, units.Count(a.GPUs, "GPU"))
	}
	return nil
}
