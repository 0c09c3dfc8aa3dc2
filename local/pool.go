package local

import (
	"sync/atomic"

	"github.com/alitto/pond/v2"
	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/usage"
)

// A pool is the backend that runs tasks here.
type pool struct {
	runner *runner.Runner
	// workers has no context, whose end would abandon tasks that are still
	// running. Each of its goroutines serves one slot for good, from that slot's
	// inbox: a new one for each task would cost more than a small function does.
	workers  pond.Pool
	inboxes  []chan work
	broke    func(error)
	draining atomic.Bool
}

type work struct {
	ticket engine.Ticket
	task   record.Task
}

func newPool(host engine.Host) (engine.Backend, error) {
	log := zerolog.Ctx(host.Context)
	slots, warnings := runner.SlotsHere(host.Config)
	for _, warning := range warnings {
		log.Warn().Msg(warning)
	}
	place := runner.Place{Goroutines: host.Config.Strategy != "multiprocessing", Broke: host.Broke,
		Slots: slots, Segment: host.Segment, Record: func(record.Entry) error { return nil }}
	if lead := host.Lead; lead != nil {
		if len(lead.Submissions()) > 0 {
			return nil, usage.Errorf("the run %s may still have jobs in Slurm's queue: finish it with the slurm strategy, or cancel it first", lead.Path)
		}
		place.RunID, place.Record = lead.ID(), func(e record.Entry) error { return lead.Append(e) }
		place.Timers = lead.TimersPath()
	}
	var run *record.Run
	if host.Lead != nil {
		run = host.Lead.Run
	}
	place.Checkpoints = run.Checkpoints(host.Config)
	r, err := runner.New(host.Context, host.Config, place)
	if err != nil {
		return nil, err
	}
	log.Info().Msgf("Using pool of %d workers.", slots)
	workers := pond.NewPool(slots, pond.WithoutPanicRecovery())
	return &pool{runner: r, workers: workers, inboxes: make([]chan work, slots), broke: host.Broke}, nil
}

func (p *pool) Start(ticket engine.Ticket, t record.Task) {
	slot, err := p.runner.Acquire(ticket.Context())
	if err != nil {
		ticket.Cancel(t)
		return
	}
	if p.draining.Load() {
		p.runner.Release(slot)
		ticket.Cancel(t)
		return
	}
	if p.inboxes[slot-1] == nil {
		inbox := make(chan work, 1)
		p.inboxes[slot-1] = inbox
		_ = p.workers.Go(func() { // it fails only after Close
			for w := range inbox {
				p.run(w.ticket, slot, w.task)
			}
		})
	}
	p.inboxes[slot-1] <- work{ticket, t}
}

func (p *pool) run(ticket engine.Ticket, slot int, t record.Task) {
	// The slot is freed last, so that a failure which ends the run is seen before another task starts.
	defer p.runner.Release(slot)
	end, err := p.runner.Run(ticket.Context(), slot, t)
	if err != nil {
		p.broke(err)
	}
	ticket.End(t, end)
}

func (p *pool) Flush() {}

func (p *pool) Drain() { p.draining.Store(true) }

func (p *pool) Close() error {
	for _, inbox := range p.inboxes {
		if inbox != nil {
			close(inbox)
		}
	}
	p.workers.StopAndWait()
	p.runner.Close()
	return nil
}
