package slurm

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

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

	refusals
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
	d.withdrawHopeless()
	d.settleRefusals()
	for _, cl := range d.classes {
		d.dropClaimed(cl)
		if cl.shape.Packed && cl.refusal == nil && d.gathered(cl) { // workers that run already take it up, with no new job
			d.cut(cl, d.largestBatch())
		}
	}
	d.noteCrowding()
	if d.stopCall != nil || d.lookFirst || !d.retry.due() {
		return
	}
	if d.sending == nil {
		d.sending, d.tries = d.nextArray(), 0
	}
	if d.sending != nil && d.host.Context.Err() == nil && d.must(d.lead.Check()) {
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
			case unanswered(err):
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
	o := arraySpec{Submission: a.Submission, run: d.lead.Run, binary: d.binary, shape: a.class.shape, avoid: slices.Clone(d.starts.avoid)}
	d.tries++
	askLimit := time.Since(a.class.askedLimit) >= time.Minute
	d.callAlone(func(ctx context.Context) func() {
		submitted, err := d.slurm.submit(ctx, o)
		if askLimit = askLimit && kindOf(err) == slurmcmd.Full; askLimit {
			err = refuseIfNoRoomEver(ctx, d.slurm, o.shape.Resources, err)
		}
		return func() {
			if askLimit {
				a.class.askedLimit = time.Now()
			}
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
	d.anyAccepted = true
	if a.live == 0 { // its workers were done before sbatch answered
		return
	}
	if len(d.arrays) == 1 { // the polls start afresh; with other arrays, they keep their pace
		d.eager, d.poll = time.Now(), backOff{}
		d.poll.postpone(firstPoll, d.cfg.MaxPoll)
	}
	a.ID, a.Cluster, a.accepted = id, cluster, true
	a.class.accepted, a.class.rest, a.class.largest = true, backOff{}, 2*min(a.class.largest, d.cfg.MaxQueued)
	if d.sending == a {
		d.sending, d.lookFirst, d.retry, d.lastSent = nil, false, backOff{}, time.Now()
	}
	d.recordArray(a)
	d.log.Info().Str("name", a.Name).Msgf("Submitted %s as array %s.", units.Count(a.Jobs, "job"), id)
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
