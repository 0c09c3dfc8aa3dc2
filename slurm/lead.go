package slurm

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/slurm/internal/shape"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// A coordinator can run in a job of its own. All such jobs of a run bear one
// name, and each depends on those before it, so Slurm starts it only when they
// have ended, however they ended.

const (
	// leadJobs is how many of them are in the queue: one at work, and its successor.
	leadJobs   = 2
	leadMemory = 512 << 20
	leadTime   = 12 * time.Hour
)

func (capabilities) PlanLead(ctx context.Context, asked resource.Set, here, inJobs []executor.Config) (record.LeadJobs, error) {
	job := resource.Merge(defaultLead(here, inJobs, asked), asked)
	quotas, err := awaitQuotas(ctx, job)
	if err != nil {
		return record.LeadJobs{}, err
	}
	if job["time"] == "" {
		job["time"] = resource.FormatTime(defaultLeadTime(here, quotas.MaxTime))
	}
	if err := quotas.Grant(job); err != nil {
		return record.LeadJobs{}, fmt.Errorf("the coordinator's job: %w, with --coordinator-resources", err)
	}
	if err := slurmcmd.Test(ctx, job); err != nil {
		return record.LeadJobs{}, fmt.Errorf("sbatch would refuse the coordinator's job; change it with --coordinator-resources:\n%w", err)
	}
	probed := map[string]bool{} // many stages may be alike
	for _, cfg := range inJobs {
		task := shape.Of(cfg, withoutTemplates(cfg.Resources), false).Resources
		// Nobody will be there to read a refusal. Jobs in the coordinator's own allocation are not submitted.
		if !probed[task.String()] && !cfg.UseAllocation {
			probed[task.String()] = true
			if err := probe(ctx, cfg, record.Settings{Resources: withoutTemplates(cfg.Resources)}); err != nil {
				return record.LeadJobs{}, err
			}
		}
		if limit, wayOut := starvingLimit(quotas, job, task); limit != "" {
			return record.LeadJobs{}, usage.Errorf("%s, so the coordinator would keep its own tasks from starting\n"+
				"lead the run from here with --coordinator local, or give the coordinator another %s with --coordinator-resources", limit, wayOut)
		}
	}
	return record.LeadJobs{Resources: job, Hold: quotas.TermReachesTasks && len(here) > 0}, nil
}

// awaitQuotas waits out a short outage. With no job yet, nothing is lost by giving up on a long one.
func awaitQuotas(ctx context.Context, job resource.Set) (slurmcmd.Quotas, error) {
	const most, pause = time.Minute, 2 * time.Second
	for began, warned := time.Now(), false; ; warned = true {
		quotas, err := slurmcmd.ReadQuotas(ctx, job)
		if !unanswered(err) || time.Since(began) > most || ctx.Err() != nil {
			return quotas, err
		}
		if !warned {
			zerolog.Ctx(ctx).Warn().Msgf("Slurm does not answer; waiting a minute for it. It said: %v", err)
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return quotas, err
		}
	}
}

// defaultLead returns a small job, with room for one of the largest tasks that run
// in it, or for as many as their stage is told to run at once.
func defaultLead(here, inJobs []executor.Config, asked resource.Set) resource.Set {
	var most resource.Share
	for _, cfg := range here {
		share, n := withoutTemplates(cfg.Resources).Share(), max(1, cfg.Jobs)
		most = resource.Share{CPUs: max(most.CPUs, n*share.CPUs), Memory: max(most.Memory, int64(n)*share.Memory), GPUs: max(most.GPUs, share.GPUs)}
	}
	job := resource.Set{"nodes": "1", "cpus-per-task": strconv.Itoa(max(1, most.CPUs)), "mem": resource.FormatMemory(leadMemory + most.Memory)}
	if most.GPUs > 0 {
		job["gpus"] = strconv.Itoa(int(math.Ceil(most.GPUs)))
	}
	inherited := []string{"account", "partition", "clusters"}
	if asked["partition"] == "" && asked["account"] == "" { // a QOS may be valid only there
		inherited = append(inherited, "qos")
	}
	first := withoutTemplates(slices.Concat(inJobs, here)[0].Resources)
	for _, key := range inherited {
		if first[key] != "" {
			job[key] = first[key]
		}
	}
	return job
}

