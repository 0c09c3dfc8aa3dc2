package record

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
)

const executionsFile = "executions.json"

// An Execution is the latest run of a stage that declares no files. Its earlier
// runs do not count, as this one may have overwritten what they made.
type Execution struct {
	Dir string `json:"dir"`
	// Basis is the StageDir for the state of the stages that it needs, as it began. It is empty if the run counts no more.
	Basis string `json:"basis,omitempty"`
	// Definition is a digest of the keys that made its tasks, and Since is Wishes.Since of the command that last asked for it.
	Definition string `json:"definition,omitempty"`
	Since      int    `json:"since,omitempty"`

	// Retired holds the tasks that have run, and have left the list since. Losses counts the times that some did.
	Retired TaskSet `json:"retired,omitempty"`
	Losses  int     `json:"losses,omitempty"`
	// Lead is the number of the run's coordinator whose list Review has yet to see, or 0.
	Lead int `json:"lead,omitempty"`
	// Reworded says that its command has changed since its list was last whole.
	Reworded bool `json:"reworded,omitempty"`
	// Fixed says that tasks which leave the list are not retired for now.
	Fixed bool `json:"fixed,omitempty"`

	// Setups holds the tasks that succeeded with other set-up lines than the run's last, by a digest of those.
	Setups map[string]TaskSet `json:"setups,omitempty"`
}

// Executions returns those of a pipeline, by the stage's name. A run of an older
// jobfan has none, and nor has one whose file a crash has cut.
func (r *Run) Executions() (map[string]*Execution, error) {
	var all map[string]*Execution
	err := readJSON(r.path(executionsFile), &all)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err != nil || all == nil {
		return map[string]*Execution{}, nil
	}
	maps.DeleteFunc(all, func(_ string, e *Execution) bool { return e == nil })
	return all, nil
}

// SaveExecutions replaces them.
func (l *Lead) SaveExecutions(all map[string]*Execution) error {
	return l.replace(l.path(executionsFile), appendLine(nil, &all))
}

// SaveExecution replaces that of one stage. Calls must come one at a time.
func (l *Lead) SaveExecution(stage string, e *Execution) error {
	all, err := l.Executions()
	if err != nil {
		return err
	}
	all[stage] = e
	return l.SaveExecutions(all)
}

// Review retires the tasks that the list of e.Lead lacks. With fix, it is the last whole list to do so, until Fixed is cleared.
func (e *Execution) Review(s *Status, fix bool) {
	if list := s.state.List; e.Lead != 0 && list.Coordinator == e.Lead {
		e.Retired = e.Retired.Minus(s.Listed())
		// A list that was cut short says nothing of the rest, unless the command is another.
		if !e.Fixed && (list.Complete || (e.Reworded && len(list.Tasks) > 0)) {
			if unlisted := s.Unlisted(); len(unlisted.Minus(e.Retired)) > 0 {
				e.Retired, e.Losses = unlisted, e.Losses+1
			}
		}
		if list.Complete {
			e.Reworded, e.Fixed = false, fix
		}
	}
	e.Lead = 0
}

// OtherSetups returns Setups as it is once the run's set-up lines have changed from one digest to another.
func (e *Execution) OtherSetups(s *Status, from, to string) map[string]TaskSet {
	if from == to {
		return e.Setups
	}
	setups, latest := map[string]TaskSet{}, s.tasksIn(func(p phase) bool { return p == succeeded })
	for digest, tasks := range e.Setups {
		setups[digest], latest = tasks, latest.Minus(tasks)
	}
	if len(latest) > 0 {
		setups[from] = setups[from].Union(latest)
	}
	delete(setups, to)
	return setups
}

// Unlisted returns the tasks that have run, and are not on the present list.
func (s *Status) Unlisted() TaskSet {
	return s.tasksIn(func(p phase) bool { return p != untouched }).Minus(s.Listed())
}

func (s *Status) tasksIn(chosen func(phase) bool) (tasks TaskSet) {
	for id, c := range s.state.cells {
		if chosen(c.phase()) {
			tasks.Add(id)
		}
	}
	return tasks
}

// Forget has Add take a task for a new one though it equals one of these that has
// succeeded. Call it after any Refresh, and before the first Add.
func (l *Lead) Forget(tasks TaskSet) {
	if len(tasks) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.known = loadKnown(l.Past)
	l.known.tasks = slices.DeleteFunc(l.known.tasks, func(t knownTask) bool {
		return tasks.Has(int(t.id)) && l.Past.state.cell(int(t.id)).phase() == succeeded
	})
	l.known.sort()
}
