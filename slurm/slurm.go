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
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/shape"
	"github.com/jobfan/jobfan/internal/sys/reexec"
)

// The package is two programs: the worker, in worker*.go, and the coordinator.
// Between them they keep three promises.
//
// No attempt is made twice. A worker must create its journal before it does
// anything else, and only one process can. So an array may be sent again when
// in doubt (submit.go), and tasks leave a job only once it has ended or is
// fenced (fence.go).
//
// No result is lost. Workers record results themselves (worker_hold.go), a job
// is judged only when no more of its record can turn up (verdict.go), and all
// that the coordinator knows can be read back from the record (adopt.go).
//
// The cluster is spared. Tasks gather into few arrays (batch.go), which stay
// within its limits (plan.go), and one ever slower poll covers all (watch.go).
//
// Start at coordinator.pass, and at the ledger that it works on.

func init() {
	executor.Register("slurm", New)
	executor.Register("slurm+batching", New)
}

// New opens an executor that submits to Slurm. It is what [executor.New] calls
// for this package's strategies.
func New(ctx context.Context, cfg executor.Config) (executor.Executor, error) {
	cfg, err := shape.Settle(cfg)
	if err != nil {
		return nil, err
	}
	if err := reexec.Require("slurm"); err != nil {
		return nil, err
	}
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if cfg.RunDir == "" {
		root, err := record.DefaultRoot()
		if err != nil {
			return nil, err
		}
		run, err := root.New()
		if err != nil {
			return nil, err
		}
		cfg.RunDir = run.Path
	}
	zerolog.Ctx(ctx).Info().Str("run", cfg.RunDir).Msg("Using slurm cluster.")
	return engine.New(ctx, cfg, func(host engine.Host) (engine.Backend, error) {
		return newCoordinator(host, &cluster{})
	})
}
