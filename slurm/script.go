package slurm

import (
	"strings"

	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
	"github.com/jobfan/jobfan/slurm/internal/worker"
)

// script returns the batch script of an array.
func script(o arraySpec) string {
	line := []string{"exec"}
	if o.shape.Nodes > 1 {
		// A binding would keep GPUs from the worker, which divides them among its slots.
		line = append(line, "env", "-u", "SLURM_GPU_BIND", "-u", "SLURM_TRES_BIND")
		// srun does not inherit the CPUs per task in every release.
		share := `${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"}`
		if o.shape.Fill {
			// Where srun does inherit them, it ignores --whole.
			line, share = append(line, "-u", "SLURM_CPUS_PER_TASK", "-u", "SLURM_TRES_PER_TASK"), "--whole"
		}
		line = append(line, "srun", `--nodes="$SLURM_JOB_NUM_NODES"`, `--ntasks="$SLURM_JOB_NUM_NODES"`, share)
		line = append(line, slurmcmd.StepOptions...)
		if o.shape.Fill && o.shape.Task.Share().GPUs > 0 {
			line = append(line, "$("+shellWords(worker.AllGPUsCommand(o.binary)...)+")")
		}
	}
	line = append(line, shellWords(worker.Command(o.binary, o.run, o.Submission)...))
	line = append(line, `"$SLURM_ARRAY_TASK_ID"`, `"${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"`)
	return scriptOf(line...)
}

// scriptOf returns a batch script of one line. It is bash, as sh would drop exported functions such as "module".
func scriptOf(line ...string) string { return "#!/usr/bin/env bash\n" + strings.Join(line, " ") + "\n" }

func shellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = escape.ShellWord(word)
	}
	return strings.Join(quoted, " ")
}
