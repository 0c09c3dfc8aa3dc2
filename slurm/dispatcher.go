package slurm

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// A dispatcher is the backend that runs tasks in Slurm jobs: the coordinator's
// side of the strategy.
//
// One goroutine owns its state, and makes passes over it. A pass reads the
// workers' new records and then does what the facts call for, whichever way
// they came about: so adopting the jobs of a dead coordinator is only a first
// pass. Slurm's commands run beside the loop, and hand their answers back to it.
type dispatcher struct {
	host  engine.Host
	cfg   executor.Config
	lead  *record.Lead
	slurm scheduler
	log   *zerolog.Logger
	// tag makes the names of this coordinator's jobs unique.
	tag     string
	workDir string

	// These are how other goroutines reach the loop.
	arrivals chan arrival
	answers  chan func()
	poke     chan struct{}
	drain    atomic.Bool
	sweepDue atomic.Bool
	closing  chan struct{}
	inbox    inbox
	waitNote waitNote

	outbox *outbox
	// callCtx outlives the tasks' contexts: jobs are cancelled after those end.
	callCtx  context.Context
	endCalls context.CancelFunc
	running  sync.WaitGroup
	feeding  sync.WaitGroup
	closeErr error

	// The rest is the loop's alone.
	ledger
	submitter
	watcher
	steerer
	sweeper
	canceller
	leftovers
	lingerer
	boots    map[string]*boot // by cluster
	starts   startFailures
	outsider outsideCancels
	said     map[string]bool // by the keys of sayOnce
	// unreadable says that the last try to read the workers' records failed.
	unreadable bool
	// shortJobs counts the jobs that ran one short task.
	shortJobs int
	// eager is when something last began that a user waits for. Passes grow rarer from then on.
	eager time.Time
	began time.Time
}

// An arrival is a task from the engine, or with no ticket the word that no more follow.
type arrival struct {
	ticket engine.Ticket
	task   record.Task
}

func newDispatcher(host engine.Host, slurm scheduler) (*dispatcher, error) {
	workDir, err := record.WorkDir()
	if err != nil {
		return nil, err
	}
	d := &dispatcher{
		host: host, lead: host.Lead, slurm: slurm, log: zerolog.Ctx(host.Context),
		tag: fmt.Sprintf("%08x", rand.Uint32()), workDir: workDir,
		arrivals: make(chan arrival, 1024), answers: make(chan func(), 16), poke: make(chan struct{}, 1),
		closing: make(chan struct{}), ledger: newLedger(host.Lead), said: map[string]bool{}, eager: time.Now(),
		leftovers: newLeftovers(), boots: map[string]*boot{}, began: time.Now(),
	}
	d.setControls(host.Controls)
	if err := d.adopt(); err != nil {
		return nil, err
	}
	d.callCtx, d.endCalls = context.WithCancel(context.WithoutCancel(host.Context))
	d.outbox = newOutbox(host)
	context.AfterFunc(host.Context, d.requestSweep)
	d.running.Go(d.loop)
	d.feeding.Go(d.feed)
	return d, nil
}

// feed passes the engine's tasks to the goroutine that owns the ledger.
func (d *dispatcher) feed() {
	for {
		ticket, t, ok := d.host.Next()
		if !ok {
			return
		}
		d.arrivals <- arrival{ticket, t}
	}
}

func (d *dispatcher) Flush() {
	select {
	case d.arrivals <- arrival{}:
	case <-d.closing:
	}
}

func (d *dispatcher) Close() error {
	d.feeding.Wait()
	close(d.closing)
	d.running.Wait()
	d.outbox.close()
	return d.closeErr
}

func (d *dispatcher) requestSweep() {
	d.sweepDue.Store(true)
	clock.Wake(d.poke)
}

