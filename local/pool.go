package local

import (
	"sync"
	"sync/atomic"

	"github.com/alitto/pond/v2"
	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A pool is the backend that runs tasks here.
type pool struct {
	host   engine.Host
	runner *runner.Runner
	// workers has no context, whose end would abandon tasks that are still
	// running. Each of its goroutines goes from task to task: a new one for each
	// would cost more than a small function does.
	workers pond.Pool
	// size counts them. There are no more than can run tasks, as one that waited
	// for a slot would have to be woken for each task.
	size atomic.Int64
	// turn is held from taking a task until it has a slot, so that tasks start in order.
	turn sync.Mutex
}

func newPool(host engine.Host) (engine.Backend, error) {
	if lead := host.Lead; lead != nil && len(lead.Submissions()) > 0 {
		return nil, usage.Errorf("the run %s may still have jobs in Slurm's queue: finish it with the slurm strategy, or cancel it first", lead.Path)
	}
	place := host.Place
	place.Goroutines = host.Config.Strategy != "multiprocessing"
	r, err := runner.New(host.Context, host.Controls, place)
	if err != nil {
		return nil, err
	}
	zerolog.Ctx(host.Context).Info().Msgf("Using pool of %d workers.", r.Width())
	p := &pool{host: host, runner: r, workers: pond.NewPool(process.MaxRunning(), pond.WithoutPanicRecovery())}
	p.grow(1)
	return p, nil
}

// grow adds a goroutine, unless there are so many already.
func (p *pool) grow(most int) {
	if size := p.size.Load(); size < int64(most) && p.size.CompareAndSwap(size, size+1) {
		_ = p.workers.Go(p.work) // it fails only after Close
	}
}

func (p *pool) work() {
	for {
		ticket, slot, t, ok := p.take()
		if !ok {
			return
		}
		p.runner.Run(slot, t, ticket)
	}
}

// take waits for a task and a slot for it. It reports false once the executor is closed.
func (p *pool) take() (ticket engine.Ticket, slot *runner.Slot, t record.Task, ok bool) {
	p.turn.Lock()
	defer p.turn.Unlock()
	for {
		if ticket, t, ok = p.host.Next(); !ok {
			return ticket, nil, t, false
		}
		if slot, err := p.runner.Acquire(ticket.Context(), t); err == nil {
			p.grow(slot.Width())
			return ticket, slot, t, true
		}
		ticket.Cancel(t)
	}
}

func (p *pool) Flush() {}

func (p *pool) Steer(c runner.Controls) engine.Applied {
	p.runner.Steer(c)
	p.grow(p.runner.Width())
	return nil
}

func (p *pool) Close() error {
	p.workers.StopAndWait()
	p.runner.Close()
	return nil
}
