package coordinator

import (
	"context"
	"errors"
	"slices"

	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/record"
)

// This file squares a new graph with what earlier coordinators have left: tasks
// that were given up, and jobs that are still at work. No lane has started yet.

// leaveOutGivenUp lets later tasks go on at once without those that are not to run
// again. Jobs may be running the tasks that have taken the later ones' place.
func (f *flow) leaveOutGivenUp() error {
	givenUp := map[*lane]map[string]int{}
	for _, l := range f.lanes {
		tasks, err := l.readGivenUp()
		if l.givenUp = map[*graph.Task]int{}; err != nil {
			return err
		} else if len(tasks) > 0 {
			givenUp[l] = tasks
		}
	}
	for again := true; again; { // a task that takes another's place may have been given up too
		again = false
		for l, tasks := range givenUp {
			again = l.leaveOut(tasks) || again
		}
	}
	return nil
}

// readGivenUp finds, by what they do, the dropped tasks and the allowed failures that stand.
func (l *lane) readGivenUp() (map[string]int, error) {
	if l.before == nil {
		return nil, nil
	}
	spec := &l.f.c.spec
	failuresStand := spec.Mode == TakeOver && slices.ContainsFunc(l.members, func(m *member) bool { return m.Plan.AllowFailures })
	if len(l.before.Marks().Dropped) == 0 && !failuresStand {
		return nil, nil
	}
	history, err := l.history()
	if err != nil {
		return nil, err
	}
	tasks, reader, listed := map[string]int{}, history.Reader(), history.Listed()
	for standing := range l.before.Tasks() {
		id := standing.Task
		retried := spec.Retry != nil && spec.Retry.Tasks.Has(id)
		if listed.Has(id) && !retried && (standing.Dropped || (failuresStand && standing.State == record.Failed)) {
			t, err := reader.Task(id)
			if err != nil {
				return nil, err
			}
			tasks[graph.Identify(&t)] = id
		}
	}
	return tasks, nil
}

// leaveOut takes those of the tasks out of the graph that it holds, and reports whether there were any.
func (l *lane) leaveOut(tasks map[string]int) (found bool) {
	g := l.f.graph
	for _, m := range l.members {
		for _, t := range slices.Collect(g.Tasks(m.index)) {
			if t.State() != graph.Waiting && t.State() != graph.Ready {
				continue
			}
			if id := tasks[t.Identity()]; id != 0 && (l.before.Standing(id).Dropped || (m.Plan.AllowFailures && t.State() == graph.Ready && g.Continues(t, l.dir, id))) {
				l.givenUp[t], found = id, true
				g.LeaveOut(t)
			}
		}
	}
	return found
}

// history reads the lane's run, which must exist.
func (l *lane) history() (*record.History, error) {
	c := l.f.c
	if !c.isPipeline() {
		return c.lead.Past, nil
	}
	run, err := c.run.OpenStage(record.Stage{Dir: l.dir})
	if err != nil {
		return nil, err
	}
	return run.History()
}

// endHarmfulJobs ends the jobs that may write what this coordinator is to write
// otherwise, or read what it is to write again. It reports whether there were any.
func (f *flow) endHarmfulJobs(ctx context.Context) (found bool, err error) {
	c := f.c
	if c.lead.Number == 1 {
		return false, nil
	}
	runs := []*record.Run{c.run}
	if c.isPipeline() {
		runs = c.run.StageRuns()
	}
	for _, run := range runs {
		dir := f.past.DirOf(run)
		if at := slices.IndexFunc(f.lanes, func(l *lane) bool { return l.dir == dir }); at < 0 {
			if status, err := run.Status(); err != nil || !status.HasJobs() {
				continue
			}
		} else if l := f.lanes[at]; !l.hadJobs() || (l.host().onCluster() && !l.jobsDoHarm()) {
			continue
		}
		if found, err = true, f.endJobs(ctx, run); err != nil {
			break
		}
	}
	return found, err
}

// endJobs ends the jobs of a run, and queues the tasks again that this has cancelled, as nobody meant those.
func (f *flow) endJobs(ctx context.Context, run *record.Run) error {
	c := f.c
	before, err := run.Status()
	if err != nil {
		return err
	}
	if !c.isPipeline() {
		err = cancelJobs(ctx, c.lead)
	} else if lead, leadErr := leadOfStage(ctx, run); leadErr != nil {
		return leadErr
	} else {
		err = endCancelled(ctx, lead)
	}
	after, statusErr := run.Status()
	if err := errors.Join(err, statusErr); err != nil {
		return err
	} else if after.HasJobs() {
		return errors.New("the run's earlier jobs may still write its files, and Slurm has not ended them: try again once it answers")
	}
	again, marks := selection{verb: record.Retry}, after.Marks()
	for t := range after.Tasks() {
		if t.State == record.Cancelled && after.Settled(t.Task) && !before.Settled(t.Task) && marks.Reason(t.Task) == nil {
			again.tasks.Add(t.Task)
		}
	}
	switch {
	case len(again.tasks) == 0:
		return nil
	case c.isPipeline():
		return saveInStage(ctx, run, "", again)
	}
	return saveResting(c.lead, "", again)
}

// jobsDoHarm reports whether the lane's jobs may have a task that is no longer wanted as it is, and whose files another is to write.
func (l *lane) jobsDoHarm() bool {
	g := l.f.graph
	history, err := l.history()
	if err != nil {
		return true
	}
	unwanted, err := readUnfinished(l.before, history)
	if err != nil {
		return true
	}
	handedOut, marks := history.HandedOut(), history.Marks()
	for _, m := range l.members {
		for t := range g.Tasks(m.index) {
			identity := t.Identity()
			if id := unwanted[identity]; id != 0 && !g.Omitted(m.index) && (marks.Dropped.Has(id) || l.mayGoOn(t, id)) {
				delete(unwanted, identity)
			}
		}
	}
	reader := history.Reader()
	for identity, id := range unwanted {
		if !handedOut.Has(id) || l.before.Settled(id) || (marks.Reason(id) != nil && !history.InJob(id)) {
			continue
		}
		t, err := reader.Task(id)
		if identity == "" || err != nil || slices.ContainsFunc(t.Files.Writes, func(w record.Target) bool { return g.Uses([]byte(w.Path)) != "" }) {
			return true
		}
	}
	return false
}

// mayGoOn reports whether a job may run the stored task with this id for t. One that
// must wait again, since an earlier task is out of date, would read half-written files.
func (l *lane) mayGoOn(t *graph.Task, id int) bool {
	if t.State() == graph.UpToDate { // it may have succeeded a moment ago
		dir, number, _ := t.Record()
		return dir == l.dir && number == id
	}
	return t.State() == graph.Ready && l.f.graph.Continues(t, l.dir, id)
}
