package slurm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner/retry"
	"github.com/jobfan/jobfan/slurm/internal/shape"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// This file acts on jobs that Slurm does not take, or takes and would never run.
// What passes is waited out. What concerns one request fails the tasks that make
// it, unless a smaller job will do for them. Only the rest ends the run.

const (
	// doubtTries is how often a new request is sent that is refused in words we do not know.
	doubtTries = 3
	// doubtTime is how long such words are waited out if the request was good before, and no job is left.
	doubtTime = 2 * time.Minute
)

// refusals is the part of a submitter that knows what Slurm would not have.
type refusals struct {
	anyAccepted bool
	// listEnded says that the run has all the tasks that it will get.
	listEnded bool
	// retried holds the last failure of the tasks that are to run again.
	retried map[int]*record.End
	// ceilings holds what findCeiling has found, by measure.key.
	ceilings map[string]slurmcmd.Cap
}

// A refusal keeps a class from getting jobs, until settleRefusals has dealt with its tasks.
type refusal struct {
	*slurmcmd.Error
	// searched says that findCeiling has been at work, and tooMuch what it found to be the matter.
	searched bool
	tooMuch  *measure
}

// refuseIfNoRoomEver turns an error of the kind Full into a refusal if the limit is 0.
func refuseIfNoRoomEver(ctx context.Context, site siteRules, job resource.Set, err error) error {
	limit := site.zeroLimit(ctx, job, err.Error())
	if limit == "" {
		return err
	}
	return &slurmcmd.Error{Kind: slurmcmd.Refused, Scope: slurmcmd.ThisPlace, Text: fmt.Sprintf(
		"%s, so waiting makes no room: choose another with --job-resources, or ask the cluster's administrators\n%v", limit, err)}
}

// notSubmitted acts on an sbatch that failed.
func (d *dispatcher) notSubmitted(a *array, err error) {
	failure, ok := errors.AsType[*slurmcmd.Error](err)
	if !ok {
		failure = &slurmcmd.Error{Kind: slurmcmd.Refused, Scope: slurmcmd.EveryJob, Text: err.Error()}
	}
	cl := a.class
	inDoubt := failure.Kind == slurmcmd.Refused && failure.Scope == slurmcmd.Unknown && d.underWay()
	switch kind := failure.Kind; {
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
	case kind == slurmcmd.Full, kind == slurmcmd.Closed:
		d.awaitRoom(a, failure)
	case len(d.starts.inRow) > 0 && d.asksAsTheRun(cl) && !inDoubt: // avoiding those nodes has left none
		d.giveUpStarting()
		d.takeBack(a)
	case inDoubt && (cl.accepted || d.asksAsTheRun(cl)):
		// Nothing is wrong with the request, so this may be a site's own limit on jobs, or its own outage.
		if len(d.jobs) > a.Jobs || time.Since(d.lastSettled) < doubtTime || d.tries < doubtTries {
			d.awaitRoom(a, failure)
		} else {
			d.endRefused(failure)
			d.takeBack(a)
		}
	case inDoubt && d.tries < doubtTries:
		d.retry.postpone(time.Second, d.cfg.MaxPoll)
	case failure.Scope == slurmcmd.EveryJob, d.asksAsTheRun(cl) && !d.underWay():
		d.endRefused(failure)
		d.takeBack(a)
	default:
		d.takeBack(a)
		d.refuse(cl, failure)
	}
}

// awaitRoom tries an array again later, or a smaller one now.
func (d *dispatcher) awaitRoom(a *array, failure *slurmcmd.Error) {
	cl, counted := a.class, failure.Kind != slurmcmd.Closed
	// An array that waits keeps all others behind it, which is wrong if they could go.
	others := func(other *class) bool { return !samePlace(other.shape.Task, cl.shape.Task) }
	alone := failure.Scope == slurmcmd.ThisRequest || failure.Scope == slurmcmd.ThisPlace && slices.ContainsFunc(d.classes, others)
	switch {
	case counted && !alone && time.Since(d.lastSettled) < 2*time.Second && d.tries < 4:
		// Slurm counts a job for a moment after its worker has finished.
		d.retry.postpone(200*time.Millisecond, d.cfg.MaxPoll)
	case counted && a.Jobs > 1:
		// Half as many may fit, and need not wait for the room that all would take.
		if alone {
			cl.largest = a.Jobs / 2
		} else {
			d.learnt, d.learntUntil = len(d.jobs)-a.Jobs+a.Jobs/2, time.Now().Add(time.Minute)
		}
		d.lastSent = time.Time{}
		d.takeBack(a)
	default:
		d.sayOnce(zerolog.NoLevel, failure.Kind.String(), "Slurm takes no more jobs for now; waiting for room. It said: %s", failure.Brief())
		if alone {
			cl.rest.postpone(time.Second, d.cfg.MaxPoll)
			d.takeBack(a)
		} else {
			d.retry.postpone(time.Second, d.cfg.MaxPoll)
		}
	}
}

// underWay reports whether Slurm has taken any job of the run from us, or had one when we came.
func (d *dispatcher) underWay() bool {
	return d.anyAccepted || (len(d.classes) > 0 && d.classes[0].adopted)
}

// asksAsTheRun reports whether the class's tasks have no resources of their own, and none that have grown.
func (d *dispatcher) asksAsTheRun(cl *class) bool {
	return maps.Equal(cl.shape.Task, shape.Of(d.cfg, d.resourcesOf(record.Task{}), false).Task)
}

func (d *dispatcher) endRefused(failure *slurmcmd.Error) {
	d.must(fmt.Errorf("sbatch refused the job:\n%w", failure))
}

