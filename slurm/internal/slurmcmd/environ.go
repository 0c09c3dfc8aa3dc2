package slurmcmd

import (
	"os"
	"slices"
	"strings"
)

// In these lists, a name that ends in "*" is a prefix.
var (
	// hidden are kept from Slurm's commands, unless they are in shown.
	hidden = []string{
		"SLURM_*", "SLURMD_*",
		// These filter or reshape answers, and can hide a live job.
		"SQUEUE_*", "SCANCEL_*", "SACCT_*", "SINFO_*", "SCONTROL_*",
		// These fight what jobfan asks of sbatch.
		"SBATCH_ARRAY_INX", "SBATCH_JOB_NAME", "SBATCH_OUTPUT", "SBATCH_ERROR", "SBATCH_INPUT", "SBATCH_OPEN_MODE",
		"SBATCH_REQUEUE", "SBATCH_NO_REQUEUE", "SBATCH_WAIT", "SBATCH_EXPORT", "SBATCH_CPUS_PER_GPU",
	}
	shown = []string{
		"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT", "SLURM_SACK_*", "SLURM_HOME", "SLURM_ROOT",
		"SLURM_ACCOUNT", "SLURM_PARTITION", "SLURM_QOS", "SLURM_HINT", "SLURM_MPI_TYPE", "SLURM_TIME_FORMAT",
		"SLURM_UMASK", "SLURM_MAX_*",
	}
	// ofTheJob say which job a task is in and what it has, so only Slurm may set them.
	ofTheJob = []string{
		"SLURM_JOB_*", "SLURM_JOBID", "SLURM_ARRAY_*", "SLURM_STEP_*", "SLURM_STEPID", "SLURM_SUBMIT_*", "SLURM_RESTART_COUNT",
		"SLURM_NODELIST", "SLURM_NNODES", "SLURM_NODEID", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS", "SLURM_TASK_PID",
		"SLURM_NTASKS*", "SLURM_NPROCS", "SLURM_TASKS_PER_NODE", "SLURM_CPUS_*", "SLURM_MEM_PER_*", "SLURM_GPUS", "SLURM_GPUS_*",
		"SLURM_TRES_PER_TASK", "SLURM_HET_SIZE", "SLURM_CLUSTER_NAME", "SLURMD_*",
	}
	// Inside a job these describe that job. Outside they are the user's.
	droppedInJob = []string{
		"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK",
		"SBATCH_MEM_BIND*", "SBATCH_CPU_BIND*", "SRUN_CPUS_PER_TASK", "SRUN_DEBUG", "PMI_*", "PMIX_*",
	}
)

// A hidden variable that the user has set is meant for the tasks: SLURM_CPU_BIND
// for their srun, and not for ours. It passes through Slurm under another name.
const (
	carriedPrefix = "JOBFAN_CARRIED_"
	// usersVariable lists those that have their names back. In a job nothing else tells them from Slurm's.
	usersVariable = "JOBFAN_USER_VARIABLES"
)

// Environ returns env for a Slurm command: without the variables that describe an
// enclosing job, change what the command answers, or fight the options of [Submit].
// Those of them that are the user's own are renamed, for [RestoreEnviron].
// SLURM_CONF and SBATCH_PARTITION stay as they are.
func Environ(env []string) []string {
	inJob, users := false, []string(nil)
	for _, entry := range env {
		switch name, value, _ := strings.Cut(entry, "="); name {
		case "SLURM_JOB_ID", "SLURM_JOBID":
			inJob = inJob || value != ""
		case usersVariable:
			users = strings.Fields(value)
		}
	}
	clean := []string{} // never nil, which os/exec would take for the whole environment
	for _, entry := range env {
		switch name, _, _ := strings.Cut(entry, "="); {
		case name == usersVariable, listed(name, ofTheJob), inJob && listed(name, droppedInJob):
		case !listed(name, hidden), listed(name, shown):
			clean = append(clean, entry)
		case !inJob, slices.Contains(users, name):
			clean = append(clean, carriedPrefix+entry)
		}
	}
	return clean
}

// RestoreEnviron gives this process the variables that [Environ] has renamed.
// It does nothing in a process that Slurm did not start for jobfan.
func RestoreEnviron() {
	var users []string
	for _, entry := range os.Environ() {
		if entry, carried := strings.CutPrefix(entry, carriedPrefix); carried {
			name, value, _ := strings.Cut(entry, "=")
			if os.Unsetenv(carriedPrefix+name) == nil && os.Setenv(name, value) == nil {
				users = append(users, name)
			}
		}
	}
	if len(users) > 0 {
		_ = os.Setenv(usersVariable, strings.Join(users, " ")) // it fails only for a NUL, which no name holds
	}
}

func listed(name string, names []string) bool {
	return slices.ContainsFunc(names, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
	})
}
