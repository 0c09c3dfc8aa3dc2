package slurm

import (
	"errors"
	"io/fs"
	"maps"
	"reflect"
	"slices"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/slurm/internal/shape"
)

// adopt rebuilds the ledger for the arrays that earlier coordinators left in
// the queue. From then on they are treated like our own.
func (d *dispatcher) adopt() error {
	d.orders.Skip = map[string]record.TaskSet{}
	submissions := d.lead.Past.Submissions()
	if len(submissions) == 0 {
		return nil
	}
	// What their workers were told to leave undone may lie in other batches by now, so that stays.
	earlier := d.lead.Orders(record.BatchID{})
	maps.Copy(d.orders.Skip, earlier.Skip)
	d.orders.Retired, d.ordersChanged, d.overLimit = earlier.Retired, true, true
	d.orders.Rethrottled, d.orders.Pauses = earlier.Rethrottled, earlier.Pauses
	if d.controls.Paused && !earlier.Paused {
		d.orders.Pauses++
	}
	if !earlier.Stop && len(earlier.Skip) > 0 {
		d.orders.Cancel = earlier.Cancel
	}
	a := adoption{dispatcher: d, series: map[record.BatchID]*class{}, lastEntries: map[int]record.Entry{}}
	for _, s := range submissions {
		first, err := a.batchesOf(s)
		if err != nil {
			return err
		}
		made := d.newArray(s, first)
		made.accepted, made.unsure = s.ID != "", s.ID == ""
		// A coordinator may have died between the record of a change and Slurm's hearing of it.
		made.wasHeld, made.throttleInDoubt = s.Held, earlier.Rethrottled && !first.class.shape.Packed
	}
	a.replay()
	d.noteStopped()
	if d.controls.Paused {
		d.retireUnsteerable()
	}
	d.sweepDue.Store(true)
	d.log.Info().Msgf("Taking over %d Slurm jobs.", len(d.jobs))
	return a.readErr
}

// An adoption is what adopt needs only while it works.
type adoption struct {
	*dispatcher
	// series holds the classes of packed jobs, by their batch 0.
	series map[record.BatchID]*class
	// lastEntries holds the last word on each task that has started in a job.
	lastEntries map[int]record.Entry
	readErr     error
}

// batchesOf adds the batches that an array's workers could reach, and returns the first.
func (a *adoption) batchesOf(s record.Submission) (*batch, error) {
	if known := a.batches[s.Batch]; known != nil {
		return known, nil
	}
	b, err := a.lead.Batch(s.Batch)
	if err != nil {
		// Its workers cannot read it either, so the jobs are as packed ones with nothing to claim.
		return &batch{id: s.Batch, class: a.newClass(s.Batch, record.Worker{Packed: true, Nodes: 1})}, nil
	}
	if !b.Worker.Packed {
		return a.newBatch(a.newClass(b.ID, b.Worker), b, a.heldIn(b.ID)), nil
	}

	cl := a.series[b.ID.Origin()]
	if cl == nil {
		cl = a.newClass(b.ID, b.Worker)
		a.series[cl.next] = cl
	}
	first := a.newBatch(cl, b, a.heldIn(b.ID))
	for id := b.ID.Next(); a.batches[id] == nil; id = id.Next() {
		b, err := a.lead.Batch(id)
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return nil, err
		}
		a.newBatch(cl, b, a.heldIn(b.ID))
	}
	return first, nil
}

func (a *adoption) newClass(id record.BatchID, w record.Worker) *class {
	cl := &class{
		adopted: true, stale: slices.Contains(a.orders.Retired, id.Origin()), worker: w, next: id.Origin(),
		shape: shape.Job{Task: w.Resources, Packed: w.Packed, Nodes: w.Nodes, Slots: w.Slots},
	}
	a.classes = append(a.classes, cl)
	return cl
}

func (a *adoption) heldIn(b record.BatchID) func(int, record.Try) bool {
	skipped := a.orders.Skip[b.String()]
	return func(id int, try record.Try) bool {
		// A task that is skipped stays only while it may still be ending in its job.
		return a.holds(id, try) && (!skipped.Has(id) || a.lastEntries[id].Start != nil)
	}
}

// holds reports whether a batch that lists an attempt still has its task. One
// that several batches list belongs to the one with its latest attempt.
func (a *adoption) holds(id int, try record.Try) bool {
	if a.lead.Past.Settled(id) || int(a.task(id).attempt) > try.Attempt {
		return false
	}
	last, err := a.lead.Past.Last(id)
	a.readErr = errors.Join(a.readErr, err)
	switch {
	case last.Queue != nil:
		return last.Queue.Attempt <= try.Attempt
	case last.End != nil && last.End.Next != nil && last.End.Next.Attempt > try.Attempt && record.IsCoordinator(last.Writer):
		return false // a coordinator's retry goes to another job, and a worker's stays in this one
	case last.Start != nil && last.Start.Attempt >= try.Attempt, last.End != nil && last.End.Try.Attempt >= try.Attempt:
		a.lastEntries[id] = last
	}
	return true
}

// replay applies what the workers wrote before we came. Claims go first, as they
// say whose a task is, and Close entries last, as any other reopens a journal.
func (a *adoption) replay() {
	entries := a.lead.Past.JobEntries()
	for _, e := range entries {
		if e.Claim != nil && a.jobOf(e.Writer) == nil {
			a.forgetPart(*e.Claim)
		} else if e.Close == nil {
			a.apply(e)
		}
	}
	for _, e := range a.lastEntries {
		a.apply(e)
	}
	for _, e := range entries {
		if e.Close != nil {
			a.apply(e)
		}
	}
	for j := range a.liveJobs() {
		// The Start entries of tasks that have ended were not replayed.
		j.began = j.began || (j.packed() && j.entered() && len(j.parts) > 0)
	}
}

// forgetPart empties a part that was claimed by a job which is long settled.
// What that job left undone is in a later batch, or in none.
func (d *dispatcher) forgetPart(claim record.Claim) {
	if p := d.claimed(claim); p != nil {
		for id := range d.held(p) {
			d.task(id).moveTo(nil)
		}
	}
}

// dropUnlisted cancels the adopted tasks that the run no longer wants, as when
// its command was changed.
func (d *dispatcher) dropUnlisted() {
	if !d.lead.OneList {
		return
	}
	dropped := 0
	for _, own := range d.tasks() {
		if own.part != nil && !own.given() && !own.stopped {
			own.stopped = true
			dropped++
		}
	}
	if dropped > 0 {
		d.log.Log().Msgf("Cancelling %s that Slurm jobs still had, and that the new list lacks.", units.Count(dropped, "task"))
		d.requestSweep()
	}
}

// fits reports whether an adopted class runs its tasks as another would.
func (d *dispatcher) fits(adopted, own *class) bool {
	if adopted.fitted != own {
		had, want := adopted.worker, d.workerFor(own)
		had.Hold, had.Resources = want.Hold, want.Resources // the first is the cluster's, and the second is compared below
		if had.Steerable {
			had.Timeout, had.Retries = want.Timeout, want.Retries // the orders have them
		}
		had.Steerable = want.Steerable
		if !reflect.DeepEqual(had, want) || adopted.shape.Task.String() != own.shape.Task.String() {
			return false
		}
		adopted.fitted = own
	}
	return true
}
