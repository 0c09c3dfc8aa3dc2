//go:build linux

package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// leeway is the time between the decision to start a task and the clock reading in its record.
const leeway = 50 * time.Millisecond

// A fact is something that a request can change. Its value is "" until one does.
const pausedFact = "paused"

func droppedFact(task int) string           { return fmt.Sprintf("task %d dropped", task) }
func cancelledFact(task int) string         { return fmt.Sprintf("task %d cancelled", task) }
func settingFact(stage, flag string) string { return strings.TrimSpace(stage + " --" + flag) }

// A ledger is what the senders were told, to hold the record and the tasks to.
type ledger struct {
	facts    map[string]string
	promises []*promise
	grants   []*grant
	// stops are the cancels and drops that may have been applied.
	stops []*request
}

// A promise lasts from the return of a request until the next one that may change its fact is sent.
type promise struct {
	fact, value string
	from, until time.Time
	by          *request
}

// A grant is a retry or a resume, which gives each task that it covers one more try at most.
type grant struct {
	*request
	settled time.Time
	used    map[int]bool
}

type revision struct {
	Coordinator int      `json:"coordinator"`
	Requests    []string `json:"requests"`
}

type settings struct {
	Jobs      *int              `json:"jobs"`
	Retries   *int              `json:"retries"`
	Timeout   *int64            `json:"timeout"`
	Resources map[string]string `json:"resources"`
}

type steering struct {
	revision
	Paused   bool                `json:"paused"`
	Settings settings            `json:"settings"`
	Stages   map[string]settings `json:"stages"`
}

type marks struct {
	revision
	Dropped [][2]int `json:"dropped"`
}

// recordedFacts returns what the journals say is in force.
func (s *storm) recordedFacts() map[string]string {
	var steered steering
	marked, facts := map[string]marks{}, map[string]string{}
	for _, e := range s.entries() {
		if e.Steering != nil && e.Steering.Coordinator >= steered.Coordinator {
			steered = *e.Steering
		} else if e.Marks != nil && e.Marks.Coordinator >= marked[e.stage].Coordinator {
			marked[e.stage] = *e.Marks
		}
	}
	if steered.Paused {
		facts[pausedFact] = "yes"
	}
	for _, stage := range s.parts() {
		for _, layer := range []settings{steered.Settings, steered.Stages[stage]} {
			if layer.Jobs != nil {
				facts[settingFact(stage, "jobs")] = strconv.Itoa(*layer.Jobs)
			}
			if layer.Retries != nil {
				facts[settingFact(stage, "retries")] = strconv.Itoa(*layer.Retries)
			}
			if layer.Timeout != nil {
				facts[settingFact(stage, "timeout")] = (time.Duration(*layer.Timeout) * time.Microsecond).String()
			}
			for key, value := range layer.Resources { // a round sets only one
				facts[settingFact(stage, "job-resources")] = key + "=" + value
			}
		}
		for _, span := range marked[stage].Dropped {
			for task := span[0]; task <= span[1]; task++ {
				facts[droppedFact(task+s.offset(stage))] = "yes"
			}
		}
	}
	return facts
}

