package slurmcmd

import "testing"

func TestOwnAllocationIsItsLargestNode(t *testing.T) {
	for name, value := range map[string]string{
		"SLURM_JOB_CPUS_PER_NODE": "4(x2),8", "SLURM_JOB_NUM_NODES": "3", "SLURM_MEM_PER_NODE": "", "SLURM_MEM_PER_CPU": "256", "SLURM_GPUS_ON_NODE": "1",
	} {
		t.Setenv(name, value)
	}
	if got, want := OwnAllocation(), (Allocation{CPUs: 8, Memory: 2 << 30}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
