//go:build linux

package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// An attempt is a task's number in the record, and which try at it this is.
type attempt struct {
	Task    int `json:"task"`
	Attempt int `json:"attempt"`
}

// A sighting is a line of the witness: a task has started, was stopped by a signal, or has reached its end.
type sighting struct {
	event string
	input int
	attempt
	pid, parent int
	job, node   string
}

func (s sighting) sharesJob(other sighting) bool { return s.job == other.job }

func anyAttempt(sighting) bool { return true }

type witness []sighting

func (r *round) witness() (w witness) {
	for line := range strings.Lines(r.read("witness")) {
		if !strings.HasSuffix(line, "\n") {
			break // it is being written
		}
		var s sighting
		_, err := fmt.Sscan(line, &s.event, &s.input, &s.Task, &s.Attempt, &s.pid, &s.parent, &s.job, &s.node)
		r.must(err)
		w = append(w, s)
	}
	return w
}

func (w witness) starts(input int) (starts witness) {
	for _, s := range w {
		if s.event == "start" && s.input == input {
			starts = append(starts, s)
		}
	}
	return starts
}

func (w witness) reachedEnd(a attempt) bool {
	return slices.ContainsFunc(w, func(s sighting) bool { return s.event == "end" && s.attempt == a })
}

// ended counts the inputs that some attempt has seen through.
func (w witness) ended() int {
	inputs := map[int]bool{}
	for _, s := range w {
		if s.event == "end" {
			inputs[s.input] = true
		}
	}
	return len(inputs)
}

// status is the answer of status --json --tasks.
type status struct {
	State    string         `json:"state"`
	Complete bool           `json:"input_complete"`
	Paused   bool           `json:"paused"`
	Counts   map[string]int `json:"counts"`
	Tasks    []taskStatus   `json:"tasks"`
}

type taskStatus struct {
	Task     int      `json:"task"`
	Stage    string   `json:"stage"`
	Input    []string `json:"input"`
	State    string   `json:"state"`
	Cause    string   `json:"cause"`
	Attempts int      `json:"attempts"`
	Command  []string `json:"command"`
}

func (t taskStatus) input() int {
	input, _ := strconv.Atoi(strings.Join(t.Input, "")) // no task has the input 0
	return input
}

func (r *round) status(flags ...string) (s status) {
	r.Helper()
	c := r.jobfan(nil, slices.Concat([]string{"status", "--json"}, flags, []string{r.name})...)
	switch got := r.wait(c); {
	case got == 2 && len(r.witness()) == 0: // the fault came before the run was made
	case got != 0:
		r.Fatalf("status exits with %d", got)
	default:
		r.must(json.Unmarshal([]byte(r.read(c.stdout)), &s))
	}
	for i, t := range s.Tasks {
		if s.Tasks[i].Task += r.offset(t.Stage); r.graph != nil {
			s.Tasks[i].renumber()
		}
	}
	return s
}

// snapshot notes the tasks that the record calls succeeded, which must have
// reached their end and may never start again.
func (r *round) snapshot() status {
	r.Helper()
	s := r.status("--tasks")
	w := r.witness()
	for input, starts := range r.proven {
		if now := len(w.starts(input)); now != starts {
			r.Fatalf("input %d had succeeded after %d starts, and now has %d", input, starts, now)
		}
	}
	for _, t := range s.Tasks {
		// A graph's digest may know of a success that a cut journal has lost, though not of its attempt.
		if t.State != "succeeded" || (r.graph != nil && r.lostEntries() && t.Attempts == 0) {
			continue
		}
		if !w.reachedEnd(attempt{t.Task, t.Attempts}) {
			r.Fatalf("attempt %d at task %d counts as a success, but never reached its end", t.Attempts, t.Task)
		}
		r.proven[t.input()] = len(w.starts(t.input()))
	}
	return s
}

// An entry is a line of a journal. The suite reads these by itself, so that a
// fault in the record's reader cannot hide one in its writer.
type entry struct {
	Start *struct {
		attempt
		Shared bool  `json:"shared"`
		At     int64 `json:"at"`
	} `json:"start"`
	End *struct {
		attempt
		State   string    `json:"state"`
		Cause   string    `json:"cause"`
		At      int64     `json:"at"`
		Elapsed int64     `json:"elapsed"`
		Next    *struct{} `json:"next"`
	} `json:"end"`
	List *struct {
		Complete bool `json:"complete"`
	} `json:"list"`
	Steering   *steering `json:"steering"`
	Marks      *marks    `json:"marks"`
	Submission *struct {
		Name string `json:"name"`
		Jobs int    `json:"jobs"`
	} `json:"submission"`

	stage string
}

// entries returns those of the run and of its stages, whose tasks it numbers through.
func (r *round) entries() []entry {
	all := r.entriesIn(filepath.Join(r.disk, "*"), "")
	if r.graph != nil { // its stages keep their own numbers
		return append(all, r.entriesIn(filepath.Join(r.disk, "*", "stages", "*"), "")...)
	} else if r.stages == nil {
		return all
	}
	var stages []struct{ Name, Dir string }
	data, err := os.ReadFile(filepath.Join(r.runDir(), "stages.json"))
	r.must(err)
	r.must(json.Unmarshal(data, &stages))
	for _, stage := range stages {
		all = append(all, r.entriesIn(filepath.Join(r.runDir(), "stages", stage.Dir), stage.Name)...)
	}
	return all
}

