package engine

import (
	"cmp"
	"slices"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/record"
)

// This file runs a program's tasks that declare files, or wait for futures. Such
// a task gets its number when it is given, as any other does, and is then held:
//
//	given ─► held ─► those before it have ended ─► judged ─► released ─► the backend
//	          │                 │                     │
//	          ▼                 ▼                     ▼
//	      cancelled    cancelled, if one failed    skipped, if it is up to date
//
// order.go says what it waits for, verdict.go whether it must run, and filerecord.go what the record knows of it.

// A dependent is such a task, until it has its result.
type dependent struct {
	call  *call
	index int
	task  record.Task // with no ID
	after []*executor.Future
	// listing is how the record has it. Once it is held, call.mu guards it, and the next three.
	listing
	// held says that it is the call's to end. Whoever clears it gives it to the backend, or gives it a result.
	held bool
	// origin is that of its success.
	origin uint64
	// adopted is a success in a job of an earlier coordinator's, which is yet to be judged.
	adopted *record.End
	// order.mu guards this.
	position
}

// admitDependent takes in a task with Files. It must not have c.mu. After an error the task gets no result.
func (c *call) admitDependent(index int, t record.Task, after []*executor.Future) error {
	e, d := c.e, &dependent{call: c, index: index, task: t, after: slices.Clone(after)}
	e.admitting.Lock()
	defer e.admitting.Unlock()
	d.identity = graph.Identify(&t)
	if err := e.files.recognise(d); err != nil {
		return err
	}
	// It is judged now if that is quick. Then it keeps its place among the call's
	// other tasks if it must run, and its number if it need not.
	var now *verdict
	var err error
	if e.order.enter(d) && !d.inJob && len(d.obsolete) == 0 {
		now, err = d.judgeQuickly()
	}
	var stands bool
	if err == nil {
		stands, err = c.list(d, now)
	}
	switch {
	case err != nil:
		e.order.end(d, err, func() {})
	case stands:
		c.deliver(c.standingResult(e.files.reader, d.id, index))
	case now != nil && now.brief == nil:
		d.act(now)
	}
	e.order.entered(d, now == nil)
	return err
}

// list numbers a dependent, and queues or holds it unless its recorded result stands. now is nil if it has not been judged.
func (c *call) list(d *dependent, now *verdict) (stands bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inputOver {
		return false, c.inputErr
	}
	if c.e.files == nil {
		d.id = int(c.e.lastID.Add(1))
	} else if stands, err = c.e.files.list(d, now); err != nil {
		return false, err
	}
	if c.streams() {
		c.open++
	}
	switch c.track(d); {
	case stands:
		d.origin = now.origin()
	case now != nil && now.brief != nil:
		d.brief(now.brief)
		c.enqueue(d.stretch())
	default:
		d.hold()
	}
	return stands, nil
}

// track needs c.mu.
func (c *call) track(d *dependent) {
	if c.dependents == nil {
		c.dependents = map[int]*dependent{}
	}
	c.dependents[d.index] = d
	c.e.files.keep(d)
}

// hold needs call.mu.
func (d *dependent) hold() {
	c := d.call
	if c.e.table.set(d.id, open); !c.streams() {
		c.ids[d.index] = d.id
	}
	d.held = true
	c.e.countHeld(1)
}

// claim reports whether d was held, and makes it the caller's. It needs call.mu.
func (d *dependent) claim() bool {
	if !d.held {
		return false
	}
	d.held = false
	d.call.e.countHeld(-1)
	return true
}

func (e *Engine) countHeld(change int64) {
	if e.held.Add(change); e.Lead != nil {
		e.Lead.Holding.Store(e.held.Load() > 0)
	}
}

// stretch needs call.mu.
func (d *dependent) stretch() stretch {
	next := stretch{id: d.id, index: d.index, count: 1}
	if d.call.e.Lead == nil {
		t := d.task
		t.ID, t.Try, t.Briefing = d.id, record.Try{Attempt: 1}, unrecorded
		next.task = &t
	}
	return next
}

