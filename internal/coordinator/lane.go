package coordinator

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner"
)

// A lane is the stages of a graph that have one run and one engine between them:
// mostly just one. The first is its host, under whose name and settings it runs.
// This file lets its tasks go as they become ready; listing.go puts them on record.
type lane struct {
	f       *flow
	members []*member
	// dir is that of its run, and before how that stood when the graph was made, or nil.
	dir    string
	before *record.Status
	lead   *record.Lead
	// due says that it is time to start it, and empty that it has no task to run. Coordinator.mu guards these.
	due, empty bool
	expected   record.Counts

	// The flow's mutex guards the rest.
	wake    sync.Cond
	hasNews bool
	// open holds the tasks that are ready, with true for those that the engine has been given.
	open  map[*graph.Task]bool
	given int
	// closed says that its engine takes no more.
	closed bool
	stop   func(error)
	unseen []unseen
	listing

	// watching lets the watchers be called one at a time.
	watching sync.Mutex
}

// A member is a stage in a lane.
type member struct {
	*stage
	// queue holds its ready tasks, and news those that the record may not know of yet.
	queue, news []*graph.Task
	// failures holds those that have failed by their own doing, and told, by index, those that were reported as up to date.
	failures map[*graph.Task]bool
	told     []bool
	watcher  Watcher
	outcome  *Outcome
}

// graphBasis keeps the run of a lane for good: its tasks go stale one by one.
const graphBasis = "files"

func newLane(f *flow) *lane {
	l := &lane{f: f, open: map[*graph.Task]bool{}}
	l.wake.L = &f.mu
	return l
}

func (l *lane) host() *stage { return l.members[0].stage }

func (l *lane) member(stage int) *member {
	return l.members[slices.IndexFunc(l.members, func(m *member) bool { return m.index == stage })]
}

func (l *lane) hadJobs() bool { return l.before != nil && l.before.HasJobs() }

// lookBack reads how the lane's run stands.
func (l *lane) lookBack() (err error) {
	c := l.f.c
	if !c.isPipeline() {
		l.dir, l.before = ".", c.lead.Past.Status
		return nil
	}
	l.name, l.dir = l.host().Name, record.StageDir(l.host().Name, graphBasis)
	run, err := c.run.OpenStage(record.Stage{Dir: l.dir})
	if err == nil {
		err = c.lead.MendStage(run, l.name) // or its successes would not count
	}
	if err == nil {
		l.before, err = run.Status()
	}
	return err
}

// takeNews queues the tasks that have become ready.
func (l *lane) takeNews() {
	for _, m := range l.members {
		news := l.f.graph.News(m.index)
		for _, t := range news {
			if _, open := l.open[t]; t.State() == graph.Ready && !open && !l.closed {
				l.open[t], m.queue = false, append(m.queue, t)
				l.f.ready++
			}
		}
		if len(m.news) == 0 {
			m.news = news
		} else {
			m.news = append(m.news, news...)
		}
	}
}

// forget is for a task that is no longer ready.
func (l *lane) forget(t *graph.Task) {
	given, open := l.open[t]
	if delete(l.open, t); given {
		l.given--
	}
	if open {
		l.f.ready--
	}
	l.f.noteNews(l)
}

// finished reports whether no more of its tasks can become ready.
func (l *lane) finished() bool {
	return l.f.over || l.closed || !slices.ContainsFunc(l.members, func(m *member) bool { return !l.f.graph.Closed(m.index) })
}

// startOrWake starts the lane if it is time, or else wakes its feed.
func (l *lane) startOrWake() {
	if l.wake.Signal(); l.started || (len(l.open) == 0 && !l.finished()) {
		return
	}
	c := l.f.c
	c.mu.Lock()
	defer c.mu.Unlock()
	l.started, l.due, l.empty = true, true, len(l.open) == 0
	c.changed.Signal()
}

