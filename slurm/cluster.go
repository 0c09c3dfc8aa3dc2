package slurm

import (
	"os"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/slurm/internal/shape"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// capabilities is what other parts of jobfan can ask of Slurm, besides running tasks.
type capabilities struct{}

func (capabilities) Preview(cfg executor.Config, resources resource.Set, tasks int, run *record.Run) []string {
	if cfg.UseAllocation {
		return nil
	}
	job := shape.Of(cfg, resources, false)
	jobs := job.Count(tasks)
	request := job.Request("jobfan-RUN", jobs, job.Throttle(jobs, cfg.Jobs))
	request.LogDir = run.SlurmDir()
	return request.Command()
}

func (capabilities) OnNode(node string, c process.Command) process.Command {
	step := slurmcmd.Step{Job: os.Getenv("SLURM_JOB_ID"), Name: "gang", Nodes: 1, On: node, Args: c.Args}
	c.Args, c.Env = step.Command(), slurmcmd.Environ(c.Env)
	return c
}
