// Package runner makes the attempts at tasks in one place: this machine, or one
// node of a Slurm job. Timeouts, retries, output and causes of failure exist
// only here, so they are the same on a laptop and on a cluster.
//
// [Runner.Acquire] a slot, [Runner.Run] a task in it, and [Runner.Release] it.
package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner/retry"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/sys/process"
)

const defaultGrace = 10 * time.Second

// ErrInterrupted, as the cause of a task's context, says that Slurm is ending
// the job. The attempt is left undecided, for only Slurm can say why.
var ErrInterrupted = errors.New("the job was told to end")

// A Place is where a runner works.
type Place struct {
	Sharing
	// RunID and Job are empty outside a recorded run and a Slurm job.
	RunID, Job string
	Host       string
	Slots      int
	// Packed says that the job runs many tasks, and goes on after each.
	Packed bool
	// Checkpoints holds a directory for each task, unless it is "".
	Checkpoints string
	// Goroutines runs Go functions in this process, and not in copies of it.
	Goroutines bool
	// Broke is told if workers that are kept warm fail to start again.
	Broke func(error)
	// Record keeps an entry. No task starts unless its start was kept.
	Record  func(record.Entry) error
	Segment *record.Segment
	// Timers begins the paths of attempts' timer files. It is empty outside a recorded run.
	Timers string
}

// Sharing says how a runner uses the machine.
type Sharing struct {
	// Machine is set if other runners take their room from it too.
	Machine *Machine
	// Resident takes room for all slots at once, and holds it until Close. Warm
	// workers need that, as they keep their memory and their GPU between tasks.
	Resident bool
	// KeepWarm starts Config.Warm in all slots before New returns, and replaces a
	// worker that dies, whether or not a task comes. A server wants that; a run
	// starts only the workers that it comes to need.
	KeepWarm bool
}

// A Runner is safe for concurrent use.
type Runner struct {
	cfg      executor.Config
	place    Place
	base     environment
	slots    []slot
	free     chan int
	share    resource.Share
	machine  *Machine // nil unless it is shared
	resident bool
	kills    machine.Kills
	counted  bool // kills works
	unguard  func()

	// keepWarm is set under KeepWarm, and ends with the runner's tasks.
	keepWarm context.Context
	warming  sync.WaitGroup

	paceMu    sync.Mutex
	nextStart time.Time
}

// New runs the set-up lines and readies the slots.
func New(ctx context.Context, cfg executor.Config, place Place) (*Runner, error) {
	cfg.Grace = max(0, cmp.Or(cfg.Grace, defaultGrace))
	unguard, err := process.Guard()
	if err != nil {
		return nil, err
	}
	base, err := setUp(ctx, cfg)
	if err != nil {
		unguard()
		return nil, err
	}
	if place.Host == "" {
		place.Host, _ = os.Hostname() // it is only shown
	}
	r := &Runner{cfg: cfg, place: place, base: base, unguard: unguard, free: make(chan int, place.Slots)}
	r.share = resource.Merge(nil, cfg.Resources).Share()
	r.machine = place.Machine
	r.slots = newSlots(place.Slots, r.share, base.vars)
	for i := range r.slots {
		r.free <- i + 1
	}
	r.kills, r.counted = machine.MemoryKills()
	if r.machine != nil && place.Resident {
		if err := r.settle(ctx); err != nil {
			r.Close()
			return nil, record.Cancellation(err)
		}
	}
	if place.KeepWarm && len(cfg.Warm) > 0 {
		r.keepWarm = ctx
		if err := r.warmAll(ctx); err != nil {
			r.Close()
			return nil, err
		}
		r.warming.Go(r.tend)
	}
	return r, nil
}

// Close ends the runner, once its tasks have ended.
func (r *Runner) Close() {
	r.warming.Wait()
	for i := range r.slots {
		if r.slots[i].caller.Close(); r.slots[i].worker != nil {
			r.warming.Go(r.slots[i].retire)
		}
	}
	r.warming.Wait()
	for i := 0; r.resident && i < len(r.slots); i++ {
		r.machine.give(r.slots[i].lease)
	}
	r.unguard()
}

// Acquire waits for a free slot, and returns its number, from 1.
func (r *Runner) Acquire(ctx context.Context) (slot int, err error) {
	select {
	case slot = <-r.free:
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	if r.machine != nil && !r.resident {
		if err := r.lease(ctx, &r.slots[slot-1]); err != nil {
			r.free <- slot
			return 0, err
		}
	}
	if err := r.pace(ctx); err != nil {
		r.Release(slot)
		return 0, err
	}
	return slot, nil
}

// AwaitRoom waits until a slot is free, without taking it.
func (r *Runner) AwaitRoom(ctx context.Context) error {
	select {
	case slot := <-r.free:
		r.free <- slot
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// Release frees a slot.
func (r *Runner) Release(slot int) {
	if r.machine != nil && !r.resident {
		r.machine.give(r.slots[slot-1].lease)
	}
	if !r.rewarm(slot) {
		r.free <- slot
	}
}

// pace waits until Config.Delay has passed since the last start.
func (r *Runner) pace(ctx context.Context) error {
	if r.cfg.Delay == 0 {
		return context.Cause(ctx)
	}
	r.paceMu.Lock()
	wait := max(0, time.Until(r.nextStart))
	r.nextStart = time.Now().Add(wait + r.cfg.Delay)
	r.paceMu.Unlock()
	return clock.Sleep(ctx, wait)
}

// Run makes all the attempts at t that belong in this place, and returns the
// last. An error says that the record could not be written, or that no warm
// worker would start; the attempt then
// counts as cancelled, whatever the task did.
func (r *Runner) Run(ctx context.Context, slot int, t record.Task) (record.End, error) {
	late := r.slots[slot-1].used && r.place.Packed
	r.slots[slot-1].used = true
	for {
		// The attempt, and its timeout, begin once the worker has loaded.
		if t.Input != nil && !r.onGoroutine(t) {
			if err := r.ready(ctx, slot, t); err != nil || r.slots[slot-1].worker == nil {
				return record.End{Attempt: record.Attempt{Task: t.ID, Try: record.Try{Attempt: t.Try.Attempt - 1}}, State: record.Cancelled}, err
			}
		}
		end, err := r.attempt(ctx, t, record.Attempt{
			Task: t.ID, Try: t.Try, At: record.Now(), Host: r.place.Host, Job: r.place.Job, Slot: slot,
			Shared: r.place.Packed && r.place.Slots > 1, Late: late,
		})
		if end.State == record.Cancelled && record.Leaving(ctx) {
			return end, err // with no end in the record, the next coordinator runs it again
		}
		var delay time.Duration
		if r.place.Job != "" && end.State == record.Failed && retry.NeedsNewJob(end.Cause) {
			end.State = record.Undecided
		} else {
			end.Next, delay = retry.Next(r.cfg, end, nil)
		}
		if err == nil {
			err = r.recordTimers(slot, t)
		}
		if err == nil {
			err = r.place.Record(record.Entry{End: &end})
		}
		if err == nil && end.Next == nil {
			return end, nil
		}
		if err != nil || clock.Sleep(ctx, delay) != nil || r.pace(ctx) != nil {
			return record.End{Attempt: end.Attempt, State: record.Cancelled, Printed: end.Printed}, err
		}
		t.Try = *end.Next
	}
}
