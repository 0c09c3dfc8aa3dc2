package record

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/resource"
)

// What requests have changed is in two kinds of entry, Steering and Marks. Each
// holds the whole of its state, and the latest counts. So a request takes effect
// with one line of a journal, or not at all.

// Settings are what can be changed while a run goes on. A nil field changes nothing.
type Settings struct {
	Jobs    *int    `json:"jobs,omitempty"`
	Retries *int    `json:"retries,omitempty"`
	Timeout *Micros `json:"timeout,omitempty"`
	// Resources are laid over those of the run, and over a task's own.
	Resources map[string]string `json:"resources,omitempty"`
}

// Over returns base, changed by s.
func (s Settings) Over(base Settings) Settings {
	s.Jobs, s.Retries, s.Timeout = cmp.Or(s.Jobs, base.Jobs), cmp.Or(s.Retries, base.Retries), cmp.Or(s.Timeout, base.Timeout)
	if len(base.Resources) > 0 {
		s.Resources = resource.Layer(base.Resources, s.Resources)
	}
	return s
}

// Apply returns cfg, changed by s.
func (s Settings) Apply(cfg executor.Config) executor.Config {
	cfg.Jobs, cfg.Retries = *cmp.Or(s.Jobs, &cfg.Jobs), *cmp.Or(s.Retries, &cfg.Retries)
	if s.Timeout != nil {
		cfg.Timeout = s.Timeout.Duration()
	}
	if len(s.Resources) > 0 {
		cfg.Resources = resource.Merge(cfg.Resources, s.Resources)
	}
	return cfg
}

// String returns the flags that make these changes.
func (s Settings) String() string {
	var flags []string
	if s.Jobs != nil {
		flags = append(flags, "--jobs "+strconv.Itoa(max(0, *s.Jobs)))
	}
	if len(s.Resources) > 0 {
		flags = append(flags, "--job-resources "+resource.Set(s.Resources).String())
	}
	if s.Retries != nil {
		flags = append(flags, "--retries "+strconv.Itoa(*s.Retries))
	}
	if s.Timeout != nil {
		flags = append(flags, "--timeout "+s.Timeout.Duration().String())
	}
	return strings.Join(flags, " ")
}

// Empty reports whether the settings change nothing.
func (s Settings) Empty() bool { return s.String() == "" }

// A Revision says who wrote a state, and which requests it includes.
type Revision struct {
	Coordinator int `json:"coordinator"`
	// Requests holds the ids of the last few, for a sender whose coordinator died before it could answer.
	Requests []string `json:"requests,omitempty"`
}

func (r Revision) next(coordinator int, request string) Revision {
	const kept = 32
	if r.Coordinator = coordinator; request != "" {
		r.Requests = slices.Concat(r.Requests[max(0, len(r.Requests)+1-kept):], []string{request})
	}
	return r
}

// Steering is how a run has been changed as a whole.
type Steering struct {
	Revision
	Paused   bool     `json:"paused,omitempty"`
	Settings Settings `json:"settings,omitzero"`
	// Stages holds the settings of single stages, which win.
	Stages map[string]Settings `json:"stages,omitempty"`
}

// Of returns the settings of a stage.
func (s Steering) Of(stage string) Settings { return s.Stages[stage].Over(s.Settings) }

// Set returns s with new settings for one stage, or for all if that is "".
func (s Steering) Set(stage string, changes Settings) Steering {
	stages := map[string]Settings{}
	for name, own := range s.Stages {
		if stages[name] = own; stage == "" {
			stages[name] = changes.Over(own)
		}
	}
	if stage == "" {
		s.Settings = changes.Over(s.Settings)
	} else {
		stages[stage] = changes.Over(stages[stage])
	}
	s.Stages = stages
	return s
}

// Yield returns s without the settings that have been given anew, as to resume:
// for one stage, or for all if that is "".
func (s Steering) Yield(stage string, given Settings) Steering {
	if stage != "" {
		return s.yieldIn(stage, given)
	}
	yield := func(own Settings) Settings {
		if given.Jobs != nil {
			own.Jobs = nil
		}
		if given.Retries != nil {
			own.Retries = nil
		}
		if given.Timeout != nil {
			own.Timeout = nil
		}
		if len(own.Resources) > 0 {
			own.Resources = resource.Layer(own.Resources, given.Resources)
		}
		return own
	}
	s.Settings, s.Stages = yield(s.Settings), maps.Clone(s.Stages)
	for name, own := range s.Stages {
		s.Stages[name] = yield(own)
	}
	return s
}