// feed yields the tasks as they become ready, those of later stages first, as they finish samples.
func (l *lane) feed(window int, stop func(error)) iter.Seq[engine.Listed] {
	return func(yield func(engine.Listed) bool) {
		for {
			next, skipped, more, err := l.next(window)
			if err == nil {
				err = l.tellSkipped(skipped)
			}
			if err != nil {
				stop(err)
				return
			}
			if !more || (next.ID != 0 && !yield(next)) {
				return
			}
		}
	}
}

// next waits until there is a task to give, or tasks to report as up to date, or nothing more to come.
func (l *lane) next(window int) (next engine.Listed, skipped []*graph.Task, more bool, err error) {
	l.f.mu.Lock()
	defer l.f.mu.Unlock()
	for ; !l.closed; l.wake.Wait() {
		if skipped, err = l.list(); err != nil || len(skipped) > 0 {
			return next, skipped, true, err
		}
		if l.finished() {
			break
		}
		t := l.pick(window)
		if t != nil {
			next, err = l.give(t)
		}
		if l.lead.Holding.Store(l.holdsBack()); t != nil {
			return next, nil, true, err
		}
	}
	return next, nil, false, nil
}

// holdsBack reports whether the engine is yet to be given some of the lane's tasks.
func (l *lane) holdsBack() bool {
	return l.given < len(l.open) || slices.ContainsFunc(l.members, func(m *member) bool { return !l.f.graph.AllReady(m.index) })
}

func (l *lane) pick(window int) *graph.Task {
	for _, m := range slices.Backward(l.members) {
		for len(m.queue) > 0 && (window == 0 || l.given < window) {
			t := m.queue[0]
			m.queue = m.queue[1:]
			if given, open := l.open[t]; open && !given {
				return t
			}
		}
	}
	return nil
}

// window returns how many tasks the engine may have at once, or 0 for all. Jobs take
// tasks in the order given, so a lane of several stages holds those of the first back.
func (l *lane) window(cfg executor.Config) int {
	if len(l.members) == 1 || cfg.UseAllocation || resource.Set(cfg.Resources).Exclusive() || l.hadJobs() {
		return 0
	}
	return max(500, 4*cfg.Jobs, 4*cfg.Pack*resource.Set(cfg.Resources).Nodes())
}

// give lets a task go, unless its recorded result stands.
func (l *lane) give(t *graph.Task) (engine.Listed, error) {
	id, marks := t.Number, l.lead.Marks()
	if (l.standing[id] && !l.lead.Retried(id) && l.lead.Past.Settled(id)) || marks.Reason(id) != nil {
		last, err := l.lead.Past.Last(id)
		end := &record.End{State: record.Cancelled}
		if last.End != nil && l.lead.Past.Settled(id) {
			end = last.End
		}
		l.finish(t, end, errors.Is(marks.Reason(id), executor.ErrDropped))
		return engine.Listed{ID: id, Stands: true}, err
	}
	l.lead.Brief(id, l.f.graph.Brief(t))
	l.open[t], l.given = true, l.given+1
	return engine.Listed{ID: id}, nil
}

// ended is engine.Ended.
func (l *lane) ended(end *record.End, r executor.Result) {
	l.f.mu.Lock()
	defer l.f.mu.Unlock()
	t := l.tasks[r.Number]
	if _, open := l.open[t]; !open {
		return
	}
	if r.Err != nil && end.State == record.Succeeded { // its result could not be read
		end = &record.End{State: record.Cancelled}
	}
	l.lead.Brief(r.Number, nil)
	l.clearUp(t, end)
	if m := l.member(t.Stage()); end.State == record.Failed && m.Config.FailFast && m.Name != "" {
		l.f.stopOthers(l, fmt.Errorf("task %d of the stage %s failed, with --fail-fast", r.Number, m.Name))
	}
	l.finish(t, end, errors.Is(r.Err, executor.ErrDropped))
}

