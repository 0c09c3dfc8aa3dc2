package slurm

import (
	"context"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// Tasks with a checkpoint signal are told when their job is about to end. The
// worker sees to that for the time limit. Of preemption only the coordinator can
// know, as Slurm sends a batch process nothing until the grace time is over.

// slowestPoll returns the longest pause between polls. While a job could be
// preempted, that leaves its tasks most of the grace time.
func (d *dispatcher) slowestPoll() time.Duration {
	if d.cfg.CheckpointSignal == 0 || d.limits.GraceTime == 0 {
		return d.cfg.MaxPoll
	}
	for j := range d.liveJobs() {
		if j.entered() {
			return min(d.cfg.MaxPoll, max(firstPoll, d.limits.GraceTime/5))
		}
	}
	return d.cfg.MaxPoll
}

// passOnPreemption tells the workers of jobs whose grace time has begun.
func (d *dispatcher) passOnPreemption() {
	told := map[record.Site][]*job{}
	for j := range d.liveJobs() {
		// The workers of several nodes are a step, which Slurm tells by itself.
		if cl := j.array.class; j.preempted && !j.told && j.queued.State == slurmcmd.Running && j.entered() &&
			cl.shape.Nodes == 1 && d.cfg.CheckpointSignal != 0 {
			j.told = true
			told[j.array.Site] = append(told[j.array.Site], j)
		}
	}
	for site, jobs := range told {
		var ids []string
		for _, j := range jobs {
			ids = append(ids, j.id())
		}
		d.call(func(ctx context.Context) func() {
			err := d.slurm.notify(ctx, site.Cluster, ids)
			return func() {
				for _, j := range jobs {
					j.told = err == nil
				}
			}
		})
	}
}
