package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/slurmcmd"
)

// A coordinator is the backend that runs tasks in Slurm jobs.
//
// One goroutine owns its state, and makes passes over it. A pass reads the
// workers' new records and then does what the facts call for, whichever way
// they came about: so adopting the jobs of a dead coordinator is only a first
// pass. Slurm's commands run beside the loop, and hand their answers back to it.
type coordinator struct {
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
	sweeper
	canceller
	starts   startFailures
	outsider outsideCancels
	said     map[string]bool // by the keys of sayOnce
	// shortJobs counts the jobs that ran one short task.
	shortJobs int
	// eager is when something last began that a user waits for. Passes grow rarer from then on.
	eager time.Time
}

// An arrival is a task from the engine, or with no ticket the word that no more follow.
type arrival struct {
	ticket engine.Ticket
	task   record.Task
}

func newCoordinator(host engine.Host, slurm scheduler) (*coordinator, error) {
	workDir, err := record.WorkDir()
	if err != nil {
		return nil, err
	}
	c := &coordinator{
		host: host, cfg: host.Config, lead: host.Lead, slurm: slurm, log: zerolog.Ctx(host.Context),
		tag: fmt.Sprintf("%08x", rand.Uint32()), workDir: workDir,
		arrivals: make(chan arrival, 1024), answers: make(chan func(), 16), poke: make(chan struct{}, 1),
		closing: make(chan struct{}), ledger: newLedger(host.Lead), said: map[string]bool{}, eager: time.Now(),
	}
	c.cfg.MaxPoll = cmp.Or(c.cfg.MaxPoll, defaultMaxPoll)
	if err := c.adopt(); err != nil {
		return nil, err
	}
	c.callCtx, c.endCalls = context.WithCancel(context.WithoutCancel(host.Context))
	c.outbox = newOutbox(host)
	context.AfterFunc(host.Context, c.requestSweep)
	c.running.Go(c.loop)
	c.feeding.Go(c.feed)
	return c, nil
}

// feed passes the engine's tasks to the goroutine that owns the ledger.
func (c *coordinator) feed() {
	for {
		ticket, t, ok := c.host.Next()
		if !ok {
			return
		}
		c.arrivals <- arrival{ticket, t}
	}
}

func (c *coordinator) Flush() {
	select {
	case c.arrivals <- arrival{}:
	case <-c.closing:
	}
}

func (c *coordinator) Drain() {
	c.drain.Store(true)
	c.requestSweep()
}

func (c *coordinator) Close() error {
	c.feeding.Wait()
	close(c.closing)
	c.running.Wait()
	c.outbox.close()
	return c.closeErr
}

func (c *coordinator) requestSweep() {
	c.sweepDue.Store(true)
	nudge(c.poke)
}

// nudge wakes the receiver of a channel with room for one, and never waits.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (c *coordinator) loop() {
	defer c.endCalls()
	timer := time.NewTimer(0)
	closing, closed := c.closing, false
	for {
		select {
		case a := <-c.arrivals:
			if a.ticket != (engine.Ticket{}) {
				c.arrive(a.ticket, a.task)
				if c.open == 1 { // the timer of an idle run may be seconds away
					c.eager = time.Now()
					timer.Reset(batchIdle)
				}
				continue // tasks come by the million, and get no pass each
			}
			c.flush()
			c.dropUnlisted()
		case answer := <-c.answers:
			answer()
		case <-closing:
			closing, closed = nil, true
			c.sweepDue.Store(true)
		case <-c.poke:
		case <-timer.C:
		}
		began := time.Now()
		c.pass()
		if closed && len(c.arrivals) == 0 && c.over() {
			return
		}
		// A young run is watched closely. An old one, or a slow file system, is left in peace.
		pause := min(max(time.Since(c.eager)/50, 20*time.Millisecond), 2*time.Second)
		timer.Reset(max(pause, min(4*time.Since(began), 30*time.Second)))
	}
}

// pass does all that is due, and waits for nothing but the file system. The
// order matters: records come first, as any of them may spare a job from being
// judged, cancelled or replaced.
func (c *coordinator) pass() {
	if errors.Is(context.Cause(c.lead.Context()), record.ErrReplaced) {
		c.abandon()
		return
	}
	if c.outbox.backedUp() && !c.ending() {
		return
	}
	if err := c.lead.Poll(c.apply); err != nil {
		c.sayOnce(zerolog.WarnLevel, "records", "Cannot read the workers' records, and will keep trying: %v", err)
		if !c.ending() {
			return // no job can be judged without them
		}
	}
	if c.sweepDue.Swap(false) {
		c.sweep()
	}
	c.settleJobs()
	c.cancelJobs()
	c.submitJobs()
	c.pollSlurm()
}

// ending reports whether all tasks are to be cancelled.
func (c *coordinator) ending() bool { return c.host.Context.Err() != nil }

// call runs a Slurm command beside the loop, and then its answer in the loop.
func (c *coordinator) call(command func(context.Context) (answer func())) {
	c.running.Go(func() {
		select {
		case c.answers <- command(c.callCtx):
		case <-c.callCtx.Done():
		}
	})
}

// must ends the run if err is not nil, and reports whether all is well.
func (c *coordinator) must(err error) bool {
	if err != nil {
		c.host.Broke(err)
	}
	return err == nil
}

// sayOnce logs a message unless one with the same key was logged before.
func (c *coordinator) sayOnce(level zerolog.Level, key, format string, args ...any) {
	if !c.said[key] {
		c.said[key] = true
		c.log.WithLevel(level).Msgf(format, args...)
	}
}

// noteOutage warns once that the controller does not answer, until it does again.
func (c *coordinator) noteOutage(err error) {
	switch {
	case err == nil:
		delete(c.said, "outage")
	case kindOf(err) != slurmcmd.Disabled:
		c.sayOnce(zerolog.WarnLevel, "outage", "Slurm does not answer; waiting for it. Running jobs go on. It said: %v", err)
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
func (c *coordinator) over() bool {
	return c.open == 0 && len(c.arrays) == 0 && len(c.strays) == 0 && c.cancelling == 0
}