func (r *round) entriesIn(dir, stage string) (all []entry) {
	journals, err := filepath.Glob(filepath.Join(dir, "journals", "*.jsonl"))
	r.must(err)
	for _, path := range journals {
		data, err := os.ReadFile(path)
		r.must(err)
		for line := range strings.Lines(string(data)) {
			if strings.HasSuffix(line, "\n") {
				e := entry{stage: stage}
				if err := json.Unmarshal([]byte(line), &e); !r.lostWrites {
					r.must(err)
				}
				if e.Start != nil {
					e.Start.Task += r.offset(stage)
				} else if e.End != nil {
					e.End.Task += r.offset(stage)
				}
				all = append(all, e)
			}
		}
	}
	return all
}

// check holds a run whose tasks have all succeeded to the promises.
func (r *round) check(last *command) {
	r.checkNothingLeft()
	r.checkJournals()
	r.checkHealthyJobs()
	r.checkCausesNamed()
	if r.lostOutput(last) {
		r.checkStatus("failed")
		return
	}
	r.checkStatus("succeeded")
	r.checkStdout(last)
}

func (r *round) checkNothingLeft() {
	r.Helper()
	r.await("no process of the run is left", func() bool { return len(r.processes()) == 0 })
	if r.phantoms { // without a process they can be nothing else, and the cluster is this round's own
		r.cluster.Run(r, "scancel", "--state=RUNNING")
	}
	r.await("no job of the run is left", func() bool { return len(r.liveJobs()) == 0 })
}

func (r *round) checkStatus(state string) {
	full, w := r.snapshot(), r.witness()
	// Without --tasks, status reads the summary in place of the journals.
	for _, s := range []status{full, r.status()} {
		total := 0
		for _, n := range s.Counts {
			total += n
		}
		if s.State != state || !s.Complete || s.Counts["succeeded"] != r.tasks || total != r.tasks {
			r.Errorf("status says %s with %v and input_complete %t, for %d tasks", s.State, s.Counts, s.Complete, r.tasks)
		}
	}
	if len(full.Tasks) != r.tasks {
		r.Fatalf("status lists %d tasks of %d", len(full.Tasks), r.tasks)
	}
	for i, t := range full.Tasks {
		starts := w.starts(i + 1)
		if t.input() != i+1 || len(starts) == 0 || starts[len(starts)-1].attempt != (attempt{t.Task, t.Attempts}) {
			r.Errorf("for input %d status says %+v, and the witness %+v", i+1, t, starts)
		}
	}
}

func (r *round) checkJournals() {
	recorded, successes := map[attempt]int{}, map[int][]attempt{}
	for _, e := range r.entries() {
		if e.Start != nil {
			recorded[e.Start.attempt]++
		} else if e.End != nil && e.End.State == "succeeded" {
			successes[e.End.Task] = append(successes[e.End.Task], e.End.attempt)
		}
	}
	last := map[int]attempt{}
	for _, s := range r.witness() {
		if s.event != "start" {
			continue
		}
		last[s.Task] = s.attempt
		if recorded[s.attempt]--; recorded[s.attempt] < 0 && !strings.HasPrefix(r.cut, "journals/") && !r.lostWrites {
			r.Errorf("attempt %d at task %d started with no record of that", s.Attempt, s.Task)
		}
	}
	for task, all := range successes {
		if len(all) > 1 || all[0] != last[task] {
			r.Errorf("task %d has the successes %v, and its last start was %v", task, all, last[task])
		}
	}
}

// checkHealthyJobs requires that only the fault and the user have stopped any work on Slurm.
func (r *round) checkHealthyJobs() {
	if r.cluster == nil {
		return
	}
	for _, s := range r.witness() {
		if s.event == "stopped" && (r.struck == nil || !r.struck(s)) {
			r.Errorf("attempt %d at task %d was stopped, in the healthy job %s", s.Attempt, s.Task, s.job)
		}
	}
	if r.spareJobs || r.pack > 0 { // a packed job that starts late finds nothing to do
		return
	}
	for line := range strings.Lines(r.cluster.Run(r, "squeue", "--all", "--noheader", "--states=CANCELLED", "--format=%i %Z")) {
		if id, dir, _ := strings.Cut(line, " "); strings.HasPrefix(dir, r.dir) && (r.struck == nil || !r.struck(sighting{job: id})) {
			r.Errorf("the healthy job %s was cancelled", id)
		}
	}
}

// checkCausesNamed requires words for each command that gave up, and a cause for each failed attempt.
func (r *round) checkCausesNamed() {
	for _, c := range r.commands {
		said := r.read(c.stderr)
		gaveUp := c.over() && 1 <= c.status() && c.status() <= 3
		if (gaveUp && !strings.Contains(said, "jobfan: ")) || strings.Contains(said, "\ngoroutine ") {
			r.Errorf("%s names no cause", c.stderr)
		}
	}
	for _, e := range r.entries() {
		if e.End != nil && e.End.State == "failed" && e.End.Cause == "" {
			r.Errorf("attempt %d at task %d failed with no cause", e.End.Attempt, e.End.Task)
		}
	}
}

func (r *round) checkStdout(c *command) {
	r.Helper()
	var want []string
	for input := 1; input <= r.tasks; input++ {
		want = append(want, fmt.Sprintf("%d begins\n%0*d ends\n", input, r.width, input))
	}
	got := strings.SplitAfter(r.read(c.stdout), " ends\n")
	if want = append(want, ""); !r.keepOrder {
		slices.Sort(got)
		slices.Sort(want)
	}
	if !slices.Equal(got, want) {
		r.Errorf("%s is not the whole output of the %d tasks", c.stdout, r.tasks)
	}
}

// expectUnharmed is for a fault that jobfan must ride out by itself.
func (r *round) expectUnharmed(c *command) {
	r.Helper()
	r.expect(c, 0)
	r.checkStdout(c)
	if lines := len(r.witness()); lines != 2*r.tasks {
		r.Errorf("the witness has %d lines, where %d tasks that run once make %d", lines, r.tasks, 2*r.tasks)
	}
}
