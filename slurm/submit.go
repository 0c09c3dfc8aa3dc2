package slurm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/slurmcmd"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// submitter is the part of a coordinator that decides on arrays and submits
// them. It makes one call at a time.
type submitter struct {
	// prepared says that limits and binary are known.
	prepared bool
	limits   slurmcmd.Limits
	binary   string
	// learnt is a limit on live jobs that a refusal has shown, for a while.
	learnt      int
	learntUntil time.Time

	// sending is recorded, and not yet accepted. lookFirst keeps it from being
	// sent again until squeue has been asked for it.
	sending   *array
	lookFirst bool
	tries     int

	stopCall    context.CancelFunc // set while a call is under way
	retry       backOff
	arrayNo     int
	lastSent    time.Time
	lastSettled time.Time
}

// submitJobs takes the next step towards a job for each task that waits.
func (c *coordinator) submitJobs() {
	if c.ending() || c.failedEnough() {
		return
	}
	c.requeueDue()
	c.replaceUnlaunched()
	if !c.prepared {
		if c.open > 0 && c.stopCall == nil && c.retry.due() {
			c.prepare()
		}
		return
	}
	for _, cl := range c.classes {
		c.dropClaimed(cl)
		if cl.shape.Packed && c.ripe(cl) { // workers that run already take it up, with no new job
			c.cut(cl, math.MaxInt)
		}
	}
	if c.stopCall != nil || c.lookFirst || !c.retry.due() {
		return
	}
	if c.sending == nil && !c.raiseThrottle() {
		c.sending, c.tries = c.nextArray(), 0
	}
	if c.sending != nil && c.must(c.lead.Check()) {
		c.send(c.sending)
	}
}

// failedEnough reports whether the engine will halt the run. It hears of a
// failure only through the outbox, and by then a new job could be on its way.
func (c *coordinator) failedEnough() bool {
	most := c.maxFailures()
	return most > 0 && c.failures >= most
}

// maxFailures returns the number of failures after which no task starts, or 0.
func (c *coordinator) maxFailures() int {
	if c.cfg.FailFast {
		return 1
	}
	return c.cfg.MaxFailures
}

// callAlone is call for the submitter, which makes one call at a time.
func (c *coordinator) callAlone(command func(context.Context) (answer func())) {
	ctx, stop := context.WithCancel(c.callCtx)
	c.stopCall = stop
	c.call(func(context.Context) func() {
		defer stop()
		answer := command(ctx)
		return func() {
			c.stopCall = nil
			answer()
		}
	})
}

// prepare does what must come before the first sbatch, and only then.
func (c *coordinator) prepare() {
	c.callAlone(func(ctx context.Context) func() {
		limits, binary, err := c.slurm.prepare(ctx, c.lead.Run, c.cfg.Resources)
		return func() {
			switch kind := kindOf(err); {
			case kind == slurmcmd.Unreachable, kind == slurmcmd.Unclear:
				c.noteOutage(err)
				c.retry.postpone(time.Second, c.cfg.MaxPoll)
			case kind == noKind && err != nil, errors.Is(err, usage.Err):
				c.must(err)
			default: // limits that cannot be read are learnt from sbatch
				c.limits, c.binary, c.prepared, c.retry = limits, binary, true, backOff{}
			}
		}
	})
}

// recordArray writes down the array as it now stands.
func (c *coordinator) recordArray(a *array) {
	s := a.Submission
	c.must(c.lead.Append(record.Entry{Submission: &s}))
}

func (c *coordinator) send(a *array) {
	o := order{Submission: a.Submission, run: c.lead.Run, binary: c.binary, shape: a.class.shape, avoid: slices.Clone(c.starts.avoid)}
	c.tries++
	c.callAlone(func(ctx context.Context) func() {
		submitted, err := c.slurm.submit(ctx, o)
		return func() {
			if err == nil {
				c.noteOutage(nil)
				c.accept(a, submitted.ID, submitted.Cluster)
			} else if !a.accepted {
				c.notSubmitted(a, err)
			}
			if c.sweptWhileSending {
				c.sweptWhileSending = false
				c.sweepDue.Store(true)
			}
		}
	})
}

// accept notes that Slurm has an array.
func (c *coordinator) accept(a *array, id, cluster string) {
	if a.live == 0 { // its workers were done before sbatch answered
		return
	}
	if len(c.arrays) == 1 { // the polls start afresh; with other arrays, they keep their pace
		c.eager, c.poll = time.Now(), backOff{}
		c.poll.postpone(firstPoll, c.cfg.MaxPoll)
	}
	a.ID, a.Cluster, a.accepted = id, cluster, true
	if c.sending == a {
		c.sending, c.lookFirst, c.retry, c.lastSent = nil, false, backOff{}, time.Now()
	}
	c.recordArray(a)
	c.log.Info().Str("name", a.Name).Msgf("Submitted %s as array %s.", units.Count(a.Jobs, "job"), id)
}

// notSubmitted acts on an sbatch that failed: it tries again, tries a smaller array, or ends the run.
func (c *coordinator) notSubmitted(a *array, err error) {
	switch kind := kindOf(err); {
	case kind == slurmcmd.Unclear:
		// The job usually exists. If squeue misses it too, the same name is sent
		// again, and the twin that starts second finds nothing to do.
		a.unsure, c.lookFirst = true, true
		c.noteOutage(err)
		c.retry.postpone(2*time.Second, c.cfg.MaxPoll)
		c.hurry()
	case kind == slurmcmd.Unreachable:
		c.noteOutage(err)
		c.retry.postpone(time.Second, c.cfg.MaxPoll)
	case kind == slurmcmd.TooLarge && a.Jobs > 1:
		c.limits.MaxArray = a.Jobs / 2
		c.takeBack(a)
	case kind == slurmcmd.Full && time.Since(c.lastSettled) < 2*time.Second && c.tries < 4:
		// Slurm counts a job for a moment after its worker has finished.
		c.retry.postpone(200*time.Millisecond, c.cfg.MaxPoll)
	case kind == slurmcmd.Full && a.Jobs > 1:
		// Half as many may fit, and need not wait for the room that all would take.
		c.learnt, c.learntUntil = len(c.jobs)-a.Jobs+a.Jobs/2, time.Now().Add(time.Minute)
		c.lastSent = time.Time{}
		c.takeBack(a)
	case kind == slurmcmd.Full:
		c.sayOnce(zerolog.NoLevel, "full", "Slurm takes no more jobs for now; waiting for room. It said: %v", err)
		c.retry.postpone(time.Second, c.cfg.MaxPoll)
	case len(c.starts.inRow) > 0: // avoiding those nodes has left none
		c.must(c.cannotStart())
		c.takeBack(a)
	default:
		c.must(fmt.Errorf("sbatch refused the job:\n%w", err))
		c.takeBack(a)
	}
}

// takeBack gives up on an array that Slurm has not accepted.
func (c *coordinator) takeBack(a *array) {
	if c.sending == a {
		c.sending, c.lookFirst = nil, false
	}
	a.accepted = true
	// Its tasks go first again, and at once.
	cl := a.class
	behind, newest := cl.queue, cl.newest
	cl.queue = nil
	for _, j := range a.jobs {
		if a.unsure { // Slurm may have it all the same
			c.withdraw(j)
		} else {
			c.release(j.parts...)
			c.retire(j)
		}
	}
	cl.queue, cl.newest, cl.cut = append(cl.queue, behind...), newest, time.Time{}
}
