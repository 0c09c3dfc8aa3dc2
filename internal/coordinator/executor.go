package coordinator

import (
	"context"
	"sync"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
)

// Register makes a strategy available to the command and to executor.New, by
// its own name and by any others. Call it while a package is initialised.
func Register(s engine.Strategy, otherNames ...string) {
	for _, name := range append(otherNames, s.Name) {
		engine.Register(name, s)
		executor.Register(name, func(ctx context.Context, cfg executor.Config) (executor.Executor, error) {
			return NewExecutor(ctx, s, cfg)
		})
	}
}

// An Executor is a coordinator whose one stage takes its tasks from a Go program.
type Executor struct {
	*engine.Engine
	close func() error
}

// NewExecutor leads the run in cfg.RunDir. Without one, a strategy with a cluster
// gets a new run, and any other keeps no record.
func NewExecutor(ctx context.Context, strategy engine.Strategy, cfg executor.Config) (executor.Executor, error) {
	return newExecutor(ctx, strategy, cfg, runner.Sharing{})
}

// NewWarmPool is NewExecutor for a server: it returns once cfg.Warm is ready in every slot, and keeps it so.
func NewWarmPool(ctx context.Context, cfg executor.Config) (executor.Executor, error) {
	return newExecutor(ctx, engine.StrategyOf(cfg), cfg, runner.Sharing{KeepWarm: true})
}

func newExecutor(ctx context.Context, strategy engine.Strategy, cfg executor.Config, sharing runner.Sharing) (executor.Executor, error) {
	if _, err := strategy.Check(cfg); err != nil {
		return nil, err
	}
	c := newCoordinator(Spec{Stages: []Stage{{Config: cfg}}})
	var err error
	if cfg.RunDir != "" {
		c.run, err = record.Create(cfg.RunDir, "")
	}
	if err == nil && (c.run != nil || strategy.Cluster != nil) {
		err = c.takeLead(ctx)
	}
	if err != nil {
		return nil, err
	}
	c.stages[0].lead = c.lead
	e, err := c.openEngine(ctx, c.stages[0], strategy, sharing)
	if err != nil {
		if c.lead != nil {
			_ = c.lead.Leave() // the first error says more
		}
		return nil, err
	}
	return &Executor{Engine: e, close: sync.OnceValue(func() error {
		err := e.Close()
		if c.lead == nil {
			return err
		}
		if closeErr := c.lead.Close(); err == nil {
			return closeErr
		}
		return err
	})}, nil
}

// Close implements executor.Executor.
func (x *Executor) Close() error { return x.close() }
