package worker

import (
	"context"
	"errors"
	"time"

	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// OrdersLife is how long a worker goes by the orders that it has read. It starts
// no attempt by older ones.
const OrdersLife = 250 * time.Millisecond

var (
	errPaused  = errors.New("the run is paused, and this job has nothing running")
	errSkipped = errors.New("the coordinator has cancelled the task")
)

// keepInformed follows the coordinator's orders, and learns when the job ends.
// A job of one task is cancelled through Slurm, and spares the file system this.
func (w *worker) keepInformed(ctx context.Context) {
	packed := w.first.Worker.Packed
	if packed {
		// A job that is over in seconds need not trouble the controller.
		defer time.AfterFunc(10*time.Second, w.learnDeadline).Stop()
	}
	for clock.Sleep(ctx, time.Second) == nil {
		if packed || w.orders.Load().Paused {
			w.readOrders()
		}
		// What it has not started goes back to the coordinator, as a job never idles.
		w.reading.Lock()
		if w.orders.Load().Paused && w.runner.Idle() {
			w.stop(errPaused)
		}
		w.reading.Unlock()
	}
}

func (w *worker) learnDeadline() {
	if end, ok := slurmcmd.EndTime(w.ctx); ok {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.timeLeft, w.timeInAll = clock.AfterFunc(time.Until(end), func() {}), end.Sub(w.began)
	}
}

// readOrders reads the orders, unless it has just done so, and has the runner obey them.
func (w *worker) readOrders() { w.readOrdersOlderThan(OrdersLife) }

func (w *worker) readOrdersOlderThan(age time.Duration) {
	w.reading.Lock()
	defer w.reading.Unlock()
	if time.Since(w.ordersRead) < age {
		return
	}
	w.ordersRead = time.Now()
	orders := w.run.Orders(w.first.ID)
	if orders.Coordinator == 0 { // a read that fails must not end a pause, or let a skipped task start
		return
	}
	// A pause makes each worker leave once it is idle. The others in its job must follow,
	// or they would go on for the rest of the run with its node unused.
	orders.Drain = orders.Drain || (w.first.Worker.Nodes > 1 && orders.Pauses > w.pastPauses)
	w.orders.Store(&orders)
	w.runner.Steer(runner.Controls{Config: orders.Settings.Apply(configFor(w.first.Worker)), Paused: orders.Paused, Draining: orders.Drain})
}

// countPastPauses returns the number of pauses that were over before this worker began.
func (w *worker) countPastPauses() int {
	orders := w.run.Orders(w.first.ID)
	if orders.Paused {
		return orders.Pauses - 1
	}
	return orders.Pauses
}

// stopped is runner.Place.Stopped.
func (w *worker) stopped(task int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.orders.Load().Skips(w.taken[task], task) {
		return errSkipped
	}
	return nil
}
