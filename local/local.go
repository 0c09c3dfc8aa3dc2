// Package local runs tasks on this machine, from a pool of goroutines. Import
// it to register the strategies "local", "sequential" and "multiprocessing",
// then call [executor.New]. No task outlives the program, even one that is killed.
package local

import (
	"context"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/sys/reexec"
	"github.com/jobfan/jobfan/internal/text/usage"
)

var strategy = engine.Strategy{Name: "local", Settle: settle, Probe: probe, Open: newPool}

func init() { coordinator.Register(strategy, "sequential", "debug_sequential", "multiprocessing") }

// New opens an executor on this machine. It is what [executor.New] calls for
// this package's strategies, and cfg.Strategy must be one of them, or empty.
func New(ctx context.Context, cfg executor.Config) (executor.Executor, error) {
	return coordinator.NewExecutor(ctx, strategy, cfg)
}

func settle(cfg executor.Config) (executor.Config, error) {
	switch cfg.Strategy {
	case "", "local":
	case "multiprocessing":
		return cfg, reexec.Require(cfg.Strategy)
	case "sequential", "debug_sequential":
		cfg.Jobs = 1
	default:
		return cfg, usage.Errorf("%q is not a local strategy: open it with executor.New", cfg.Strategy)
	}
	if cfg.MemFree > 0 {
		if all := machine.Memory(); all > 0 && cfg.MemFree >= all {
			return cfg, usage.Errorf("--memfree %s would hold every task back for ever, as there is only %s of memory for them here: lower it",
				humanize.IBytes(uint64(cfg.MemFree)), humanize.IBytes(uint64(all)))
		}
	}
	return cfg, nil
}

// probe refuses settings that this machine cannot honour.
func probe(_ context.Context, cfg executor.Config, changes record.Settings) error {
	if changes.Jobs != nil && *changes.Jobs != cfg.Jobs {
		return usage.Errorf("the %s strategy runs one task at a time: cancel the run, and resume it with -s local", cfg.Strategy)
	}
	if _, lacks := runner.RoomHere().Fit(resource.Merge(nil, changes.Resources).Share(), 0); len(lacks) > 0 {
		return usage.Errorf("%s: ask for less", lacks[0])
	}
	return nil
}