// unrecorded briefs a task of a run that keeps no record: no file that it finds is jobfan's, and no hash is of use.
var unrecorded = &record.Briefing{HashLimit: -1}

// brief needs call.mu.
func (d *dependent) brief(b *record.Briefing) {
	if lead := d.call.e.Lead; lead != nil {
		lead.Brief(d.id, b)
	}
}

// extractHeld claims the chosen tasks among those that are held. It needs c.mu.
func (c *call) extractHeld(chosen func(id int) bool) (taken backlog) {
	var all []*dependent
	for _, d := range c.dependents {
		if chosen(d.id) && d.claim() {
			all = append(all, d)
		}
	}
	slices.SortFunc(all, func(a, b *dependent) int { return a.index - b.index })
	for _, d := range all {
		taken.add(d.stretch())
	}
	return taken
}

// takeReleased needs c.mu.
func (c *call) takeReleased() (stretch, bool) {
	for !c.released.empty() {
		if d, _ := c.released.pop(); d.claim() {
			return d.stretch(), true
		}
	}
	return stretch{}, false
}

// endDependent completes the end of a task with Files. It reports false if that is not final, and the task is held again.
func (tk Ticket) endDependent(t record.Task, end record.End) (_ record.End, final bool) {
	c := tk.call
	if c.e.files == nil {
		return end, true
	}
	c.e.Lead.Brief(t.ID, nil)
	if end.Seen == nil {
		return end, true
	}
	if graph.Unsurveyed(&end) {
		graph.ClearUp(t.Files, &end, hasCheckpoint(c.e, t.ID))
	}
	c.e.files.learn(&t, &end)
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.dependents[tk.index]
	if d == nil || end.State != record.Succeeded {
		return end, true
	}
	if d.origin = end.Seen.Origin; end.Seen.Turn == c.e.Lead.Number {
		return end, true
	}
	// A job of an earlier coordinator's may have run it before its files were as they are now.
	if c.stopReason() != nil || c.e.Stopped(t.ID) != nil {
		return unstarted(t), true
	}
	d.adopted, d.inJob, d.obsolete = &end, false, nil
	d.hold()
	c.e.order.reconsider(d)
	return end, false
}

// deliverDependent needs c.mu.
func (c *call) deliverDependent(d *dependent, r executor.Result) {
	delete(c.dependents, d.index)
	if r.Err == nil {
		r.Stderr = withOrigin(r.Stderr, d.origin)
		c.e.files.forget(d.id)
	}
	c.e.order.end(d, r.Err, func() { c.handOver(r) })
}

// retry is the part of Engine.Retry for a program's tasks, whose futures are given. It needs c.mu.
func (c *call) retry(tasks record.TaskSet, futures []*executor.Future) {
	var olds []*dependent
	ids := slices.Collect(tasks.All())
	for index, id := range ids {
		if old := c.e.files.noteRetry(id, futures[index]); old != nil {
			olds = append(olds, old)
		} else {
			c.enqueue(stretch{id: id, index: index, count: 1})
		}
	}
	slices.SortFunc(olds, func(a, b *dependent) int { return cmp.Compare(a.serial, b.serial) })
	for _, old := range olds {
		index, _ := slices.BinarySearch(ids, old.id)
		d := &dependent{call: c, index: index, task: old.task, listing: listing{id: old.id, identity: old.identity, obsolete: old.obsolete}}
		for _, f := range old.after {
			d.after = append(d.after, c.e.latest(f))
		}
		c.track(d)
		d.hold()
		c.e.order.enter(d)
		c.e.order.entered(d, true)
	}
}

// latest returns the future of the last retry of a future's task, or else that future.
func (e *Engine) latest(f *executor.Future) *executor.Future {
	r, ended := resultOf(f)
	retry := e.files.retryOf(r.Number)
	if !ended || r.Err == nil || retry == nil {
		return f
	}
	// A future of another executor may have that number too.
	if t, err := e.Lead.Task(e.reader(), r.Number); err != nil || contentOf(t.Public()) != contentOf(r.Task) {
		return f
	}
	return retry
}