// refuse notes that a class can get no job. Packed jobs that it has already go on with its tasks.
func (d *dispatcher) refuse(cl *class, failure *slurmcmd.Error) {
	for j := range d.liveJobs() {
		if j.array.class == cl && j.packed() && !j.fenced {
			d.sayOnce(zerolog.WarnLevel, "no more jobs", "The run goes on with the jobs that it has, as Slurm refuses more: %s", failure.Brief())
			cl.rest.postpone(d.cfg.MaxPoll, d.cfg.MaxPoll)
			return
		}
	}
	cl.refusal = &refusal{Error: failure}
}

// withdrawHopeless treats jobs that would wait for ever as refused. Those that
// ask for what the run was started with stay in the queue, where set or an
// administrator can mend them all at once.
func (d *dispatcher) withdrawHopeless() {
	for _, a := range slices.Clone(d.arrays) {
		i := slices.IndexFunc(a.jobs, func(j *job) bool {
			return j.waiting() && j.queued.State == slurmcmd.Pending && (slurmcmd.Hopeless(j.queued.Reason) || slurmcmd.ByAccounts(j.queued.Reason))
		})
		cl := a.class
		if i < 0 || cl.stale || (len(d.controls.Resized) == 0 && d.asksAsTheRun(cl)) {
			continue
		}
		reason, job := a.jobs[i].queued.Reason, cl.shape.Resources
		// Of several partitions, the reason speaks for one. And a limit on all of a user's
		// jobs together passes, unless one job alone is over it.
		sure := slurmcmd.Hopeless(reason) && !strings.Contains(cl.shape.Task["partition"], ",")
		if !sure && (!samePlace(job, d.cfg.Resources) || d.limits.Grant(job) == nil) {
			continue
		}
		if d.withdrawWaiting(a); !cl.adopted {
			d.refuse(cl, &slurmcmd.Error{Scope: slurmcmd.ThisRequest, Text: "it would wait for ever, for the reason " + reason})
		}
	}
}

// settleRefusals deals with the tasks of the classes that can get no job.
func (d *dispatcher) settleRefusals() {
	for _, cl := range d.classes {
		if cl.refusal == nil {
			continue
		}
		// Whether all is refused, or only this, shows once the others have been tried.
		if !d.underWay() && (d.sending != nil || slices.ContainsFunc(d.classes, (*class).untried)) {
			return
		}
		parts, _ := cl.unclaimed()
		d.release(parts...)
		cl.queue = d.stillGiven(cl.queue)
		if d.stopCall == nil && d.retry.due() && d.host.Context.Err() == nil {
			d.settleRefusal(cl)
		}
	}
}

// untried reports whether the class has tasks, and has not been refused.
func (cl *class) untried() bool {
	_, tasks := cl.unclaimed()
	return cl.refusal == nil && (len(cl.queue) > 0 || tasks > 0)
}

func (d *dispatcher) settleRefusal(cl *class) {
	r, retries := cl.refusal, false
	crowded := cl.shape.Slots > 1 && r.Scope != slurmcmd.ThisPlace
	for id, try := range cl.queue.all() {
		if try.Attempt == 1 || crowded {
			continue
		}
		if g, grown := d.growthOf(cl, id, try); grown && !r.searched {
			d.findCeiling(cl, g)
			return
		}
		retries = retries || d.failureBefore(id, try) != nil
	}
	everywhere := r.Scope == slurmcmd.ThisPlace && r.tooMuch == nil && samePlace(cl.shape.Task, d.cfg.Resources)
	if len(cl.queue) > 0 && (everywhere || (d.listEnded && !d.underWay() && !retries && !crowded)) {
		d.endRefused(r.Error)
		return
	}
	waiting := cl.queue
	cl.queue, cl.refusal = nil, nil
	for id, try := range waiting.all() {
		if crowded {
			d.sayOnce(zerolog.WarnLevel, "crowded", "Slurm refuses a job for %d tasks of %s, so such tasks get one slot to a job. It said: %s",
				cl.shape.Slots, cl.shape.Task, r.Brief())
			try.Alone = true
			d.requeue(id, try)
		} else if !d.shrink(cl, id, try, r.tooMuch) {
			d.failRefused(cl, id, try, r)
		}
	}
}

// shrink requeues a retry with the most that the site allows of m, if that is more than it had.
func (d *dispatcher) shrink(cl *class, id int, try record.Try, m *measure) bool {
	g, grown := d.growthOf(cl, id, try)
	if !grown || g.measure != m {
		return false
	}
	option := g.set(cl.shape.Task, d.ceiling(m, cl.shape.Task).Most)
	if size := g.of(resource.Merge(cl.shape.Task, option)); size <= g.had || size >= g.asked {
		return false
	}
	d.log.Info().Msgf("Task %d runs again with %s, the most that the site allows.", id, option)
	try.Grown = resource.Merge(try.Grown, option)
	d.requeue(id, try)
	return true
}

// failRefused fails a task that can get no job. A retry fails as the attempt before it did.
func (d *dispatcher) failRefused(cl *class, id int, try record.Try, r *refusal) {
	why := fmt.Sprintf("Slurm refuses a job with %s: %s", cl.shape.Task, r.Brief())
	end := record.End{Attempt: record.Attempt{Task: id, Try: try}, State: record.Failed, Cause: executor.CauseNotStarted, Detail: why}
	if before := d.failureBefore(id, try); before != nil {
		end = *before
		end.Next = nil
		if m := r.tooMuch; m != nil && m == measures[end.Cause] {
			why = m.explain(d.ceiling(m, cl.shape.Task))
		}
		end.Detail = retry.NoteLimit(end.Detail, why)
	}
	d.must(d.lead.Append(record.Entry{End: &end}))
	d.finish(id, &end)
}
