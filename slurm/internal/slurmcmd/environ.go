package slurmcmd

import (
	"slices"
	"strings"
)

// In these lists, a name that ends in "*" is a prefix.
var (
	// Slurm describes a job in SLURM_ variables and adds more with each release,
	// so it is the ones that users and sites set that are listed.
	kept = []string{
		"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT", "SLURM_SACK_*", "SLURM_HOME", "SLURM_ROOT",
		"SLURM_ACCOUNT", "SLURM_PARTITION", "SLURM_QOS", "SLURM_HINT", "SLURM_MPI_TYPE", "SLURM_TIME_FORMAT",
		"SLURM_MAX_*",
	}
	dropped = []string{
		"SLURM_*", "SLURMD_*",
		// These filter or reshape answers, and can hide a live job.
		"SQUEUE_*", "SCANCEL_*", "SACCT_*", "SINFO_*", "SCONTROL_*",
		// These fight what jobfan asks of sbatch.
		"SBATCH_ARRAY_INX", "SBATCH_JOB_NAME", "SBATCH_OUTPUT", "SBATCH_ERROR", "SBATCH_INPUT", "SBATCH_OPEN_MODE",
		"SBATCH_REQUEUE", "SBATCH_NO_REQUEUE", "SBATCH_WAIT", "SBATCH_EXPORT", "SBATCH_CPUS_PER_GPU",
	}
	// Inside a job these describe that job. Outside they are the user's.
	droppedInJob = []string{
		"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK",
		"SBATCH_MEM_BIND*", "SBATCH_CPU_BIND*", "SRUN_CPUS_PER_TASK", "SRUN_DEBUG", "PMI_*", "PMIX_*",
	}
)

// Environ returns env without the variables that describe an enclosing job,
// change what Slurm's commands answer, or fight the options of [Submit]. The
// user's own variables stay, SLURM_CONF and SBATCH_PARTITION among them.
func Environ(env []string) []string {
	inJob := slices.ContainsFunc(env, func(entry string) bool {
		return listed(entry, []string{"SLURM_JOB_ID", "SLURM_JOBID"}) && !strings.HasSuffix(entry, "=")
	})
	// Never nil, which os/exec would take for the whole environment.
	return slices.DeleteFunc(append([]string{}, env...), func(entry string) bool {
		return listed(entry, dropped) && !listed(entry, kept) || inJob && listed(entry, droppedInJob)
	})
}

func listed(entry string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		prefix, isPrefix := strings.CutSuffix(name, "*")
		if !isPrefix {
			prefix += "="
		}
		return strings.HasPrefix(entry, prefix)
	})
}
