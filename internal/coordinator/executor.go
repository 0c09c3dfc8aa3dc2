package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/sys/clock"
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
	// Values is the directory for a client's own files.
	Values string

	c     *Coordinator
	close func() error
}

// NewExecutor leads the run in cfg.RunDir. Without one, a strategy with a cluster
// gets a new run, and any other keeps no record.
func NewExecutor(ctx context.Context, strategy engine.Strategy, cfg executor.Config) (executor.Executor, error) {
	return orNil(newExecutor(ctx, strategy, cfg, runner.Sharing{}, nil))
}

// A Client is a program in another process, which gives its tasks through this one.
type Client struct {
	// Program is its command line.
	Program string
	Target  Target
}

// NewForClient is NewExecutor for such a program. Its run always has a record.
func NewForClient(ctx context.Context, cfg executor.Config, client Client) (*Executor, error) {
	return newExecutor(ctx, engine.StrategyOf(cfg), cfg, runner.Sharing{}, &client)
}

func orNil(x *Executor, err error) (executor.Executor, error) {
	if err != nil {
		return nil, err
	}
	return x, nil
}

// OpenWarmPool is NewExecutor for a server: it starts cfg.Warm in every slot, and keeps
// it running. It returns after the set-up, and workers shows how the loading goes.
func OpenWarmPool(ctx context.Context, cfg executor.Config, workers *runner.Workers) (executor.Executor, error) {
	return orNil(newExecutor(ctx, engine.StrategyOf(cfg), cfg, runner.Sharing{KeepWarm: true, Workers: workers}, nil))
}

func newExecutor(ctx context.Context, strategy engine.Strategy, cfg executor.Config, sharing runner.Sharing, client *Client) (_ *Executor, err error) {
	if _, err := strategy.Check(cfg); err != nil {
		return nil, err
	}
	c := newCoordinator(Spec{Stages: []Stage{{Config: cfg}}})
	c.keepsWarm, c.runDir = sharing.KeepWarm, cfg.RunDir
	var program string
	if client != nil {
		program, c.spec.Target = client.Program, client.Target
	}
	c.beginWatchdog(ctx)
	defer func() {
		if err != nil && client != nil {
			_ = c.Close() // the first error says more
		} else if err != nil {
			c.stopWatchdog()
		}
	}()
	if cfg.RunDir != "" {
		c.run, err = record.Create(cfg.RunDir, "")
	}
	if err == nil && (c.run != nil || strategy.Cluster != nil || client != nil) {
		err = c.takeLead(ctx)
	}
	if err != nil {
		return nil, err
	}
	var values string
	if client != nil { // before it adopts a job, or cancels one
		if values, err = c.lead.Values(); err != nil {
			return nil, errors.Join(err, c.lead.Restore())
		}
	}
	s := c.stages[0]
	s.lead, s.strategy, s.phase = c.lead, strategy, active
	if c.lead != nil {
		c.lead.Discarded, c.lead.Casual = c.spec.Target.Discard, client != nil && c.lead.Name == ""
		err = errors.Join(c.lead.BeginProgram(program), c.beginSteering(), c.beginLeadJobs(ctx), forgetCancels(c.lead), c.storeSnapshot(ctx))
	}
	var e *engine.Engine
	if err == nil {
		c.opened.Store(true)
		e, err = c.openEngine(ctx, s, sharing)
	}
	switch {
	case err != nil && c.lead != nil:
		_ = c.lead.Leave() // the first error says more
		return nil, err
	case err != nil:
		return nil, err
	}
	if c.program = e.Context; c.lead == nil {
		return &Executor{Engine: e, c: c, close: e.Close}, nil
	}
	stopServing := c.serve(context.WithoutCancel(ctx))
	return &Executor{Engine: e, Values: values, c: c, close: sync.OnceValue(func() error {
		stopServing()
		if c.closesInOrder(ctx) {
			c.lead.EndProgram()
		}
		err := e.Close()
		giveUp := c.lead.Close
		if client != nil && record.Leaving(ctx) {
			giveUp = c.lead.Leave
		}
		if closeErr := giveUp(); err == nil {
			err = closeErr
		}
		if client != nil {
			err = errors.Join(err, c.Close())
		}
		return err
	})}, nil
}

// Apply is Send for the program's own executor, which needs no record for it.
func (x *Executor) Apply(ctx context.Context, request record.Request) (Reply, error) {
	request.ID = newRequestID()
	for began := time.Now(); ; {
		if reply, err := x.c.apply(ctx, request, began); !errors.Is(err, errLater) {
			return reply, err
		}
		if err := clock.Sleep(ctx, clock.Pause(began, time.Second)); err != nil {
			return Reply{}, err
		}
	}
}

// Close implements executor.Executor.
func (x *Executor) Close() error {
	defer x.c.stopWatchdog()
	return x.close()
}