// account holds the record to what the requests of one step were told, and notes what they were promised.
func (s *storm) account(step []*request) {
	now, state, want := s.recordedFacts(), s.snapshot(), maps.Clone(s.facts)
	moot := map[string]bool{} // a success outranks a mark
	for _, t := range state.Tasks {
		moot[droppedFact(t.Task)] = t.State == "succeeded"
	}
	resumed := false
	for _, q := range step {
		inForce := true
		for fact, value := range q.sets {
			inForce = inForce && (now[fact] == value || moot[fact])
		}
		switch got := q.outcome(); {
		case got == broken, got == applied && q.bad:
			s.Errorf("%s\n%s", q, s.read(q.stderr))
		case got == refused, q.bad:
		case got == applied, inForce:
			maps.Copy(want, q.sets)
			s.note(q)
		}
		// A retry that finds the run at rest is a resume, and that ends a pause.
		resumed = resumed || q.verb == "resume" || (q.verb == "retry" && q.led && q.outcome() != refused)
		if resumed {
			s.endPromise(pausedFact, q.began)
		}
	}
	if resumed {
		want[pausedFact] = now[pausedFact]
	}
	// Last, as the other sender's retry may have come at any time.
	for _, q := range step {
		if (q.verb == "retry" || q.verb == "resume") && q.outcome() != refused && !q.bad {
			s.grants = append(s.grants, &grant{q, time.Now(), map[int]bool{}})
			for task := 1; task <= s.tasks; task++ {
				if q.covers(task) {
					s.endPromise(cancelledFact(task), q.began)
				}
			}
		}
	}
	for _, facts := range []map[string]string{now, want} {
		maps.DeleteFunc(facts, func(fact, value string) bool { return value == "" || moot[fact] })
	}
	if !maps.Equal(now, want) {
		s.Errorf("after %v the record has\n%v, want\n%v", step, now, want)
	}
	if paused := now[pausedFact] != ""; state.State == "running" && state.Paused != paused {
		s.Errorf("status says paused: %t, and the record %t", state.Paused, paused)
	}
	s.facts = now
}

func (q *request) covers(task int) bool { return q.tasks == nil || slices.Contains(q.tasks, task) }

// note takes in a request that has had its effect.
func (s *storm) note(q *request) {
	sets := map[string]string{}
	maps.Copy(sets, q.sets)
	for _, task := range q.tasks {
		if q.verb == "cancel" {
			sets[cancelledFact(task)] = "yes"
		}
	}
	for fact, value := range sets {
		if s.endPromise(fact, q.began); q.outcome() == applied && q.over() {
			s.promises = append(s.promises, &promise{fact: fact, value: value, from: q.exitedAt.Add(leeway), by: q})
		}
	}
	if q.verb == "cancel" || q.verb == "drop" {
		s.stops = append(s.stops, q)
	}
}

func (l *ledger) endPromise(fact string, at time.Time) {
	for _, p := range l.promises {
		if p.fact == fact && p.until.IsZero() {
			p.until = at
		}
	}
}

// promised returns what was promised for a fact over the whole of a time in the record, or nil.
func (l *ledger) promised(fact string, from, until int64) *promise {
	for _, p := range l.promises {
		if p.fact == fact && p.value != "" && p.from.UnixMicro() < from && (p.until.IsZero() || until < p.until.UnixMicro()) {
			return p
		}
	}
	return nil
}

// A trial is an attempt as the journals have it.
type trial struct {
	attempt
	began, ended int64
	// exited says that the task itself failed, and last that no attempt was to follow.
	exited, last bool
}

// trials returns the attempts that have started, in the order of their starts.
func (s *storm) trials() []*trial {
	all, entries := map[attempt]*trial{}, s.entries()
	for _, e := range entries {
		if e.Start != nil {
			all[e.Start.attempt] = &trial{attempt: e.Start.attempt, began: e.Start.At}
		}
	}
	for _, e := range entries {
		if end := e.End; end != nil && end.Elapsed > 0 && all[end.attempt] != nil {
			t := all[end.attempt]
			t.ended, t.exited, t.last = t.began+end.Elapsed, end.State == "failed" && end.Cause == "exit", end.Next == nil
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b *trial) int { return cmp.Compare(a.began, b.began) })
}

// checkRetriesWereMade is for a run that has come to its end with no help. Each task that had
// failed when a retry was sent must have had another try, unless something has called that off.
func (s *storm) checkRetriesWereMade() {
	state := s.snapshot()
	for _, g := range s.grants {
		if g.verb != "retry" || g.outcome() != applied {
			continue
		}
		for i, was := range g.before.Tasks {
			due := g.covers(was.Task) && (was.State == "failed" || (was.State == "cancelled" && g.tasks != nil))
			calledOff := slices.ContainsFunc(s.stops, func(q *request) bool {
				return q.covers(was.Task) && q.exitedAt.After(g.began)
			}) || slices.ContainsFunc(s.grants, func(later *grant) bool {
				// A retry of a run at rest runs only its own tasks.
				return later != g && later.verb == "retry" && later.led && later.settled.After(g.began)
			})
			now := state.Tasks[i]
			calledOff = calledOff || (s.scancelled && slices.Contains(s.args, "--pack") && now.State == "cancelled")
			if due && !calledOff && now.Attempts <= was.Attempts {
				s.Errorf("task %d was %s after %d attempts, and got no other from %s", was.Task, was.State, was.Attempts, g)
			}
		}
	}
}

