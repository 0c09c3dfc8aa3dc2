package record

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/jobfan/jobfan/executor"
)

// Status is where a run and its tasks stand at one moment.
type Status struct {
	// Coordinator is the last one that led the run.
	Coordinator Coordinator
	// NextJob is the Slurm job in which a coordinator is to start, while none is at
	// work. Only Slurm knows that, so it is for package coordinator to fill in.
	NextJob string
	// Stages is set for a pipeline by Run.Status.
	Stages []StageStatus
	state  *state
}

// A StageStatus is where a stage and its tasks stand.
type StageStatus struct {
	Stage
	Counts Counts `json:"counts"`
	// Working counts the running tasks that hold a slot.
	Working int `json:"-"`
	live    bool
	waiting []string
}

// Status reads the summary and the entries after it, which is quick at any size.
func (r *Run) Status() (*Status, error) {
	s := r.loadSummary()
	status, err := r.readStatus(s, func(e Entry) { s.apply(e) })
	if err != nil {
		return nil, err
	}
	parts, err := r.Parts()
	for _, p := range parts {
		if p.Run == r {
			break
		}
		stage := StageStatus{Stage: p.Stage}
		if stage.State == Running && !status.Coordinator.MayLive() {
			stage.State = Pending
		}
		if p.Run != nil {
			own, err := p.Run.Status()
			if err != nil {
				return nil, r.OrDeleted(err)
			}
			stage.Counts, stage.Working, stage.live, stage.waiting = own.Counts(), own.Working().Count(), own.Live(), own.Waiting()
		}
		status.Stages = append(status.Stages, stage)
	}
	return status, r.OrDeleted(err)
}

func (r *Run) readStatus(s *state, apply func(Entry)) (*Status, error) {
	// In this order, a coordinator that is seen as gone has no entry left unread.
	c, err := r.Coordinator()
	if err != nil {
		return nil, err
	}
	err = (&Follower{r, s.Read, new(skimmer).decode}).Poll(apply)
	status := &Status{Coordinator: c, state: s}
	if r.only != nil {
		status.Limit(*r.only)
	}
	return status, r.OrDeleted(err)
}

// Limit takes all other tasks off the list.
func (s *Status) Limit(tasks TaskSet) {
	listed := s.state.List.Tasks
	s.state.List.Tasks = nil
	for id := range listed.All() {
		if tasks.Has(id) {
			s.state.List.Tasks.Add(id)
		}
	}
}

// Only is Limit for a copy, which is valid until the status is read on.
func (s *Status) Only(tasks TaskSet) *Status {
	only, state := *s, *s.state
	only.state, state.List.Tasks = &state, Ranges(s.Listed().Within(tasks))
	return &only
}

// ListsJust reports whether the list is whole, and is these tasks in this order.
func (s *Status) ListsJust(tasks Ranges) bool {
	return s.Complete() && slices.Equal(s.state.List.Tasks, tasks)
}

// Complete reports whether the end of the input was recorded.
func (s *Status) Complete() bool { return s.state.List.Complete }

// Ended reports whether the last coordinator saw the run to its end, be that
// success, failure or cancellation.
func (s *Status) Ended() bool {
	last := s.Coordinator.Number
	if s.Coordinator.Deleting { // until the run is gone, it is as the one before left it
		last--
	}
	return s.state.Closed > 0 && s.state.Closed >= last
}

const (
	// Abandoned is the state of a run whose coordinator left before it had ended.
	Abandoned State = "abandoned"
	// Dropped is what a reader is told of a task that was given up. In JSON it is cancelled.
	Dropped State = "dropped"
)

// State sums up the run in a word. It is given the Counts, as they take a pass over all tasks.
func (s *Status) State(counts Counts) State {
	failed, cancelled := counts.Failed > 0, counts.Cancelled > counts.Dropped
	if len(s.Stages) > 0 { // whose failures may be allowed
		failed, cancelled = false, false
	}
	for _, stage := range s.Stages {
		failed, cancelled = failed || stage.State == Failed, cancelled || stage.State != Succeeded
	}
	switch {
	case !s.Ended() && s.Led():
		return Running
	case !s.Ended():
		return Abandoned
	case failed || s.Fatal() != "":
		return Failed
	case cancelled || !s.Complete():
		return Cancelled
	}
	return Succeeded
}

// Fatal returns why jobfan could not do its part, if that ended the run.
func (s *Status) Fatal() string {
	if !s.Ended() {
		return ""
	}
	return s.state.Error
}

// Live reports whether a coordinator or a Slurm job may still be at work on the run.
func (s *Status) Live() bool {
	return s.Led() || s.HasJobs()
}

// Led reports whether a coordinator may be at work, or waits for its job to start.
func (s *Status) Led() bool { return s.Coordinator.MayLive() || s.NextJob != "" }

// HasJobs reports whether tasks of the run, or of its stages, may be at work apart from its coordinator.
func (s *Status) HasJobs() bool {
	return len(s.state.Submissions) > 0 || slices.ContainsFunc(s.Stages, func(stage StageStatus) bool { return stage.live })
}

