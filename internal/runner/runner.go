// Package runner makes the attempts at tasks in one place: this machine, or one
// node of a Slurm job. Timeouts, retries, output and causes of failure exist
// only here, so they are the same on a laptop and on a cluster.
//
// [Runner.Acquire] a slot for a task, and [Runner.Run] the task in it.
package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

const (
	defaultGrace = 10 * time.Second
	// SignalLag is how long Slurm's TERM may take to reach this process after its tasks.
	SignalLag = 250 * time.Millisecond
)

// ErrInterrupted, as the cause of a task's context, says that Slurm is ending
// the job. The attempt is left undecided, for only Slurm can say why.
var ErrInterrupted = errors.New("the job was told to end")

// A Place is where a runner works.
type Place struct {
	Sharing
	// RunID and Job are empty outside a recorded run and a Slurm job.
	RunID, Job string
	Host       string
	// Slots is set in a job, which was sized for so many tasks. Elsewhere each task is admitted by its size.
	Slots int
	// Packed says that the job runs many tasks, and goes on after each.
	Packed bool
	// Checkpoints holds a directory for each task, unless it is "".
	Checkpoints string
	// Goroutines runs Go functions in this process, and not in copies of it.
	Goroutines bool
	// Broke is told if the record cannot be written, or no warm worker will start.
	Broke func(error)
	// Stopped returns why a task must not go on, or nil. It must not call the runner.
	Stopped func(task int) error
	// Refresh, unless it is nil, is called before the runner decides on an attempt. It may call Steer.
	Refresh func()
	// Record keeps an entry. No task starts unless its start was kept.
	Record  func(record.Entry) error
	Segment *record.Segment
	// Timers begins the paths of attempts' timer files. It is empty outside a recorded run.
	Timers string
	// ProgramTimers is the file for the timers that functions on goroutines stop without their contexts.
	ProgramTimers string
}

// Sharing says how a runner uses the machine.
type Sharing struct {
	// Machine is set if other runners take their room from it too.
	Machine *Machine
	// Rank puts its tasks before those of lower ranks on that machine.
	Rank int
	// Pooled has Config.Jobs count the tasks of the machine's other pooled runners too.
	Pooled bool
	// Reserve has the first task wait for room for all slots, which they then keep.
	// Two stages of warm workers would otherwise split the machine for good.
	Reserve bool
	// Hold is how long a result waits before it counts, where the signal that ends
	// this process may reach a task first.
	Hold time.Duration
	// KeepWarm has New start Config.Warm in all slots, and replaces a worker that
	// dies, whether or not a task comes. A server wants that; a run starts only
	// the workers that it comes to need.
	KeepWarm bool
	// Workers, unless it is nil, is kept up to date.
	Workers *Workers
}

// A Runner is safe for concurrent use.
type Runner struct {
	// cfg is for the fields that controls never change.
	cfg           executor.Config
	controls      atomic.Pointer[Controls]
	place         Place
	base          environment
	warnOfPrelude sync.Once
	gpus          func() []machine.GPU
	log           *zerolog.Logger
	kills         machine.Kills
	counted       bool // kills works
	unguard       func()
	hashes        hashes
	// calls is nil unless functions run on goroutines, in a recorded run.
	calls *timerfile.Calls
	// keepWarm is set under KeepWarm, and ends with the runner's tasks.
	keepWarm context.Context
	workers  *Workers
	// begun says that a task has got as far as an attempt.
	begun atomic.Bool
	// largest is the peak memory of the attempts that have succeeded, under Config.MemFree.
	largest atomic.Int64
	// open ends when Close is called.
	open    context.Context
	closing context.CancelFunc
	// background counts the goroutines that start and end workers, or wait to make a retry.
	background sync.WaitGroup

	// The machine's mutex guards these.
	machine *Machine
	slots   []*Slot
	// busy counts the slots that are taken, up to limit.
	busy, limit int
	// benched counts those of them that are left out for want of a worker.
	benched int
	// keepsLeases says that a free slot may be leased, and reserved that Place.Reserve is done.
	keepsLeases, reserved bool
	// need is that of a task which asks for nothing of its own.
	need  need
	queue []*waiter
	// delayed holds the tasks that wait out a retry's delay.
	delayed map[int]context.CancelCauseFunc
	warned  []string
	hold    hold

	paceMu    sync.Mutex
	nextStart time.Time
}

// New runs the set-up lines, and returns a runner that is ready for tasks.
func New(ctx context.Context, controls Controls, place Place) (*Runner, error) {
	cfg := controls.Config
	cfg.Grace = max(0, cmp.Or(cfg.Grace, defaultGrace))
	unguard, err := process.Guard()
	if err != nil {
		return nil, err
	}
	if place.Host == "" {
		place.Host, _ = os.Hostname() // it is only shown
	}
	r := &Runner{
		cfg: cfg, place: place, workers: cmp.Or(place.Workers, new(Workers)), log: zerolog.Ctx(ctx), unguard: unguard,
		machine: place.Machine, delayed: map[int]context.CancelCauseFunc{},
	}
	r.kills, r.counted = machine.MemoryKills()
	if r.base, err = r.setUp(ctx); err != nil {
		unguard()
		return nil, err
	}
	if place.Goroutines && place.Timers != "" {
		r.calls = timerfile.OpenCalls(place.ProgramTimers)
	}
	r.gpus = sync.OnceValue(r.base.visibleGPUs)
	r.open, r.closing = context.WithCancel(context.Background())
	if r.machine == nil {
		r.machine = NewMachine()
	}
	r.machine.mu.Lock()
	r.machine.runners = append(r.machine.runners, r)
	r.machine.mu.Unlock()
	r.Steer(controls)
	if place.RunID != "" {
		r.background.Go(r.noteMemory)
	}
	if place.KeepWarm && len(cfg.Warm) > 0 {
		if err := r.warmAll(ctx); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

// Close waits for the retries that are still to come, and ends the runner. No call of Run may be under way.
func (r *Runner) Close() {
	r.closing()
	r.background.Wait()
	r.machine.mu.Lock()
	r.machine.runners = slices.DeleteFunc(r.machine.runners, func(other *Runner) bool { return other == r })
	r.limit = 0
	r.evict(r.beyondLimit)
	r.machine.mu.Unlock()
	r.background.Wait()
	for _, s := range r.slots {
		s.caller.Close()
		if s.cancel != nil {
			s.cancel(nil)
		}
	}
	if r.calls != nil {
		r.calls.Close()
	}
	r.unguard()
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
