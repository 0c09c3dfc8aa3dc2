package coordinator

import (
	"errors"
	"path/filepath"
	"sync"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/record"
)

// listing is the part of a lane that keeps the record's list in step with the graph.
//
// A task that is up to date is listed by the number of its success. Any other gets
// a new number as soon as it is known, or keeps that of its unfinished self. If it
// then proves to be up to date, its success is carried over to that number.
type listing struct {
	// name is that of the lane's run.
	name string
	// tasks holds, by number, those that were listed as still to be decided or run.
	tasks map[int]*graph.Task
	// unfinished holds the stored tasks that had not succeeded, by what they do.
	unfinished map[string]int
	// standing holds those of them whose recorded result stands.
	standing map[int]bool
	// givenUp holds the numbers of the tasks that were left out before the lane began.
	givenUp map[*graph.Task]int
	// histories are of the other runs from which successes are carried.
	histories map[string]*record.History
	reader    *record.TaskReader

	// started says that the lane has been made due, and flushed that its watchers take no more.
	started, flushed bool
}

// idle reports whether the lane has nothing to run, print or record, and is then done with.
func (l *lane) idle() bool {
	f := l.f
	f.mu.Lock()
	defer f.mu.Unlock()
	if l.lead != nil || l.before == nil || !l.before.Ended() || l.before.Fatal() != "" {
		return false
	}
	var numbers record.Ranges
	for _, m := range l.members {
		if !f.graph.Done(m.index) || m.Detailed {
			return false
		}
		for t := range f.graph.Tasks(m.index) {
			if t.State() != graph.UpToDate {
				return false
			}
			dir, number, printed := t.Record()
			if dir != l.dir || printed {
				return false
			}
			t.Number = number
			numbers.Add(number)
		}
	}
	if !l.before.ListsJust(numbers) || l.relabels() {
		for _, m := range l.members {
			for t := range f.graph.Tasks(m.index) {
				t.Number = 0
			}
		}
		return false
	}
	f.c.mu.Lock()
	defer f.c.mu.Unlock()
	l.noteMembers()
	return true
}

// relabels reports whether a task that is up to date now has another caption than the record's.
func (l *lane) relabels() bool {
	run, err := l.f.c.run.OpenStage(record.Stage{Dir: l.dir})
	if !l.f.c.isPipeline() {
		run, err = l.f.c.run, nil
	}
	if err != nil {
		return true
	}
	had, readTasks := run.HasLabels(), sync.OnceValues(run.Tasks)
	for _, m := range l.members {
		for t := range l.f.graph.Tasks(m.index) {
			if c := t.Caption(); had || c.Label != "" || c.HasColumns() {
				if stored, err := readTasks(); err != nil || !stored.HasCaption(t.Number, c) {
					return true
				}
			}
		}
	}
	return false
}

// noteMembers puts where their tasks are into the stages' lines. It needs both mutexes.
func (l *lane) noteMembers() {
	for _, m := range l.members {
		m.saved.Dir, m.saved.Shared, m.saved.Tasks = l.dir, len(l.members) > 1, nil
		if m.saved.Shared {
			m.saved.Tasks = m.saved.Tasks.Union(l.numbers(m, nil))
		}
	}
}

// numbers appends those of a stage's tasks, in the order of its inputs.
func (l *lane) numbers(m *member, numbers record.Ranges) record.Ranges {
	for t := range l.f.graph.Tasks(m.index) {
		if t.Number != 0 {
			numbers.Add(t.Number)
		}
	}
	return numbers
}

// begin lists the tasks that are known, in the run whose lead has just been taken. It reports whether any is to run.
func (l *lane) begin() (runs bool, err error) {
	l.f.mu.Lock()
	skipped, err := l.beginListing()
	runs = len(l.open) > 0 && !l.f.over
	l.f.mu.Unlock()
	if err != nil {
		return false, err
	}
	return runs, l.tellSkipped(skipped)
}

