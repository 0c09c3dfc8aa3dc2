package shape

import (
	"os"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// ofTheJob holds options that only sbatch and salloc can honour, and without which a task may go wrong.
var ofTheJob = []string{
	"bb", "bbf", "begin", "constraint", "container", "dependency", "exclude", "export", "export-file", "get-user-env", "hold",
	"licenses", "nodefile", "nodelist", "propagate", "signal", "tmp",
}

// shownIn holds the variables that show what a job has of other options.
var shownIn = [][2]string{
	{"account", "SLURM_JOB_ACCOUNT"}, {"partition", "SLURM_JOB_PARTITION"}, {"qos", "SLURM_JOB_QOS"}, {"reservation", "SLURM_JOB_RESERVATION"},
}

// checkInAllocation returns a usage error if a task cannot have its resources in the job that this process runs in.
func checkInAllocation(task resource.Set) error {
	const cure = "give it to salloc or sbatch, and here remove it or add %s=false"
	for _, key := range ofTheJob {
		if value, given := task[key]; given && (key != "export" || !strings.EqualFold(value, "ALL")) {
			return usage.Errorf("--use-allocation submits no job, so it cannot honour the job resource %s: "+cure, key, key)
		}
	}
	for _, shown := range shownIn {
		key, has := shown[0], os.Getenv(shown[1])
		if asked := strings.ToLower(task[key]); asked != "" && has != "" && !strings.Contains(asked, "{") &&
			!slices.Contains(strings.Split(asked, ","), strings.ToLower(has)) {
			return usage.Errorf("--use-allocation runs tasks in this job, whose %s is %s, not %s: "+cure, key, has, task[key], key)
		}
	}
	return slurmcmd.OwnAllocation().Grant(task.Share())
}
