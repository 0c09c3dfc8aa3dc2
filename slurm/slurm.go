// Package slurm runs tasks in Slurm jobs. Import it to register the "slurm"
// strategy, call [executor.Main] first in main, then [executor.New].
//
// Jobs are submitted as arrays with sbatch, and run a snapshot of this program
// as their worker. Coordinator and workers meet only in the run directory,
// which the nodes must share. A worker's record decides how a task ended; sacct
// and squeue are asked only why a job waits, was killed, or left no record.
package slurm

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/sys/reexec"
	"github.com/jobfan/jobfan/slurm/internal/shape"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// The package is two programs: the worker, in internal/worker, and the dispatcher.
// Between them they keep three promises.
//
// No attempt is made twice. A worker must create its journal before it does
// anything else, and only one process can. So an array may be sent again when
// in doubt (submit.go), and tasks leave a job only once it has ended or is
// fenced (fence.go).
//
// No result is lost. Workers record results themselves (worker/hold.go), a job
// is judged only when no more of its record can turn up (verdict.go), and all
// that the coordinator knows can be read back from the record (adopt.go).
//
// The cluster is spared. Tasks gather into few arrays (batch.go), which stay
// within its limits (plan.go), and one ever slower poll covers all (watch.go).
//
// Start at dispatcher.pass, and at the ledger that it works on.

var strategy = engine.Strategy{Name: "slurm", Settle: settle, Probe: probe, Open: open, Cluster: capabilities{}}

func init() {
	coordinator.Register(strategy, "slurm+batching")
	// Whatever Slurm starts for us, be it a worker, a gang's supervisor or a coordinator, goes on to start tasks.
	slurmcmd.RestoreEnviron()
}

// New opens an executor that submits to Slurm. It is what [executor.New] calls
// for this package's strategies.
func New(ctx context.Context, cfg executor.Config) (executor.Executor, error) {
	return coordinator.NewExecutor(ctx, strategy, cfg)
}

func settle(cfg executor.Config) (executor.Config, error) {
	cfg, err := shape.Settle(cfg)
	if err != nil {
		return cfg, err
	}
	return cfg, reexec.Require("slurm")
}

func open(host engine.Host) (engine.Backend, error) {
	zerolog.Ctx(host.Context).Info().Str("run", host.Lead.Path).Msg("Using slurm cluster.")
	if host.Config.Load > 0 || host.Config.MemFree > 0 { // no refusal, as they may be meant for a pipeline's local stages
		zerolog.Ctx(host.Context).Warn().Msg("--load and --memfree do not hold back tasks on Slurm, which gives each job CPUs and memory of its own: limit those with --jobs")
	}
	return newDispatcher(host, &cluster{})
}