func (l *lane) beginListing() (skipped []*graph.Task, err error) {
	lead := l.lead
	l.tasks, l.standing, l.reader = map[int]*graph.Task{}, map[int]bool{}, lead.Past.Reader()
	if err := l.saveGuests(); err != nil {
		return nil, err
	}
	if l.unfinished, err = readUnfinished(l.before, lead.Past); err != nil {
		return nil, err
	}
	if skipped, err = l.list(); err != nil {
		return nil, err
	}
	lead.Complete()
	// Jobs must not go on with the tasks that the list has lost.
	if lost := lead.Past.Listed().Minus(lead.Status().Listed()); len(lead.Submissions()) > 0 && len(lost) > 0 {
		marks := lead.Marks()
		marks.Cancelled = marks.Cancelled.Union(lost)
		err = lead.SaveMarks("", marks, nil)
	}
	return skipped, errors.Join(err, lead.Flush())
}

// saveGuests keeps the flags of the stages that run under the host's name, by which their output is printed later.
func (l *lane) saveGuests() error {
	if len(l.members) == 1 {
		return nil
	}
	guests := map[string]record.Command{}
	for _, m := range l.members[1:] {
		guests[m.Name] = *m.Command
	}
	return l.lead.SaveGuests(guests)
}

// readUnfinished finds the listed tasks that had not succeeded before, by what they do.
func readUnfinished(before *record.Status, history *record.History) (map[string]int, error) {
	if before == nil {
		return nil, nil
	}
	unfinished, reader, listed := map[string]int{}, history.Reader(), history.Listed()
	for standing := range before.Tasks() {
		if standing.State != record.Succeeded && listed.Has(standing.Task) {
			t, err := reader.Task(standing.Task)
			if err != nil {
				return nil, err
			}
			unfinished[graph.Identify(&t)] = t.ID
		}
	}
	return unfinished, nil
}

// list records the news of the lane's stages. It returns the tasks that have proved to be up to date, or were given up.
func (l *lane) list() (skipped []*graph.Task, err error) {
	added, changed := false, false
	for _, m := range l.members {
		news := m.news
		m.news, changed = nil, changed || len(news) > 0
		for _, t := range news {
			if t.Number == 0 && t.State() != graph.Replaced {
				if added = true; err == nil {
					err = l.add(t)
				}
			}
			m.told = append(m.told, make([]bool, max(0, int(t.Index)+1-len(m.told)))...)
			if t.State() == graph.UpToDate && !m.told[t.Index] && err == nil {
				m.told[t.Index], skipped = true, append(skipped, t)
				err = l.carry(t)
			} else if l.givenUp[t] != 0 && !m.told[t.Index] {
				m.told[t.Index], skipped = true, append(skipped, t)
			}
		}
	}
	if added {
		l.lead.Complete()
	}
	if changed && l.f.c.isPipeline() {
		l.saveMembers(added)
	}
	return skipped, err
}

// saveMembers keeps the stages' lines true while the lane goes on.
func (l *lane) saveMembers(added bool) {
	c := l.f.c
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := added && len(l.members) > 1
	if changed {
		l.noteMembers()
	}
	for _, m := range l.members {
		state := record.Running
		if l.f.graph.Done(m.index) {
			state = record.Succeeded
		}
		changed, m.saved.State = changed || m.saved.State != state, state
	}
	if changed && (added || !l.finished()) {
		c.saveStages()
	}
}

func (l *lane) add(t *graph.Task) (err error) {
	g, lead := l.f.graph, l.lead
	if t.State() == graph.UpToDate {
		if dir, id, _ := t.Record(); dir == l.dir && lead.Past.Holds(id) {
			t.Number, _, err = lead.AddAs(id, record.Task{ID: id})
			lead.Relabel(id, t.Caption())
			return err
		}
	}
	id := l.givenUp[t]
	if id == 0 && len(l.unfinished) > 0 {
		identity, marks := t.Identity(), lead.Marks()
		if id = l.unfinished[identity]; id != 0 && !marks.Dropped.Has(id) && !g.Continues(t, l.dir, id) {
			id = 0
		}
		delete(l.unfinished, identity)
	}
	var stands bool
	if t.Number, stands, err = lead.AddAs(id, g.Task(t)); stands {
		l.standing[t.Number] = true
	}
	l.tasks[t.Number] = t
	return err
}

