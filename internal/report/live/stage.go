package live

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

const (
	// A straggler has run for so many times the median of at least so many successes, and for so much longer.
	stragglerFactor = 3
	fewestSuccesses = 3
	stragglerMargin = 10 * time.Second
	// mostSampled bounds the successes that are read for that median.
	mostSampled = 32
)

// A stageWatch follows the tasks of one stage.
type stageWatch struct {
	name string
	*tracker
	labels *record.Labels
	// listed is the length of the list when the labels were last learnt.
	listed int
	// shown holds the tasks of the last view, so that each is read once.
	shown map[record.Standing]Task
	// median is that of the successes, when there were so many as sampled.
	median  time.Duration
	sampled int
}

// look fills in the stage, and adds its tasks to the view. The leader is the whole run's.
func (s *stageWatch) look(v *View, stage *Stage, leader record.Coordinator) error {
	status := s.Status
	if stage.Shared {
		status = status.Only(stage.Tasks)
	}
	failures, since, ended := s.count(status, &stage.Counts, leader.Began.Time())
	if c := stage.Counts; status.Complete() && leader.MayLive() && !v.Paused {
		stage.Left = TimeLeft(v.At.Sub(since), ended, c.Running, c.Pending)
	}
	s.learnLabels(status, stage.Counts.Total())
	earlier := s.shown
	s.shown = map[record.Standing]Task{}
	working := status.Working()
	if stage.Working = working.Count(); stage.Working > 0 {
		if err := s.sample(status, stage.Counts.Succeeded); err != nil {
			return err
		}
	}
	for id := range working.All() {
		t, err := s.task(id, earlier)
		if err != nil {
			return err
		}
		if m := s.memory[id]; m.Attempt == t.Attempt {
			t.Memory = m.Bytes
		}
		t.Elapsed = max(0, v.At.Sub(t.Began))
		t.Straggler = s.sampled > 0 && t.Elapsed > max(stragglerFactor*s.median, s.median+stragglerMargin)
		if v.Running = append(v.Running, t); t.Straggler && stage.Counts.Pending == 0 {
			stage.Left = 0 // the pace of the others says nothing about it
		}
	}
	for _, f := range failures {
		for id := range f.Tasks.All() {
			t, err := s.task(id, earlier)
			if err != nil {
				return err
			}
			if f.First = append(f.First, t); len(f.First) == maxFirst {
				break
			}
		}
		v.Failures = append(v.Failures, f)
	}
	return nil
}

// count is the one pass over all tasks. Of those that began after a time, it
// also returns when the first did, and how many have ended.
func (s *stageWatch) count(status *record.Status, counts *record.Counts, after time.Time) (failures []Failure, first time.Time, ended int) {
	from, earliest := uint32(after.Unix()), uint32(math.MaxUint32)
	for id := range status.Listed().All() {
		t := status.Standing(id)
		if counts.Add(t); t.Attempts == 0 {
			continue
		}
		if began := s.factsOf(id).began; began >= from {
			if earliest = min(earliest, began); t.State != record.Running && t.State != record.Pending {
				ended++
			}
		}
		if t.State == record.Failed || (t.State == record.Cancelled && !t.Dropped) {
			outcome := s.outcome(t)
			at := slices.IndexFunc(failures, func(f Failure) bool { return f.Outcome == outcome })
			if at < 0 {
				at, failures = len(failures), append(failures, Failure{Stage: s.name, Outcome: outcome})
			}
			failures[at].Tasks.Add(id)
		}
	}
	return failures, time.Unix(int64(earliest), 0), ended
}

// learnLabels lets a growing list wait, as learning reads thousands of tasks.
func (s *stageWatch) learnLabels(status *record.Status, listed int) {
	switch {
	case s.labels == nil:
		s.labels, s.listed = s.run.Labels(status), listed
	case listed != s.listed && (status.Complete() || listed < s.listed || listed > s.listed+s.listed/8):
		s.labels.Update(status)
		s.listed, s.shown = listed, nil
	}
}

// task returns a task that has started, and reads it unless the earlier view had it.
func (s *stageWatch) task(id int, earlier map[record.Standing]Task) (Task, error) {
	standing := s.Standing(id)
	t, known := earlier[standing]
	if !known || t.Label == "" {
		last, err := s.Last(id)
		if err != nil {
			return t, err
		}
		t = Task{Stage: s.name, Number: id, Label: s.labels.Of(id), Attempt: standing.Attempts}
		if end := last.End; end != nil {
			detail := strings.TrimSpace(end.Detail)
			last.Start, t.Elapsed, t.Detail = &end.Attempt, end.Elapsed.Duration(), detail[strings.LastIndexAny(detail, "\r\n")+1:]
		}
		if start := last.Start; start != nil {
			t.Host, t.Job, t.Began = start.Host, start.Job, start.At.Time()
		}
	}
	s.shown[standing] = t
	return t, nil
}

// sample finds the median anew, once the successes have grown by an eighth.
func (s *stageWatch) sample(status *record.Status, succeeded int) error {
	if succeeded < fewestSuccesses || succeeded <= s.sampled+s.sampled/8 {
		return nil
	}
	var times []time.Duration
	seen, step := 0, (succeeded+mostSampled-1)/mostSampled
	for t := range status.Tasks() {
		if t.State != record.Succeeded {
			continue
		}
		if seen++; seen%step == 0 {
			last, err := s.Last(t.Task)
			if err != nil {
				return err
			}
			if last.End != nil && last.End.Elapsed > 0 { // an adopted result took no time
				times = append(times, last.End.Elapsed.Duration())
			}
		}
	}
	if slices.Sort(times); len(times) >= fewestSuccesses {
		s.median, s.sampled = times[len(times)/2], succeeded
	}
	return nil
}