// clearUp removes what an attempt has left whose runner was killed before it could.
func (l *lane) clearUp(t *graph.Task, end *record.End) {
	if graph.Unsurveyed(end) {
		saved := runner.CheckpointDir(l.lead.Checkpoints(l.host().Config), t.Number)
		graph.ClearUp(l.f.graph.Task(t).Files, end, l.f.c.spec.Wishes.KeepPartial || runner.HasCheckpoint(saved))
	}
}

func (l *lane) finish(t *graph.Task, end *record.End, dropped bool) {
	f, m := l.f, l.member(t.Stage())
	if l.forget(t); end.State == record.Succeeded && end.Job != "" && m.onCluster() && !m.Plan.Temporary && len(end.Wrote) > 0 {
		l.expect(slices.Clone(end.Wrote)) // the graph may change its own
	}
	if f.graph.Finish(t, l.dir, end); dropped {
		f.graph.LeaveOut(t)
	} else if end.State == record.Failed {
		if m.failures == nil {
			m.failures = map[*graph.Task]bool{}
		}
		m.failures[t] = true
	}
	f.update()
}

// close is for when the engine has given its last result. What it was not given stays undone.
func (l *lane) close(left bool) {
	f := l.f
	f.mu.Lock()
	defer f.mu.Unlock()
	l.closed, f.left = true, f.left || left
	for t := range l.open {
		l.forget(t)
	}
	f.noteNews(l)
	f.update()
}

// stateOf returns how a stage has ended, given how its lane has.
func (l *lane) stateOf(m *member, laneState record.State, laneErr error) (record.State, error) {
	f := l.f
	counts := f.graph.Count(m.index)
	failed := false
	for t := range m.failures {
		failed = failed || t.State() == graph.Failed
	}
	switch err := f.graph.Err(m.index); {
	case laneErr != nil && m.stage == l.host():
		return laneState, laneErr
	case laneState == record.Pending:
		return laneState, nil
	case err != nil:
		return record.Failed, err
	case f.graph.Done(m.index) && laneErr == nil:
		return record.Succeeded, nil
	case failed:
		return record.Failed, nil
	case f.left:
		return record.Pending, nil
	case counts[graph.Failed]+counts[graph.Ready] > 0, f.halted, laneErr != nil:
		return record.Cancelled, nil
	}
	return record.Blocked, nil
}

// watch makes the lane the watcher of its run, which passes each result to that of its stage.
func (l *lane) watch(ctx context.Context, stop func(error)) Watcher {
	for _, m := range l.members {
		m.watcher = m.Watch(ctx, l.lead.View(), stop)
	}
	l.f.mu.Lock()
	defer l.f.mu.Unlock()
	l.stop = stop
	return l
}

func (l *lane) Result(r executor.Result) error {
	l.f.mu.Lock()
	t := l.tasks[r.Number]
	l.f.mu.Unlock()
	m := l.member(t.Stage())
	r.Index = int(t.Index)
	return l.tell(m, r)
}

func (l *lane) tell(m *member, r executor.Result) error {
	l.watching.Lock()
	defer l.watching.Unlock()
	if l.flushed {
		return os.ErrClosed
	}
	return m.watcher.Result(r)
}

func (l *lane) Flush() error {
	l.close(false)
	err := l.finishListing()
	l.watching.Lock()
	defer l.watching.Unlock()
	l.flushed = true
	for _, m := range l.members {
		err = errors.Join(err, m.watcher.Flush())
	}
	return err
}

// Ended keeps the outcome until the whole graph has ended, so that the stages have their say in order.
func (l *lane) Ended(outcome Outcome) {
	c := l.f.c
	l.f.mu.Lock()
	defer l.f.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range l.members {
		counts, own := l.f.graph.Count(m.index), outcome
		own.Steered, own.Unreported, own.Planned = m.steered, counts[graph.Waiting], true
		if own.Run = l.lead.Run; m.saved.Shared {
			own.Run, _ = c.run.OpenStage(m.saved) // without it, the tasks are not counted again
		}
		m.outcome = &own
	}
}
