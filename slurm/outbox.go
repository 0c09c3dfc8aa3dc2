package slurm

import (
	"sync"
	"sync/atomic"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
)

// An outbox delivers results, so that a caller who is slow to take them cannot
// keep the coordinator from cancelling jobs.
type outbox struct {
	mu         sync.Mutex
	changed    sync.Cond
	deliveries []delivery
	closed     bool
	done       sync.WaitGroup
	// failures counts those that the engine has not acted on yet.
	failures atomic.Int64
}

// A delivery has no end if the task was cancelled before the attempt began.
type delivery struct {
	ticket      engine.Ticket
	id, attempt int32
	end         *record.End
}

func (d delivery) failed() bool { return d.end != nil && d.end.State == record.Failed }

func newOutbox(host engine.Host) *outbox {
	o := &outbox{}
	o.changed.L = &o.mu
	o.done.Go(func() {
		tasks := host.Lead.Past.Reader()
		for deliveries := o.take(); len(deliveries) > 0; deliveries = o.take() {
			for _, next := range deliveries {
				t, err := tasks.Task(int(next.id))
				if err != nil {
					host.Broke(err)
				}
				t.Try.Attempt = int(next.attempt)
				if next.end == nil {
					next.ticket.Cancel(t)
				} else {
					next.ticket.End(t, *next.end)
				}
				if next.failed() {
					o.failures.Add(-1)
				}
			}
		}
	})
	return o
}

// take waits for deliveries, and returns none once the outbox is closed and empty.
func (o *outbox) take() (deliveries []delivery) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.deliveries) == 0 && !o.closed {
		o.changed.Wait()
	}
	deliveries, o.deliveries = o.deliveries, nil
	return deliveries
}

func (o *outbox) send(next delivery) {
	if next.failed() {
		o.failures.Add(1)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.deliveries = append(o.deliveries, next)
	o.changed.Signal()
}

// backedUp reports whether further results had better stay on disk for now.
func (o *outbox) backedUp() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.deliveries) > 20_000
}

func (o *outbox) close() {
	o.mu.Lock()
	o.closed = true
	o.changed.Signal()
	o.mu.Unlock()
	o.done.Wait()
}
