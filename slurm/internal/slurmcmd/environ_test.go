package slurmcmd

import (
	"os"
	"slices"
	"testing"
)

func TestEnvironOfSlurmsCommands(t *testing.T) {
	own := []string{"HOME=/h", "SLURM_CONF=/c", "SBATCH_PARTITION=a", "SBATCH_WAIT_ALL_NODES=1", "SLURM_MAX_ARRAY_SIZE=2"}
	stale := []string{"SLURM_CPUS_PER_TASK=2", "SLURMD_NODENAME=n1"}
	forTasks := []string{"SLURM_CPU_BIND=x", "SBATCH_WAIT=1", "SQUEUE_STATES=R"}
	carried := []string{"JOBFAN_CARRIED_SLURM_CPU_BIND=x", "JOBFAN_CARRIED_SBATCH_WAIT=1", "JOBFAN_CARRIED_SQUEUE_STATES=R"}
	gpus := []string{"CUDA_VISIBLE_DEVICES=1"}
	env := slices.Concat(stale, own, gpus, forTasks)
	if got := Environ(env); !slices.Equal(got, slices.Concat(own, gpus, carried)) {
		t.Errorf("outside a job: %q", got)
	}
	if got := Environ(append(env, "SLURM_JOB_ID=4")); !slices.Equal(got, own) {
		t.Errorf("inside a job: %q", got)
	}
}

func TestUsersVariablesPassThroughEveryJob(t *testing.T) {
	for name, value := range map[string]string{
		"SLURM_JOB_ID": "4", "SLURM_CPU_BIND": "Slurm's", "SLURM_LABELIO": "Slurm's", carriedPrefix + "SLURM_CPU_BIND": "a=b c", usersVariable: "",
	} {
		t.Setenv(name, value)
	}
	RestoreEnviron()
	next := Environ(os.Environ())
	if got := os.Getenv("SLURM_CPU_BIND"); got != "a=b c" || !slices.Contains(next, carriedPrefix+"SLURM_CPU_BIND=a=b c") ||
		slices.Contains(next, carriedPrefix+"SLURM_LABELIO=Slurm's") {
		t.Errorf("this process has %q, and the next job %q", got, next)
	}
}