// checkHistory holds each attempt to the promises of its time.
func (s *storm) checkHistory() {
	w := s.witness()
	for _, seen := range w {
		if seen.event == "twice" {
			s.Errorf("attempt %d at task %d started while another was running", seen.Attempt, seen.Task)
		}
	}
	for _, e := range s.entries() {
		var ids []string
		if e.Steering != nil {
			ids = e.Steering.Requests
		} else if e.Marks != nil {
			ids = e.Marks.Requests
		}
		if len(ids) > 0 && slices.Contains(ids[:len(ids)-1], ids[len(ids)-1]) {
			s.Errorf("the request %s was applied twice", ids[len(ids)-1])
		}
	}
	trials, previous := s.trials(), map[int]*trial{}
	for i, t := range trials {
		for _, fact := range []string{pausedFact, droppedFact(t.Task), cancelledFact(t.Task)} {
			ran := slices.ContainsFunc(w, func(seen sighting) bool { return seen.attempt == t.attempt })
			if p := s.promised(fact, t.began, t.began); p != nil && ran {
				s.Errorf("attempt %d at task %d started %v after the return of %s\n%s",
					t.Attempt, t.Task, time.UnixMicro(t.began).Sub(p.by.exitedAt), p.by, s.read(p.by.stderr))
			}
		}
		if before := previous[t.Task]; before != nil && before.exited && before.last && !s.useGrant(before, t) {
			s.Errorf("task %d had failed for good, and nothing asked for its attempt %d", t.Task, t.Attempt)
		}
		if previous[t.Task] = t; t.Attempt == 1 { // settings are for the tasks that have not started
			s.checkSettings(t, trials[:i])
		}
	}
}

// useGrant finds the request that let one attempt follow another.
func (s *storm) useGrant(failed, next *trial) bool {
	for _, g := range s.grants {
		if g.covers(next.Task) && !g.used[next.Task] && g.settled.UnixMicro() > failed.ended && g.began.UnixMicro() < next.began {
			g.used[next.Task] = true
			return true
		}
	}
	return false
}

func (s *storm) checkSettings(t *trial, earlier []*trial) {
	stage := s.stageOf(t.Task)
	// A packed job has its slots until it ends.
	if p := s.promised(settingFact(stage, "jobs"), t.began, t.began); p != nil && s.pack == 0 {
		running := 1
		for _, other := range earlier {
			if s.stageOf(other.Task) == stage && other.ended > t.began {
				running++
			}
		}
		if limit, _ := strconv.Atoi(p.value); running > limit {
			s.Errorf("task %d started as one of %d, after %s", t.Task, running, p.by)
		}
	}
	if p := s.promised(settingFact(stage, "retries"), t.began, t.ended); p != nil && t.exited && t.last != (p.value == "0") {
		s.Errorf("task %d failed and was tried again: %t, after %s", t.Task, !t.last, p.by)
	}
	if p := s.promised(settingFact(stage, "job-resources"), t.began, t.began); p != nil {
		_, value, _ := strings.Cut(p.value, "=")
		want, _ := strconv.Atoi(strings.TrimSuffix(value, "M"))
		// A task may be killed before it has written its size.
		got, err := strconv.Atoi(strings.TrimSpace(s.read(fmt.Sprintf("size.%d.1", t.Task))))
		if err == nil && got != want && (s.pack == 0 || got%want != 0) {
			s.Errorf("task %d ran with the size %d, after %s", t.Task, got, p.by)
		}
	}
}
