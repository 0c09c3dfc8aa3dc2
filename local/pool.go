package local

import (
	"sync"
	"sync/atomic"

	"github.com/alitto/pond/v2"
	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A pool is the backend that runs tasks here.
type pool struct {
	host   engine.Host
	runner *runner.Runner
	// workers has no context, whose end would abandon tasks that are still
	// running. Each of its goroutines goes from task to task: a new one for each
	// would cost more than a small function does.
	workers  pond.Pool
	draining atomic.Bool

	// turn is held from taking a task until it has a slot, so that tasks start in order.
	turn    sync.Mutex
	unhired int // workers that may still be added
}

func newPool(host engine.Host) (engine.Backend, error) {
	log := zerolog.Ctx(host.Context)
	slots, warnings := runner.SlotsHere(host.Config)
	for _, warning := range warnings {
		log.Warn().Msg(warning)
	}
	if lead := host.Lead; lead != nil && len(lead.Submissions()) > 0 {
		return nil, usage.Errorf("the run %s may still have jobs in Slurm's queue: finish it with the slurm strategy, or cancel it first", lead.Path)
	}
	place := host.Place
	place.Slots, place.Goroutines = slots, host.Config.Strategy != "multiprocessing"
	r, err := runner.New(host.Context, host.Config, place)
	if err != nil {
		return nil, err
	}
	log.Info().Msgf("Using pool of %d workers.", slots)
	p := &pool{host: host, runner: r, workers: pond.NewPool(slots, pond.WithoutPanicRecovery()), unhired: slots}
	p.hire()
	return p, nil
}

// hire adds a worker, unless each slot has one.
func (p *pool) hire() {
	if p.unhired > 0 {
		p.unhired--
		_ = p.workers.Go(p.work) // it fails only after Close
	}
}

func (p *pool) work() {
	for {
		ticket, slot, t, ok := p.take()
		if !ok {
			return
		}
		p.run(ticket, slot, t)
	}
}

// take waits for a task and a slot for it. It reports false once the executor is closed.
func (p *pool) take() (ticket engine.Ticket, slot int, t record.Task, ok bool) {
	p.turn.Lock()
	defer p.turn.Unlock()
	for {
		if ticket, t, ok = p.host.Next(); !ok {
			return ticket, 0, t, false
		}
		slot, err := p.runner.Acquire(ticket.Context())
		if err == nil && !p.draining.Load() {
			p.hire()
			return ticket, slot, t, true
		}
		if err == nil {
			p.runner.Release(slot)
		}
		ticket.Cancel(t)
	}
}

func (p *pool) run(ticket engine.Ticket, slot int, t record.Task) {
	// The slot is freed last, so that a failure which ends the run is seen before another task starts.
	defer p.runner.Release(slot)
	end, err := p.runner.Run(ticket.Context(), slot, t)
	if err != nil {
		p.host.Broke(err)
	}
	ticket.End(t, end)
}

func (p *pool) Flush() {}

func (p *pool) Drain() { p.draining.Store(true) }

func (p *pool) Close() error {
	p.workers.StopAndWait()
	p.runner.Close()
	return nil
}