// Waiting returns the reasons that Slurm last gave for keeping the run's jobs in its queue.
func (s *Status) Waiting() (reasons []string) {
	if len(s.state.Submissions) > 0 && s.state.Waiting.Coordinator == s.Coordinator.Number {
		reasons = s.state.Waiting.Reasons
	}
	for _, stage := range s.Stages {
		reasons = append(reasons, stage.waiting...)
	}
	return slices.Compact(slices.Sorted(slices.Values(reasons)))
}

// Lists reports whether a task is on the present list.
func (s *Status) Lists(id int) bool { return s.state.List.Tasks.Index(id) >= 0 }

// Listed returns the tasks of the present list.
func (s *Status) Listed() TaskSet { return TaskSet{}.Union(s.state.List.Tasks) }

// Paused reports whether the run has not ended, and starts nothing new.
func (s *Status) Paused() bool { return s.state.Steering.Paused && !s.Ended() }

// LeadJobs returns the jobs that were last to run the run's coordinators. Their Name is empty if there are none.
func (s *Status) LeadJobs() LeadJobs { return s.state.LeadJobs }

// Submissions returns the arrays whose jobs may still be in Slurm's queue, oldest first.
func (s *Status) Submissions() []Submission {
	return slices.SortedFunc(maps.Values(s.state.Submissions), func(a, b Submission) int {
		return cmp.Or(cmp.Compare(a.Batch.Coordinator, b.Batch.Coordinator), cmp.Compare(a.At, b.At), cmp.Compare(a.Name, b.Name))
	})
}

// Settled reports whether a task's last entry is an outcome that no attempt follows.
func (s *Status) Settled(id int) bool { return s.state.cell(id).phase() >= cancelled }

// InJob reports whether a task's last attempt has started in a job, and has no outcome yet.
func (s *Status) InJob(id int) bool {
	p := s.state.cell(id).phase()
	return p == startedInJob || p == undecided
}

// A Standing is where one task stands.
type Standing struct {
	Task  int
	State State
	// Cause is set for a task that has failed.
	Cause    executor.Cause
	Attempts int
	// Dropped says that the user has given the task up. It is cancelled.
	Dropped bool
}

// Tasks yields the run's present list of tasks, in the order of the input.
func (s *Status) Tasks() iter.Seq[Standing] {
	return func(yield func(Standing) bool) {
		for id := range s.state.List.Tasks.All() {
			if !yield(s.Standing(id)) {
				return
			}
		}
	}
}

// Standing returns where a task stands.
func (s *Status) Standing(id int) Standing {
	c := s.state.cell(id)
	standing := Standing{Task: id, State: Pending, Attempts: c.attempt()}
	mark := s.state.Marks.Reason(id)
	dropped := errors.Is(mark, executor.ErrDropped)
	switch p := c.phase(); {
	case p == succeeded:
		standing.State = Succeeded
	case p == failed && !dropped:
		standing.State, standing.Cause = Failed, c.cause()
	case p == cancelled, dropped, s.Ended():
		// Tasks that a cancelled run never started have no entry of their own.
		standing.State = Cancelled
	case p == startedInJob, p == undecided, p == startedHere && s.Coordinator.MayLive():
		standing.State = Running
	case mark != nil:
		standing.State = Cancelled
	}
	if standing.Dropped = dropped && standing.State == Cancelled; c.phase() == queued {
		standing.Attempts--
	}
	return standing
}

// Counts is the number of tasks in each state.
type Counts struct {
	Pending   int `json:"pending"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
	// Dropped counts the cancelled ones that the user has given up.
	Dropped int `json:"dropped,omitempty"`
}

// Total returns the number of tasks.
func (c Counts) Total() int { return c.Pending + c.Running + c.Succeeded + c.Failed + c.Cancelled }

// Done returns the number of tasks that have succeeded, or that the user has given up.
func (c Counts) Done() int { return c.Succeeded + c.Dropped }

// Ended returns the number of tasks that neither wait nor run.
func (c Counts) Ended() int { return c.Succeeded + c.Failed + c.Cancelled }

// Plus returns the sum of two counts.
func (c Counts) Plus(d Counts) Counts {
	return Counts{
		c.Pending + d.Pending, c.Running + d.Running, c.Succeeded + d.Succeeded, c.Failed + d.Failed,
		c.Cancelled + d.Cancelled, c.Dropped + d.Dropped,
	}
}

// Counts counts the tasks of the present list, or of a pipeline's stages.
func (s *Status) Counts() (c Counts) {
	for _, stage := range s.Stages {
		c = c.Plus(stage.Counts)
	}
	for t := range s.Tasks() {
		c.Add(t)
	}
	return c
}

// Add counts one more task.
func (c *Counts) Add(t Standing) {
	if t.Dropped {
		c.Dropped++
	}
	switch t.State {
	case Pending:
		c.Pending++
	case Running, Undecided:
		c.Running++
	case Succeeded:
		c.Succeeded++
	case Failed:
		c.Failed++
	case Cancelled:
		c.Cancelled++
	case Blocked, Abandoned, Dropped: // no standing has these
	}
}
