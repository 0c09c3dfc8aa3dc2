package slurm

import (
	"context"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/slurmcmd"
)

// Tasks with a checkpoint signal are told when their job is about to end. The
// worker sees to that for the time limit. Of preemption only the coordinator can
// know, as Slurm sends a batch process nothing until the grace time is over.

// slowestPoll returns the longest pause between polls. While a job could be
// preempted, that leaves its tasks most of the grace time.
func (c *coordinator) slowestPoll() time.Duration {
	if c.cfg.CheckpointSignal == 0 || c.limits.GraceTime == 0 {
		return c.cfg.MaxPoll
	}
	for j := range c.liveJobs() {
		if j.entered() {
			return min(c.cfg.MaxPoll, max(firstPoll, c.limits.GraceTime/5))
		}
	}
	return c.cfg.MaxPoll
}

// passOnPreemption tells the workers of jobs whose grace time has begun.
func (c *coordinator) passOnPreemption() {
	told := map[record.Site][]*job{}
	for j := range c.liveJobs() {
		// The workers of several nodes are a step, which Slurm tells by itself.
		if cl := j.array.class; j.preempted && !j.told && j.queued.State == slurmcmd.Running && j.entered() &&
			cl.shape.Nodes == 1 && c.cfg.CheckpointSignal != 0 {
			j.told = true
			told[j.array.Site] = append(told[j.array.Site], j)
		}
	}
	for site, jobs := range told {
		var ids []string
		for _, j := range jobs {
			ids = append(ids, j.id())
		}
		c.call(func(ctx context.Context) func() {
			err := c.slurm.notify(ctx, site.Cluster, ids)
			return func() {
				for _, j := range jobs {
					j.told = err == nil
				}
			}
		})
	}
}
