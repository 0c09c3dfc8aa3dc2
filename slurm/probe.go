package slurm

import (
	"context"
	"maps"
	"strings"
	"sync"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/slurm/internal/shape"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// probe refuses changes that lead to jobs which Slurm would refuse, or would accept
// and never run. What cannot be learnt in time is left to sbatch.
func probe(ctx context.Context, cfg executor.Config, changes record.Settings) error {
	if cfg.UseAllocation {
		return slurmcmd.OwnAllocation().Grant(resource.Set(changes.Resources).Share())
	}
	job := shape.Of(cfg, withoutTemplates(cfg.Resources), false)
	// A packed job is as large as its slots together, so a new limit resizes it too.
	if len(changes.Resources) == 0 && (changes.Jobs == nil || job.Slots == 1) {
		return nil
	}
	var refusal error
	var test sync.WaitGroup
	test.Go(func() { refusal = slurmcmd.Test(ctx, job.Resources) })
	err := slurmcmd.ReadJobLimits(ctx, job.Resources, changes.Resources).Grant(job.Resources)
	test.Wait()
	if err == nil && refusal != nil {
		err = usage.Errorf("sbatch would refuse these resources:\n%w", refusal)
	}
	if err != nil && job.Slots > 1 {
		err = usage.Errorf("%w\neach packed job would run %d tasks at once, and asks for them all: a lower --jobs makes it smaller", err, job.Slots)
	}
	return err
}

// withoutTemplates leaves out the values that each task fills in for itself.
func withoutTemplates(resources map[string]string) resource.Set {
	fixed := resource.Merge(nil, resources)
	maps.DeleteFunc(fixed, func(_, value string) bool { return strings.Contains(value, "{") })
	return fixed
}
