package coordinator

import (
	"context"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/runner"
)

// OpenWarmPool is NewExecutor for a server: it starts cfg.Warm in every slot, and keeps
// it running. It returns after the set-up, and workers shows how the loading goes.
func OpenWarmPool(ctx context.Context, cfg executor.Config, workers *runner.Workers) (executor.Executor, error) {
	return orNil(newExecutor(ctx, engine.StrategyOf(cfg), cfg, runner.Sharing{KeepWarm: true, Workers: workers}, nil))
}
