package slurm

import (
	"slices"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/sys/clock"
)

// This file closes the books on jobs that have ended. verdict.go has the rules.

// settleJobs settles each job that has ended, once no more can be learnt of it.
func (d *dispatcher) settleJobs() {
	for _, j := range slices.Collect(d.liveJobs()) {
		if j.closed() && !j.signalled() && !d.awaitsCause(j) && !j.cancelSent {
			d.settle(j, fate{}) // its records are complete, so Slurm need not be asked
			continue
		}
		if j.goneAt.IsZero() {
			continue
		}
		f, known := d.fateOf(j)
		if !known || time.Since(j.goneAt) < f.wait() {
			continue
		}
		if j.entered() && !j.closed() && !j.reread {
			// A killed worker's last lines may hold successes, which must not be run again.
			for writer := range j.workers {
				d.lead.Uncache(writer)
			}
			j.reread = true
			clock.Wake(d.poke)
			continue
		}
		if !j.closed() && !j.fenced && !j.hidden {
			// Only a fence makes it certain that no journal is still to show.
			if !d.fence(j) && !j.entered() {
				continue // one is, and the job now waits for it
			}
		}
		d.settle(j, f)
	}
	d.releaseOrphans()
}

// releaseOrphans takes back the tasks of adopted batches that no job is left to claim.
func (d *dispatcher) releaseOrphans() {
	for _, cl := range d.classes {
		if (cl.adopted || cl.stale) && len(cl.batches) > 0 && !slices.ContainsFunc(d.arrays, func(a *array) bool { return a.class == cl }) {
			parts, _ := cl.unclaimed()
			d.release(parts...)
			d.dropClaimed(cl)
		}
	}
}

// awaitsCause reports whether the job holds an attempt whose end only Slurm can explain.
func (d *dispatcher) awaitsCause(j *job) bool {
	for id := range d.held(j.parts...) {
		if last := d.latest[id]; last != nil && last.Next == nil {
			return true
		}
	}
	return false
}

// settle deals with all that an ended job has left.
func (d *dispatcher) settle(j *job, f fate) {
	if !j.closed() && j.packed() {
		d.findClaims(j)
	}
	if d.settleUnwritable(j, f) {
		return
	}
	if !d.settleOutgrown(j, f) {
		d.checkStart(j, f)
	}
	d.settleTasks(j, f)
	d.retire(j)
	d.heedCancel(j, f)
}

// settleTasks finishes or requeues each task that an ended job still holds.
func (d *dispatcher) settleTasks(j *job, f fate) {
	byOthers := f.cancelledByOthers()

	// An attempt that another followed in its slot had finished; only its result is lost.
	type place struct {
		host string
		slot int
	}
	newest := map[place]record.Micros{}
	for id := range d.held(j.parts...) {
		if last := d.latest[id]; last != nil {
			newest[place{last.Host, last.Slot}] = max(newest[place{last.Host, last.Slot}], last.At)
		}
	}
	for id, try := range d.held(j.parts...) {
		switch last := d.latest[id]; {
		case last == nil && (byOthers || f.unlaunched) && !j.packed():
			// Whoever cancels the job of one task means the task. And a prolog
			// that fails for this task alone must not drain node after node.
			d.decide(j, f.judge(record.End{Attempt: record.Attempt{Task: id, Try: try, Job: f.id}}))
		case last == nil:
			d.requeue(id, try)
		case last.Next != nil && !byOthers:
			d.requeue(id, *last.Next)
		case f.ours && !d.task(id).cancelled() && !d.ending():
			fallthrough // its worker took it up as the job was being cancelled for other tasks
		case last.At < newest[place{last.Host, last.Slot}] && !byOthers && !f.ours:
			next := last.Try
			next.Attempt++
			d.requeue(id, next)
		default:
			if last.State == record.Running && last.Checkpoint != "" { // its worker had no time to look
				last.Saved = runner.Fingerprint(runner.CheckpointDir(d.lead.Checkpoints(d.cfg), id)) != last.Checkpoint
			}
			d.decide(j, f.judge(*last))
		}
	}
}

// findClaims looks for a claim that a killed worker had no time to put in its journal.
func (d *dispatcher) findClaims(j *job) {
	for _, b := range j.array.class.batches {
		for i, p := range b.parts {
			if p.job != nil {
				continue
			}
			writer, taken := d.lead.Claimed(record.Claim{Batch: b.id, Part: i})
			if !taken { // parts are claimed in order
				break
			}
			if writer == "" || d.jobOf(writer) == j {
				j.own(p)
			}
		}
	}
}

// decide records the verdict on an attempt, and retries it if the rules allow.
func (d *dispatcher) decide(j *job, end record.End) {
	if end.State == record.Undecided {
		end.State = record.Failed
	}
	own := d.task(end.Task)
	var delay time.Duration
	end.Next = nil
	if !own.cancelled() && !d.drain.Load() {
		end.Next, delay = d.nextTry(j, &end)
	}
	d.must(d.lead.Append(record.Entry{End: &end}))
	if end.Next == nil {
		d.finish(end.Task, &end)
		return
	}
	d.log.Info().Str("job", end.Job).Str("cause", string(end.Cause)).Msgf("Task %d runs again in a new job.", end.Task)
	if delay == 0 || !own.given() {
		d.requeue(end.Task, *end.Next)
		return
	}
	own.moveTo(nil)
	own.attempt = int32(end.Next.Attempt)
	delete(d.latest, end.Task)
	d.delays = append(d.delays, delayed{end.Task, *end.Next, time.Now().Add(delay)})
}

// retire forgets a job, and its array if it was the last.
func (d *dispatcher) retire(j *job) {
	a := j.array
	j.settled, j.parts = true, nil
	delete(d.jobs, j.name())
	d.lastSettled = time.Now()
	if j.entered() {
		a.running--
	}
	a.live--
	d.leaveBehind(j)
	if a.live > 0 {
		return
	}
	if d.sending == a {
		d.sending, d.lookFirst = nil, false
	}
	a.Settled = true
	d.recordArray(a)
	d.arrays = slices.DeleteFunc(d.arrays, func(other *array) bool { return other == a })
}

// outsideCancels is what is known of jobs that someone else has cancelled.
type outsideCancels struct {
	inRow int
	// packed counts the packed ones, which are not replaced.
	packed int
	// last says who cancelled the last.
	last string
	// standing is why the tasks of a graph that become ready later are cancelled too, or "".
	standing string
}

// calledOff reports whether a task that has just come is to be cancelled. A retry shows that the run is wanted after all.
func (o *outsideCancels) calledOff(id int, lead *record.Lead) bool {
	if o.standing != "" && lead.Retried(id) {
		o.standing = ""
	}
	return o.standing != ""
}

// heedCancel keeps jobs that someone cancels from simply coming back. If the
// last jobs all went that way, the whole run was meant.
func (d *dispatcher) heedCancel(j *job, f fate) {
	o := &d.outsider
	if f.cancelledByOthers() {
		o.inRow++
		o.last = f.canceller()
		if j.packed() {
			o.packed++
		}
	} else if !f.unlaunched { // a job that root cancels as it is launched looks the same
		o.inRow = 0
	}
	if len(d.jobs) == 0 && (o.inRow > 1 || (d.cfg.Pack > 0 && o.packed >= d.cfg.Pack)) {
		reason := o.last + ", and no other job of the run was left"
		d.cancelWaiting(reason)
		if *o = (outsideCancels{}); d.cfg.Pack > 0 && d.lead.Holding.Load() {
			o.standing = reason
		}
	}
}