// carry gives a task that is up to date a success under its number, if it has none.
func (l *lane) carry(t *graph.Task) error {
	if l.tasks[t.Number] == nil {
		return nil
	}
	last, err := l.lastSuccess(t)
	if err != nil {
		return err
	}
	return l.lead.Carry(t.Number, l.f.graph.Success(t, last))
}

// lastSuccess returns the end by which a task is up to date, as the lane's run can hold it, or nil if there is none.
func (l *lane) lastSuccess(t *graph.Task) (*record.End, error) {
	dir, id, _ := t.Record()
	history := l.lead.Past
	if id == 0 {
		return nil, nil
	} else if dir != l.dir {
		if history = l.histories[dir]; history == nil {
			run, err := l.f.c.run.OpenStage(record.Stage{Dir: dir})
			if err != nil {
				return nil, nil //nolint:nilerr // the files count, though the output is gone
			}
			if history, err = run.History(); err != nil {
				return nil, err
			}
			if l.histories == nil {
				l.histories = map[string]*record.History{}
			}
			l.histories[dir] = history
		}
	}
	last, err := history.Last(id)
	if last.End == nil || last.End.State != record.Succeeded {
		return nil, err
	}
	if err == nil { // the attempts before it do not come along
		last.End.Metrics, err = history.Metrics(id, last)
	}
	if dir != l.dir && last.End.Segment != "" {
		last.End.Segment = record.SegmentOfStage(filepath.Base(dir), last.End.Segment)
	}
	return last.End, err
}

// tellSkipped gives the watchers the results of tasks that are up to date. Most are not worth reading back.
func (l *lane) tellSkipped(tasks []*graph.Task) error {
	for _, t := range tasks {
		m := l.member(t.Stage())
		if m.watcher == nil {
			return nil
		}
		r, err := l.skippedResult(m, t)
		if err == nil {
			err = l.tell(m, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *lane) skippedResult(m *member, t *graph.Task) (executor.Result, error) {
	l.f.mu.Lock()
	defer l.f.mu.Unlock()
	if l.givenUp[t] != 0 {
		r, err := l.lead.Result(l.reader, t.Number)
		r.Index = int(t.Index)
		return r, err
	}
	r := executor.Result{Number: t.Number, Stdout: record.Output{}, Stderr: record.Output{}}
	var err error
	if _, _, printed := t.Record(); printed || m.Detailed {
		var last *record.End
		last, err = l.lastSuccess(t)
		end, task := l.f.graph.Success(t, last), l.f.graph.Task(t)
		end.State, task.ID = record.Succeeded, t.Number
		r = end.Result(task, nil)
		r.Stdout, r.Stderr = l.lead.Outputs(end.Printed)
	}
	r.Index, r.Skipped = int(t.Index), true
	return r, err
}

// finishListing records the last news, and puts the list in the order of the inputs, without the tasks that were replaced.
func (l *lane) finishListing() error {
	l.f.mu.Lock()
	if l.tasks == nil {
		l.f.mu.Unlock()
		return nil
	}
	skipped, err := l.list()
	var numbers record.Ranges
	for _, m := range l.members {
		numbers = l.numbers(m, numbers)
	}
	l.lead.Relist(numbers)
	blocked := l.blocked()
	l.f.c.mu.Lock()
	l.noteMembers()
	l.f.c.mu.Unlock()
	l.f.mu.Unlock()
	return errors.Join(err, l.lead.Flush(), l.lead.SaveBlocked(blocked), l.tellSkipped(skipped))
}

// blocked returns the tasks that still wait, unless the whole run was stopped.
func (l *lane) blocked() record.TaskSet {
	var waiting record.Ranges
	for _, m := range l.members {
		for t := range l.f.graph.Tasks(m.index) {
			if t.State() == graph.Waiting && t.Number != 0 && !l.f.halted {
				waiting.Add(t.Number)
			}
		}
	}
	return record.TaskSet{}.Union(waiting)
}
