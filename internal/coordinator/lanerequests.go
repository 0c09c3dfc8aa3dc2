package coordinator

import (
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file has what requests about tasks mean to a graph. All of it needs the
// flow's mutex, and does nothing for a nil lane.

// holds reports whether a task waits in the lane, so that its engine knows nothing of it.
func (l *lane) holds(id int) bool {
	if l == nil || l.tasks[id] == nil {
		return false
	}
	t := l.tasks[id]
	given, open := l.open[t]
	return t.State() == graph.Waiting || (open && !given)
}

func (l *lane) hasLeftOut(id int) bool {
	return l != nil && l.tasks[id] != nil && l.tasks[id].State() >= graph.LeftOut
}

// checkRequest returns errLater if one of the tasks is just passing to or from the engine.
func (l *lane) checkRequest(e *engine.Engine, status *record.Status, request record.Request, sel selection) error {
	if l == nil {
		return nil
	}
	for id := range sel.tasks.Union(request.Tasks).All() {
		switch t := l.tasks[id]; {
		case l.f.over || l.closed, l.open[t] && !e.IsOpen(id):
			return errLater
		case sel.verb == record.Retry && l.hasLeftOut(id) && status.Standing(id).State != record.Succeeded:
			return usage.Errorf("the run has gone on without task %d: retry it once the run has ended", id)
		}
	}
	return nil
}

// drop lets later tasks go on without those that the engine will not report.
func (l *lane) drop(tasks record.TaskSet) {
	if l == nil {
		return
	}
	for id := range tasks.All() {
		if t := l.tasks[id]; t != nil && !l.open[t] {
			l.forget(t)
			l.f.graph.LeaveOut(t)
		}
	}
}

// retry queues the tasks that have ended again. Those that still wait need only lose their marks.
func (l *lane) retry(s *stage, sel selection, request string) error {
	if err := sel.save(l.lead, request, nil); err != nil {
		return err
	}
	s.engine.Forgive(sel.failures)
	for id := range sel.tasks.All() {
		if t := l.tasks[id]; t != nil && t.State() == graph.Failed {
			l.f.graph.Retry(t)
			delete(l.member(s.index).failures, t)
		}
	}
	return nil
}