// defaultLeadTime is long enough for any task that runs in the job, as far as the site allows.
func defaultLeadTime(here []executor.Config, allowed time.Duration) time.Duration {
	const toSpare = 10 * time.Minute
	want := leadTime
	for _, cfg := range here {
		want = max(want, withoutTemplates(cfg.Resources).Time()+toSpare, cfg.Timeout+toSpare)
	}
	return min(want, cmp.Or(allowed, want))
}

// starvingLimit names a limit of the coordinator's job under which the job of a
// task could not run beside it, and what to change to escape it, or returns "". A task that
// goes to another account, partition or QOS may have other limits, and gets the benefit of the doubt.
func starvingLimit(quotas slurmcmd.Quotas, lead, task resource.Set) (limit, wayOut string) {
	cpus := max(1, lead.Share().CPUs) + max(1, task.Share().CPUs)*task.Nodes()
	memory := lead.Share().Memory + task.Share().Memory*int64(task.Nodes())
	sameAccount, samePartition := task["account"] == lead["account"], task["partition"] == lead["partition"]
	if limit := exceeded(quotas.Account, cpus, memory); limit != "" && sameAccount {
		return limit, "account"
	}
	if limit := exceeded(quotas.User, cpus, memory); limit != "" && sameAccount && samePartition && task["qos"] == lead["qos"] {
		return limit, "qos or partition"
	}
	if !samePartition || quotas.CPUs == 0 {
		return "", ""
	}
	fillsNode := task.Exclusive() || lead.Exclusive() || (quotas.MaxMemory > 0 && lead.Share().Memory+task.Share().Memory > quotas.MaxMemory)
	if cpus > quotas.CPUs || (fillsNode && task.Nodes() >= quotas.Nodes) {
		return fmt.Sprintf("the partition has only %s with %s", units.Count(quotas.Nodes, "node"), units.Count(quotas.CPUs, "CPU")), "partition"
	}
	return "", ""
}

// exceeded names the part of a quota that is too small for a coordinator and one
// task, which together take these CPUs and this memory, or returns "".
func exceeded(quota slurmcmd.Quota, cpus int, memory int64) string {
	switch {
	case quota.Running == 1:
		return "you may run only 1 job at a time (MaxJobs or GrpJobs)"
	case quota.Submitted > 0 && quota.Submitted <= leadJobs:
		return fmt.Sprintf("you may have only %s in Slurm's queue (MaxSubmitJobs), and a coordinator takes two, one for its successor", units.Count(quota.Submitted, "job"))
	case quota.CPUs > 0 && cpus > quota.CPUs:
		return fmt.Sprintf("you may use only %s at a time (MaxTRES or GrpTRES)", units.Count(quota.CPUs, "CPU"))
	case quota.Memory > 0 && memory > quota.Memory:
		return fmt.Sprintf("you may use only %s of memory at a time (MaxTRES or GrpTRES)", resource.FormatMemory(quota.Memory))
	}
	return ""
}

func (capabilities) SubmitLead(ctx context.Context, jobs record.LeadJobs, run *record.Run, args []string) (string, error) {
	resources := resource.Merge(nil, jobs.Resources)
	after, err := slurmcmd.AfterLive(ctx, resources["clusters"], jobs.Name)
	if err != nil {
		return "", fmt.Errorf("cannot look for the run's earlier coordinators: %w", err)
	}
	if dependency := strings.Trim(resources["dependency"]+","+strings.Join(after, ","), ","); dependency != "" {
		resources["dependency"] = dependency
	}
	// The copy that runs is named for its hash; ps should show what it is.
	submitted, err := slurmcmd.Submit(ctx, slurmcmd.Request{
		Name: jobs.Name, Resources: resources, Dir: run.Path, LogDir: run.SlurmDir(),
		Script: scriptOf("exec -a jobfan", shellWords(args...), "2>>"+shellWords(run.LogPath())),
	})
	if err != nil {
		return "", fmt.Errorf("sbatch did not take the coordinator's job:\n%w", err)
	}
	return submitted.ID, nil
}

func (capabilities) LeadQueue(ctx context.Context, jobs record.LeadJobs) ([]string, error) {
	return slurmcmd.Live(ctx, jobs.Resources["clusters"], jobs.Name)
}

func (capabilities) CancelLead(ctx context.Context, jobs record.LeadJobs, ids []string) error {
	return slurmcmd.Cancel(ctx, jobs.Resources["clusters"], ids)
}

func (capabilities) OwnJob() string { return os.Getenv("SLURM_JOB_ID") }
