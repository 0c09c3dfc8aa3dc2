package slurm

import (
	"errors"
	"io/fs"
	"reflect"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/shape"
	"github.com/jobfan/jobfan/internal/units"
)

// adopt rebuilds the ledger for the arrays that earlier coordinators left in
// the queue. From then on they are treated like our own.
func (c *coordinator) adopt() error {
	past := c.lead.Past
	submissions := past.Submissions()
	if len(submissions) == 0 {
		return nil
	}
	// A task that several batches list belongs to the one with its latest attempt.
	lastEntries := map[int]record.Entry{}
	var readErr error
	holds := func(id int, try record.Try) bool {
		if past.Settled(id) || int(c.task(id).attempt) > try.Attempt {
			return false
		}
		last, err := past.Last(id)
		readErr = errors.Join(readErr, err)
		switch {
		case last.Queue != nil:
			return last.Queue.Attempt <= try.Attempt
		case last.End != nil && last.End.Next != nil && last.End.Next.Attempt > try.Attempt && record.IsCoordinator(last.Writer):
			return false
		case last.Start != nil && last.Start.Attempt >= try.Attempt, last.End != nil && last.End.Try.Attempt >= try.Attempt:
			lastEntries[id] = last
		}
		return true
	}

	series := map[record.BatchID]*class{}
	for _, s := range submissions {
		b, err := c.lead.Batch(s.Batch)
		if err != nil {
			// Its workers cannot read it either, so the jobs do nothing.
			b = record.Batch{ID: s.Batch, Worker: record.Worker{Packed: true, Nodes: 1}}
		}
		key := record.BatchID{Coordinator: s.Batch.Coordinator, Series: s.Batch.Series}
		cl := series[key]
		if cl == nil || !b.Worker.Packed {
			w := b.Worker
			cl = &class{adopted: true, worker: w, next: key, shape: shape.Job{Task: w.Resources, Packed: w.Packed, Nodes: w.Nodes, Slots: w.Slots}}
			series[key], c.classes = cl, append(c.classes, cl)
		}
		first := c.batches[b.ID]
		for err == nil && c.batches[b.ID] == nil {
			if made := c.newBatch(cl, b, holds); first == nil {
				first = made
			}
			if !cl.shape.Packed {
				break
			}
			if b, err = c.lead.Batch(b.ID.Next()); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		a := c.newArray(s, cl, first)
		a.accepted, a.unsure = s.ID != "", s.ID == ""
	}

	for _, e := range past.JobEntries() {
		if e.Claim != nil && c.jobOf(e.Writer) == nil {
			c.forgetPart(*e.Claim)
		} else if e.Close == nil {
			c.apply(e)
		}
	}
	for _, e := range lastEntries {
		c.apply(e)
	}
	for _, e := range past.JobEntries() {
		if e.Close != nil {
			c.apply(e)
		}
	}
	for j := range c.liveJobs() {
		// Its Start entries are not replayed for tasks that have ended.
		j.began = j.began || len(j.parts) > 0 && j.entered() && j.packed()
	}
	c.log.Info().Msgf("Taking over %d Slurm jobs.", len(c.jobs))
	return readErr
}

// forgetPart empties a part that was claimed by a job which is long settled.
// What that job left undone is in a later batch, or in none.
func (c *coordinator) forgetPart(claim record.Claim) {
	if p := c.claimed(claim); p != nil {
		for id := range c.held(p) {
			c.task(id).moveTo(nil)
		}
	}
}

// dropUnlisted cancels the adopted tasks that the run no longer wants, as when
// its command was changed.
func (c *coordinator) dropUnlisted() {
	if !c.lead.OneList {
		return
	}
	dropped := 0
	for _, own := range c.tasks() {
		if own.part != nil && !own.given() && !own.dropped {
			own.dropped = true
			dropped++
		}
	}
	if dropped > 0 {
		c.log.Log().Msgf("Cancelling %s that Slurm jobs still had, and that the new list lacks.", units.Count(dropped, "task"))
		c.requestSweep()
	}
}

// fits reports whether an adopted class runs its tasks as another would.
func (c *coordinator) fits(adopted, own *class) bool {
	if adopted.fitted != own {
		had, want := adopted.worker, c.workerFor(own)
		had.Hold, had.Resources = want.Hold, want.Resources // the first is the cluster's, and the second is compared below
		if !reflect.DeepEqual(had, want) || adopted.shape.Task.String() != own.shape.Task.String() {
			return false
		}
		adopted.fitted = own
	}
	return true
}
