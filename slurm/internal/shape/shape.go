// Package shape works out which Slurm job a configuration asks for. The slurm
// strategy submits that job, and --dry-run prints it.
package shape

import (
	"cmp"
	"os"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// Settle returns cfg with its Slurm fields in their one spelling and their
// defaults filled in, or a usage error if they cannot work.
func Settle(cfg executor.Config) (executor.Config, error) {
	if cfg.Strategy == "slurm+batching" && cfg.Pack == 0 {
		if cfg.Jobs <= 0 {
			return cfg, usage.Errorf("slurm+batching needs --jobs, the number of Slurm jobs to run the tasks in")
		}
		cfg.Pack, cfg.Jobs = cfg.Jobs, 0
	}
	cfg.Strategy, cfg.Jobs = "slurm", max(cfg.Jobs, 0)
	cfg.Resources = resource.Merge(nil, cfg.Resources)
	switch {
	case cfg.UseAllocation && os.Getenv("SLURM_JOB_ID") == "":
		return cfg, usage.Errorf("--use-allocation works only inside a Slurm job: start jobfan under salloc or sbatch, or leave the flag out")
	case cfg.UseAllocation:
		if err := checkInAllocation(cfg.Resources); err != nil {
			return cfg, err
		}
		cfg.Pack, cfg.Resources["nodes"] = 1, cmp.Or(os.Getenv("SLURM_JOB_NUM_NODES"), "1")
	case len(cfg.Resources) == 0:
		return cfg, usage.Errorf(`the slurm strategy needs to know what one task takes, for example --job-resources '{"mem": "1G"}'`)
	}
	if cfg.Linger > 0 && cfg.Pack == 0 {
		return cfg, usage.Errorf("--linger keeps a packed job for more tasks, and here each task has a job of its own: add --pack N, or leave --linger out")
	}
	if limit := resource.Set(cfg.Resources).Time(); limit > 0 && cfg.CheckpointLead >= limit {
		return cfg, usage.Errorf("--checkpoint-lead %v leaves no time to work in a job of %v: lower it, or raise time", cfg.CheckpointLead, limit)
	}
	// Each node of a packed job has at least one slot, and --jobs counts them all.
	if nodes := resource.Set(cfg.Resources).Nodes(); cfg.Pack > 0 && cfg.Jobs > 0 {
		if cfg.Jobs < nodes {
			return cfg, usage.Errorf("--jobs %d is less than one task on each of a job's %d nodes: raise it, or ask for fewer nodes", cfg.Jobs, nodes)
		}
		cfg.Pack = min(cfg.Pack, cfg.Jobs/nodes)
	}
	if job := Of(cfg, cfg.Resources, false); job.shared() {
		if err := job.Task.CheckSlot("task", 1, 1); err != nil {
			return cfg, usage.Errorf("%w\na task can have such a job to itself, without --pack", err)
		}
	}
	cfg.MaxQueued = cmp.Or(cfg.MaxQueued, 1000)
	return cfg, nil
}

// A Job is the shape of the jobs for one kind of task.
type Job struct {
	// Task is what one task needs, and Resources what the job asks for.
	Task, Resources resource.Set
	// Packed says that the job runs many tasks, with a worker on each of its Nodes.
	Packed bool
	Nodes  int
	// Slots is the number on each node. With Fill it is only a limit, if not 0,
	// and there are as many as fit.
	Slots int
	Fill  bool

	pack int
}

// Of returns the job for tasks that need the given resources under a settled
// cfg. With alone, it runs one task at a time.
func Of(cfg executor.Config, task resource.Set, alone bool) Job {
	j := Job{Task: task, Packed: cfg.Pack > 0, Nodes: 1, Slots: 1, pack: cfg.Pack}
	if j.Packed {
		j.Nodes, j.Fill = task.Nodes(), task.Exclusive() || cfg.UseAllocation
		if cfg.Jobs > 0 {
			j.Slots = max(1, cfg.Jobs/(cfg.Pack*j.Nodes))
		} else if j.Fill {
			j.Slots = 0
		}
	}
	switch {
	case !j.Packed, !j.shared() && task.HasRanks():
		j.Resources = task.ForOneTask()
	case alone: // one slot on one node, and no more memory than the task's own
		j.Nodes, j.Slots, j.Fill = 1, 1, false
		j.Resources = resource.Merge(task, resource.Set{"nodes": "false", "exclusive": "false"}).ForSlot().Times(1)
	default:
		j.Resources = j.forSlots()
	}
	// The worker gets the signal in the place of its tasks. On several nodes it is a step, and not the batch script.
	if notice, ok := task.Notice(); ok && (notice.Batch || j.Nodes > 1) {
		notice.Signal, notice.Batch = notice.Carrier(), j.Nodes == 1
		j.Resources["signal"] = notice.String()
	}
	return j
}

// shared reports whether the job may run several tasks at once.
func (j Job) shared() bool { return j.Slots != 1 || j.Nodes > 1 }

// forSlots returns what a packed job asks for.
func (j Job) forSlots() resource.Set {
	slot := j.Task.ForSlot()
	if nodes := slot["nodes"]; nodes != "" && !strings.Contains(nodes, "{") {
		slot["nodes"] = strconv.Itoa(j.Nodes) // of a range, as the workers are counted in advance
	}
	job, memory := slot.Times(j.Slots), slot.Share().Memory
	switch {
	case !j.Fill || memory == 0:
		return job
	case j.Slots == 0: // all of it: exclusive alone gives only the CPUs and GPUs
		memory = 0
	case slot["mem"] != "":
		return job
	default: // Slurm would multiply by all the CPUs or GPUs of the node
		memory *= int64(j.Slots)
	}
	return resource.Merge(job, resource.Set{"mem": resource.FormatMemory(memory)})
}

// Request returns the sbatch call for an array of these jobs, but for its
// script and directories.
func (j Job) Request(name string, jobs, throttle int) slurmcmd.Request {
	return slurmcmd.Request{Name: name, Count: jobs, Throttle: throttle, Resources: j.Resources}
}

// Throttle returns the throttle under which an array of so many jobs runs at
// most atOnce tasks. For both, 0 is no limit. Packed jobs need none, as their
// slots set the limit.
func (j Job) Throttle(jobs, atOnce int) int {
	if j.Packed || atOnce >= jobs {
		return 0
	}
	return atOnce
}

// Count returns the number of jobs that so many tasks take.
func (j Job) Count(tasks int) int {
	if !j.Packed {
		return tasks
	}
	perJob := max(1, j.Slots) * j.Nodes
	return min(j.pack, (tasks+perJob-1)/perJob)
}