func (d *dispatcher) loop() {
	defer d.endCalls()
	defer d.dismissControls()
	timer := time.NewTimer(0)
	closing, closed := d.closing, false
	hurried := false     // the timer has been set for tasks that came since the last pass
	var rested time.Time // when a slow file system has had its pause
	for {
		select {
		case a := <-d.arrivals:
			if a.ticket != (engine.Ticket{}) {
				d.arrive(a.ticket, a.task)
				switch { // the timer of an idle run may be seconds away
				case d.lingers() && !hurried:
					d.eager, hurried = time.Now(), true
					timer.Reset(max(lingerIdle+time.Millisecond, time.Until(rested)))
				case d.open == 1 && !d.lingers():
					d.eager = time.Now()
					timer.Reset(batchIdle)
				}
				continue // tasks come by the million, and get no pass each
			}
			d.flush()
			d.dropUnlisted()
		case answer := <-d.answers:
			answer()
		case <-closing:
			closing, closed, d.inputOver = nil, true, true
			d.sweepDue.Store(true)
		case <-d.poke:
		case <-timer.C:
		}
		began := time.Now()
		d.waitNote.passBegan.Store(&began)
		d.pass()
		d.waitNote.phrase.Store(new(d.waitsFor()))
		d.waitNote.passBegan.Store(nil)
		if closed && len(d.arrivals) == 0 && d.over() {
			return
		}
		// A young run is watched closely. An old one, or a slow file system, is left in peace.
		pause := min(max(time.Since(d.eager)/50, 20*time.Millisecond), 2*time.Second)
		rest := min(4*time.Since(began), 30*time.Second)
		rested, hurried = time.Now().Add(rest), false
		timer.Reset(max(pause, rest))
	}
}

// pass does all that is due, and waits for nothing but the file system. The
// order matters: records come first, as any of them may spare a job from being
// judged, cancelled or replaced.
func (d *dispatcher) pass() {
	if d.lead.Replaced() || record.Leaving(d.host.Context) {
		d.abandon()
		return
	}
	informed := d.readRecords() || d.ending() // no job can be judged without them, but requests can be served
	d.takeControls()
	if d.sweepDue.Swap(false) {
		d.sweep()
	}
	if informed {
		d.settleJobs()
	}
	d.cancelJobs()
	d.alignArrays()
	if informed {
		if d.worthSubmitting() {
			d.submitJobs()
		}
		d.pollSlurm()
	}
	d.dismissLingerers()
	d.confirmControls()
}

// readRecords applies the workers' new entries, and reports whether it could.
func (d *dispatcher) readRecords() bool {
	if d.outbox.backedUp() && !d.ending() {
		return false
	}
	err := d.lead.Poll(d.apply)
	if d.unreadable = err != nil; d.unreadable {
		d.sayOnce(zerolog.WarnLevel, "records", "Cannot read the workers' records, and will keep trying: %v", err)
	}
	return err == nil
}

// ending reports whether all tasks are to be cancelled.
func (d *dispatcher) ending() bool { return cancelled(d.host.Context) }

// cancelled reports whether ctx has ended, unless that is to leave the jobs running.
func cancelled(ctx context.Context) bool { return ctx.Err() != nil && !record.Leaving(ctx) }

// call runs a Slurm command beside the loop, and then its answer in the loop.
func (d *dispatcher) call(command func(context.Context) (answer func())) {
	d.running.Go(func() {
		select {
		case d.answers <- command(d.callCtx):
		case <-d.callCtx.Done():
		}
	})
}

// must ends the run if err is not nil, leaving its jobs to a successor, and reports whether all is well.
func (d *dispatcher) must(err error) bool {
	if err != nil {
		d.host.Broke(err)
	}
	return err == nil
}

// sayOnce logs a message unless one with the same key was logged before.
func (d *dispatcher) sayOnce(level zerolog.Level, key, format string, args ...any) {
	if !d.said[key] {
		d.said[key] = true
		d.log.WithLevel(level).Msgf(format, args...)
	}
}

// noteOutage warns once that the controller does not answer, until it does again.
func (d *dispatcher) noteOutage(err error) {
	switch {
	case err == nil && d.said["outage"]:
		delete(d.said, "outage")
		d.alignRetry.at = time.Time{} // jobs can start again, so holds and throttles must not wait
		d.doubtChanges()
	case err == nil:
	case kindOf(err) != slurmcmd.Disabled:
		d.sayOnce(zerolog.WarnLevel, "outage", "Slurm does not answer; waiting for it. Running jobs go on. It said: %v", err)
	}
}

// A backOff spaces out tries, each time by half as much again.
type backOff struct {
	at   time.Time
	step time.Duration
}

func (b *backOff) due() bool { return !time.Now().Before(b.at) }

// postpone sets the time of the next try.
func (b *backOff) postpone(first, most time.Duration) {
	b.step = min(max(first, b.step*3/2), most)
	b.at = time.Now().Add(b.step)
}

// over reports whether nothing is left to wait for.
func (d *dispatcher) over() bool {
	return d.open == 0 && len(d.arrays) == 0 && len(d.strays) == 0 && d.cancelling == 0
}
