package engine

import (
	"context"
	"errors"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/record"
)

// This file decides whether a dependent that waits for no other must run, and acts on that.

// A verdict says whether a task is up to date.
type verdict struct {
	// brief is set if it must run. Otherwise it is up to date by the success, which was recorded under the number in its Task.
	brief   *record.Briefing
	success record.End
	// afresh says that it must not go on from the attempts that its number has had.
	afresh bool
}

func (v *verdict) origin() uint64 {
	if v == nil || v.brief != nil {
		return 0
	}
	return v.success.Seen.Origin
}

// judgeQuickly returns nil if the verdict would take long.
func (d *dependent) judgeQuickly() (*verdict, error) {
	if d.call.e.files == nil {
		return &verdict{brief: unrecorded}, nil
	}
	single, err := d.call.e.files.single(d)
	if err != nil || single.Slow() {
		return nil, err
	}
	return d.judge(context.Background(), single)
}

func (d *dependent) judge(ctx context.Context, single *graph.Single) (*verdict, error) {
	e, success := d.call.e, single.Judge(ctx)
	v := &verdict{}
	switch {
	case success == d.id && d.adopted != nil:
		v.success = *d.adopted
	case d.inJob:
		v.brief, v.afresh = single.Brief(), success == 0 && !single.Continues(d.id)
	case success != 0 && e.Lead.Past.Holds(success):
		last, err := e.Lead.Past.Last(success)
		if err != nil {
			return nil, err
		}
		v.success = single.Success(last.End)
		for _, path := range single.Edited() {
			zerolog.Ctx(e.Context).Log().Msgf("%s has been changed since its task wrote it, and is kept; delete it to have it made again", path)
		}
	default:
		v.brief = single.Brief()
		v.afresh = d.adopted != nil || (hasCheckpoint(e, d.id) && !single.Continues(d.id))
		if success != 0 { // as with any task, a repeat in one executor is a task of its own
			v.brief.Why = "it was given again"
		}
	}
	return v, ctx.Err()
}

// decide moves a task on that need wait for no other. What may take long it leaves to the function that it returns, or nil.
func (d *dependent) decide(hindrance error) (rest func()) {
	c := d.call
	c.mu.Lock()
	wanted := d.wanted()
	c.mu.Unlock()
	switch {
	case !wanted:
		return nil
	case hindrance != nil:
		d.refuse(hindrance)
		return nil
	case len(d.obsolete) > 0:
		return d.decideSlowly
	}
	switch v, err := d.judgeQuickly(); {
	case err != nil:
		c.e.broke(err)
	case v == nil, v.afresh && d.inJob:
		return d.decideSlowly
	default:
		d.act(v)
	}
	return nil
}

// wanted reports false if d has been cancelled, or is about to be. It needs call.mu.
func (d *dependent) wanted() bool {
	return d.held && d.call.stopReason() == nil && d.call.e.Stopped(d.id) == nil
}

func (d *dependent) decideSlowly() {
	e, ctx := d.call.e, d.call.ctx
	v, err := d.judgeSlowly(ctx)
	if err == nil && v.afresh && d.inJob { // a job may be at it, with files that have changed since
		if err = d.renumber(); err == nil {
			v, err = d.judgeSlowly(ctx)
		}
	}
	if err == nil {
		d.act(v)
	} else if ctx.Err() == nil {
		e.broke(err)
	}
}

func (d *dependent) judgeSlowly(ctx context.Context) (*verdict, error) {
	e := d.call.e
	if err := e.evict(ctx, d.obsolete); err != nil {
		return nil, err
	}
	single, err := e.files.single(d)
	if err != nil {
		return nil, err
	}
	select {
	case e.files.hashing <- struct{}{}:
		defer func() { <-e.files.hashing }()
		return d.judge(ctx, single)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// act releases a task that is held, or gives it the success by which it is up to date.
func (d *dependent) act(v *verdict) {
	c := d.call
	if v.afresh {
		if err := d.renumber(); err != nil {
			c.e.broke(err)
			return
		}
	}
	if v.brief == nil {
		d.succeed(v.success)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if d.held {
		d.brief(v.brief)
		c.released.push(d)
		c.wantTurn()
	}
}

// renumber gives a task that is held a new number. The old one counts as dropped, unless it has succeeded.
func (d *dependent) renumber() error {
	c := d.call
	c.mu.Lock()
	defer c.mu.Unlock()
	if !d.wanted() {
		return nil
	}
	old := d.id
	id, _, err := c.e.Lead.AddAs(0, d.task)
	if c.e.Lead.Complete(); err != nil {
		return err
	}
	d.claim()
	c.e.table.set(old, ended)
	if d.inJob {
		d.obsolete = d.obsolete.Union(record.TaskSet{{old, old}})
	}
	d.id, d.inJob, d.adopted = id, false, nil
	d.hold()
	c.e.files.forget(old)
	c.e.files.keep(d)
	return c.e.files.mark(record.Marks{Dropped: record.TaskSet{{old, old}}})
}

func (d *dependent) succeed(end record.End) {
	e := d.call.e
	ticket, t, ok := d.take()
	if !ok {
		return
	}
	d.origin = end.Seen.Origin
	if d.adopted == nil {
		if err := errors.Join(e.Lead.Carry(t.ID, end), e.Lead.Flush()); err != nil {
			e.broke(err)
			end = record.End{State: record.Cancelled}
		}
	}
	r := ticket.result(t, end)
	r.Skipped = r.Err == nil && d.adopted == nil
	d.call.deliver(r)
}

// refuse cancels a task that waits for one which has not succeeded.
func (d *dependent) refuse(hindrance error) {
	if ticket, t, ok := d.take(); ok {
		end := unstarted(t)
		r := ticket.result(t, end)
		r.Err = record.Cancellation(hindrance)
		d.call.deliverInTurn(r, &end)
	}
}

// take claims a task, to end it without an attempt. Ticket.End would wait for a slow reader, and so would all other dependents.
func (d *dependent) take() (_ Ticket, _ record.Task, ok bool) {
	c := d.call
	c.mu.Lock()
	ok, next := d.wanted() && d.claim(), d.stretch()
	c.mu.Unlock()
	if !ok {
		return Ticket{}, record.Task{}, false
	}
	ticket, t := c.load(c.e.reader(), next)
	return ticket, t, true
}
