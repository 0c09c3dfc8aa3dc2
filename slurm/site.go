package slurm

import (
	"context"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// siteRules is the part of a scheduler that tells what the site allows. It is
// asked only after Slurm has refused something.
type siteRules interface {
	// limitsOn returns the limits on jobs with these resources.
	limitsOn(context.Context, resource.Set) (slurmcmd.Limits, error)
	// try returns what sbatch would say to such a job.
	try(context.Context, resource.Set) error
	// zeroLimit names the limit on queued jobs in sbatch's text, if it is 0.
	zeroLimit(ctx context.Context, resources resource.Set, text string) string
}

func (*cluster) limitsOn(ctx context.Context, resources resource.Set) (slurmcmd.Limits, error) {
	return slurmcmd.ReadLimits(ctx, resources)
}

func (*cluster) try(ctx context.Context, resources resource.Set) error {
	return slurmcmd.Try(ctx, resources)
}

func (*cluster) zeroLimit(ctx context.Context, resources resource.Set, text string) string {
	return slurmcmd.ZeroLimit(ctx, resources, text)
}

// samePlace reports whether two jobs go where the same limits hold.
func samePlace(a, b resource.Set) bool {
	for _, key := range []string{"clusters", "partition", "account", "qos", "reservation"} {
		if a[key] != b[key] {
			return false
		}
	}
	return true
}