// yieldIn cannot take away what other stages still need, so it sets what was given where that is in the way.
func (s Steering) yieldIn(stage string, given Settings) Steering {
	set := s.Of(stage)
	if set.Jobs == nil {
		given.Jobs = nil
	}
	if set.Retries == nil {
		given.Retries = nil
	}
	if set.Timeout == nil {
		given.Timeout = nil
	}
	if len(set.Resources) == 0 {
		given.Resources = nil
	}
	if given.Empty() {
		return s
	}
	return s.Set(stage, given)
}

// Marks are the tasks that requests have stopped. A success outranks a mark.
type Marks struct {
	Revision
	// Cancelled tasks run again on resume, and Dropped ones only when a retry names them.
	Cancelled TaskSet `json:"cancelled,omitempty"`
	Dropped   TaskSet `json:"dropped,omitempty"`
	// Unasked tasks had not ended when a retry took up others. They are as the cancelled ones.
	Unasked TaskSet `json:"unasked,omitempty"`
}

// ErrTaskCancelled is the reason given to a task that a request has cancelled.
var ErrTaskCancelled = errors.New("jobfan cancel --task was called")

var errUnasked = errors.New("the run had ended, and the request since was about other tasks")

// Reason returns why a task is not to run, or nil.
func (m *Marks) Reason(id int) error {
	switch {
	case len(m.Dropped) > 0 && m.Dropped.Has(id):
		return executor.ErrDropped
	case len(m.Cancelled) > 0 && m.Cancelled.Has(id):
		return ErrTaskCancelled
	case len(m.Unasked) > 0 && m.Unasked.Has(id):
		return errUnasked
	}
	return nil
}

// Steering returns how the run has been changed as a whole.
func (s *Status) Steering() Steering { return s.state.Steering }

// Marks returns the tasks that requests have stopped.
func (s *Status) Marks() Marks { return s.state.Marks }

// Applied reports whether the request with this id has taken effect in this run.
func (s *Status) Applied(request string) bool {
	return slices.Contains(s.state.Steering.Requests, request) || slices.Contains(s.state.Marks.Requests, request)
}

// Marks is [Status.Marks] at this moment.
func (l *Lead) Marks() Marks {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Marks
}

// SaveSteering records s, as the effect of a request unless its id is "".
func (l *Lead) SaveSteering(request string, s Steering) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.Revision = l.state.Steering.next(l.Number, request)
	return l.append([]Entry{{Steering: &s}})
}

// SaveMarks is SaveSteering for marks. It also queues the tasks in again, which
// have ended, for a new attempt with their retries afresh.
func (l *Lead) SaveMarks(request string, m Marks, again TaskSet) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.flush(); err != nil {
		return err
	}
	var entries []Entry
	for id := range again.All() {
		earlier, err := l.pastTry(id)
		if err != nil {
			return err
		}
		c := l.state.cell(id)
		try := Try{Attempt: c.attempt() + 1, Grown: resource.Merge(earlier.Grown, l.grown[id])}
		if c.phase() == queued {
			try.Attempt--
		}
		l.retried[id] = try
		entries = append(entries, Entry{Queue: &Attempt{Task: id, Try: try}})
	}
	m.Revision = l.state.Marks.next(l.Number, request)
	return l.append(append(entries, Entry{Marks: &m}))
}

// Retried reports whether this coordinator has queued a task again on request.
func (l *Lead) Retried(id int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, retried := l.retried[id]
	return retried
}

// InheritDrops has the tasks that another run has dropped start out as dropped
// in this one. They are known by their content. Call it before the first Add.
func (l *Lead) InheritDrops(from *Run) error {
	history, err := from.History()
	if err != nil {
		return err
	}
	l.inherited = &knownTasks{}
	tasks := history.Reader()
	for id := range history.Marks().Dropped.All() {
		if t, err := tasks.Task(id); err == nil && history.Standing(id).Dropped {
			l.inherited.tasks = append(l.inherited.tasks, l.inherited.key(&t))
		}
	}
	l.inherited.sort()
	return nil
}
