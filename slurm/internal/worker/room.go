package worker

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"strconv"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/sys/reexec"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// slotsFor returns how many tasks run at once on this node. It is an error if not even one fits.
func slotsFor(spec record.Worker) (int, error) {
	if !spec.Fill {
		return spec.Slots, nil
	}
	room, task := runner.RoomHere(), resource.Set(spec.Resources).Share()
	if cpus, err := strconv.Atoi(os.Getenv("SLURM_CPUS_ON_NODE")); err == nil && cpus > 0 {
		room.CPUs = cpus
	}
	// A site may give a job GPUs, and set no variable that names them.
	gpus, _ := strconv.Atoi(os.Getenv("SLURM_GPUS_ON_NODE"))
	const lacks = "a task asks for %s, and the job has %v on this node"
	switch need := int(math.Ceil(task.GPUs)); {
	case task.CPUs > room.CPUs:
		return 0, fmt.Errorf(lacks, units.Count(task.CPUs, "CPU"), room.CPUs)
	case need > max(room.GPUs, gpus):
		return 0, fmt.Errorf(lacks, units.Count(need, "GPU"), max(room.GPUs, gpus))
	case room.Memory > 0 && task.Memory/10*9 > room.Memory: // a site's cgroups may hold a little back
		return 0, fmt.Errorf(lacks, resource.FormatMemory(task.Memory)+" of memory", resource.FormatMemory(room.Memory))
	}
	slots, _ := room.Fit(task, 0)
	return min(slots, cmp.Or(spec.Slots, slots)), nil
}

var gpusRole = reexec.Role("slurm-gpus", func([]string) error {
	_, err := fmt.Print(slurmcmd.AllGPUs(context.Background(), os.Getenv("SLURM_JOB_ID")))
	return err
})

// AllGPUsCommand returns the command that prints [slurmcmd.AllGPUs] in a batch script.
func AllGPUsCommand(binary string) []string { return []string{binary, gpusRole} }
