package slurm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// submitter is the part of a dispatcher that decides on arrays and submits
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
func (d *dispatcher) submitJobs() {
	if d.failedEnough() || d.ending() || d.controls.Paused {
		return
	}
	d.requeueDue()
	d.replaceUnlaunched()
	if !d.prepared {
		if d.open > 0 && d.stopCall == nil && d.retry.due() {
			d.prepare()
		}
		return
	}
	for _, cl := range d.classes {
		d.dropClaimed(cl)
		if cl.shape.Packed && d.gathered(cl) { // workers that run already take it up, with no new job
			d.cut(cl, math.MaxInt)
		}
	}
	if d.stopCall != nil || d.lookFirst || !d.retry.due() {
		return
	}
	if d.sending == nil {
		d.sending, d.tries = d.nextArray(), 0
	}
	if d.sending != nil && d.must(d.lead.Check()) {
		d.send(d.sending)
	}
}

// failedEnough reports whether the engine has drained the run, or may be about to
// halt it. It hears of a failure only through the outbox, and by then a new job could be
// on its way. Its own count can be lower than ours, as tasks are dropped and retried.
func (d *dispatcher) failedEnough() bool {
	most := d.maxFailures()
	return (most > 0 && d.failures >= most && d.outbox.failures.Load() > 0) || d.drain.Load()
}

// maxFailures returns the number of failures after which no task starts, or 0.
func (d *dispatcher) maxFailures() int {
	if d.cfg.FailFast {
		return 1
	}
	return d.cfg.MaxFailures
}

// callAlone is call for the submitter, which makes one call at a time.
func (d *dispatcher) callAlone(command func(context.Context) (answer func())) {
	ctx, stop := context.WithCancel(d.callCtx)
	d.stopCall = stop
	d.call(func(context.Context) func() {
		defer stop()
		answer := command(ctx)
		return func() {
			d.stopCall = nil
			answer()
			if d.sweptWhileSending {
				d.sweptWhileSending = false
				d.sweepDue.Store(true)
			}
		}
	})
}

// prepare does what must come before the first sbatch, and only then.
func (d *dispatcher) prepare() {
	resources := d.cfg.Resources
	d.callAlone(func(ctx context.Context) func() {
		limits, binary, err := d.slurm.prepare(ctx, d.lead.Run, resources)
		return func() {
			switch kind := kindOf(err); {
			case !maps.Equal(resources, d.cfg.Resources): // they were changed meanwhile
			case kind == slurmcmd.Unreachable, kind == slurmcmd.Unclear:
				d.noteOutage(err)
				d.retry.postpone(time.Second, d.cfg.MaxPoll)
			case kind == noKind && err != nil, errors.Is(err, usage.Err):
				d.must(err)
			default: // limits that cannot be read are learnt from sbatch
				d.limits, d.binary, d.prepared, d.retry = limits, binary, true, backOff{}
			}
		}
	})
}

// recordArray writes down the array as it now stands.
func (d *dispatcher) recordArray(a *array) {
	s := a.Submission
	s.Coordinator = d.lead.Number
	d.must(d.lead.Append(record.Entry{Submission: &s}))
}

func (d *dispatcher) send(a *array) {
	o := order{Submission: a.Submission, run: d.lead.Run, binary: d.binary, shape: a.class.shape, avoid: slices.Clone(d.starts.avoid)}
	d.tries++
	d.callAlone(func(ctx context.Context) func() {
		submitted, err := d.slurm.submit(ctx, o)
		return func() {
			if err == nil {
				d.noteOutage(nil)
				d.accept(a, submitted.ID, submitted.Cluster)
			} else if !a.accepted {
				d.notSubmitted(a, err)
			}
		}
	})
}

// accept notes that Slurm has an array.
func (d *dispatcher) accept(a *array, id, cluster string) {
	if a.live == 0 { // its workers were done before sbatch answered
		return
	}
	if len(d.arrays) == 1 { // the polls start afresh; with other arrays, they keep their pace
		d.eager, d.poll = time.Now(), backOff{}
		d.poll.postpone(firstPoll, d.cfg.MaxPoll)
	}
	a.ID, a.Cluster, a.accepted = id, cluster, true
	if d.sending == a {
		d.sending, d.lookFirst, d.retry, d.lastSent = nil, false, backOff{}, time.Now()
	}
	d.recordArray(a)
	d.log.Info().Str("name", a.Name).Msgf("Submitted %s as array %s.", units.Count(a.Jobs, "job"), id)
}

// notSubmitted acts on an sbatch that failed: it tries again, tries a smaller array, or ends the run.
func (d *dispatcher) notSubmitted(a *array, err error) {
	switch kind := kindOf(err); {
	case kind == slurmcmd.Unclear:
		// The job usually exists. If squeue misses it too, the same name is sent
		// again, and the twin that starts second finds nothing to do.
		a.unsure, d.lookFirst = true, true
		d.noteOutage(err)
		d.retry.postpone(2*time.Second, d.cfg.MaxPoll)
		d.hurry()
	case kind == slurmcmd.Unreachable:
		d.noteOutage(err)
		d.retry.postpone(time.Second, d.cfg.MaxPoll)
	case kind == slurmcmd.TooLarge && a.Jobs > 1:
		d.limits.MaxArray = a.Jobs / 2
		d.takeBack(a)
	case kind == slurmcmd.Full && time.Since(d.lastSettled) < 2*time.Second && d.tries < 4:
		// Slurm counts a job for a moment after its worker has finished.
		d.retry.postpone(200*time.Millisecond, d.cfg.MaxPoll)
	case kind == slurmcmd.Full && a.Jobs > 1:
		// Half as many may fit, and need not wait for the room that all would take.
		d.learnt, d.learntUntil = len(d.jobs)-a.Jobs+a.Jobs/2, time.Now().Add(time.Minute)
		d.lastSent = time.Time{}
		d.takeBack(a)
	case kind == slurmcmd.Full:
		d.sayOnce(zerolog.NoLevel, "full", "Slurm takes no more jobs for now; waiting for room. It said: %v", err)
		d.retry.postpone(time.Second, d.cfg.MaxPoll)
	case len(d.starts.inRow) > 0: // avoiding those nodes has left none
		d.must(d.cannotStart())
		d.takeBack(a)
	default:
		d.must(fmt.Errorf("sbatch refused the job:\n%w", err))
		d.takeBack(a)
	}
}

// takeBack gives up on an array that Slurm has not accepted.
func (d *dispatcher) takeBack(a *array) {
	if d.sending == a {
		d.sending, d.lookFirst = nil, false
	}
	a.accepted = true
	// Its tasks go first again, and at once.
	cl := a.class
	behind, newest := cl.queue, cl.newest
	cl.queue = nil
	for _, j := range a.jobs {
		if a.unsure { // Slurm may have it all the same
			d.withdraw(j)
		} else {
			d.release(j.parts...)
			d.retire(j)
		}
	}
	cl.queue, cl.newest, cl.cut = append(cl.queue, behind...), newest, time.Time{}
}
