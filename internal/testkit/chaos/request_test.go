//go:build linux

package chaos

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A request is a command that steers the run, and what it is meant to do.
type request struct {
	verb  string // as the command's, but "drop" for cancel --drop
	words []string
	// tasks are those that it names, numbered through all stages.
	tasks []int
	// sets are the facts that it changes. A bad request must be refused.
	sets map[string]string
	bad  bool

	*command
	began time.Time
	// running and before are the tasks as it found them.
	running witness
	before  status
	// led says that it found no coordinator, and took the lead itself.
	led bool
}

type outcome int

const (
	applied outcome = iota
	refused
	// unknown is for a sender that was killed: its request may be in force or not, but not in part.
	unknown
	broken
)

func (q *request) outcome() outcome {
	switch {
	case q.over() && q.status() == 128+int(syscall.SIGKILL):
		return unknown
	case q.over() && q.status() == 2:
		return refused
	case q.led && q.verb == "retry", q.status() == 0: // a retry that leads ends as the run does
		return applied
	}
	return broken
}

func (q *request) String() string {
	text := strings.Join(q.words, " ")
	if q.command != nil && q.over() {
		text += ": " + strconv.Itoa(q.status())
	}
	if q.led {
		text += ", led"
	}
	return text
}

// invent makes up a request. Each sender has its own tasks and settings, so that
// what must be in force does not depend on which of the two came first.
func (s *storm) invent(sender int) *request {
	stage := s.parts()[s.rand.IntN(len(s.parts()))]
	var own []int
	for task := 1 + sender; task < s.tasks; task += 2 {
		if s.stageOf(task) == stage {
			own = append(own, task)
		}
	}
	// Requests that pick from all tasks would mostly find nothing to do.
	pick, other, kind := s.rand.IntN(1000), own[s.rand.IntN(len(own))], s.rand.IntN(16)
	choose := func(states ...string) []int {
		var fit []int
		for _, t := range s.last.Tasks {
			if slices.Contains(own, t.Task) && slices.Contains(states, t.State) {
				fit = append(fit, t.Task)
			}
		}
		if len(fit) == 0 {
			return []int{other}
		} else if first := fit[pick%len(fit)]; pick%3 > 0 || first == other {
			return []int{first}
		}
		return []int{fit[pick%len(fit)], other}
	}
	if s.oneIn(2) && kind < 6 {
		stage = ""
	}
	switch {
	case kind < 3 && sender == 0, kind == 15 && sender == 0:
		return s.pausing((s.facts[pausedFact] == "") == (pick%5 > 0))
	case kind < 6 && sender == 0:
		return s.setting(stage, "retries", strconv.Itoa(pick%3), "timeout", fmt.Sprintf("%dm0s", 20+pick%20))
	case kind < 3:
		return s.setting(stage, "jobs", strconv.Itoa(1+pick%4))
	case kind < 6 && s.cluster == nil:
		return s.setting(stage, "job-resources", "cpus-per-task="+strconv.Itoa(1+pick%2))
	case kind < 6: // primes, as a packed job has a multiple
		return s.setting(stage, "job-resources", fmt.Sprintf("mem=%dM", []int{101, 103, 107, 109, 113}[pick%5]))
	case kind < 8:
		return s.aboutTasks("cancel", choose("running", "pending"))
	case kind < 10:
		return s.aboutTasks("drop", choose("running", "pending", "failed"))
	case kind == 10:
		return &request{verb: "retry", words: []string{"retry"}}
	case kind == 11:
		q := s.aboutTasks([]string{"drop", "retry"}[pick%2], choose("running", "failed", "cancelled"))
		q.words, q.bad = append(q.words, "--task", "9999"), true
		return q
	}
	return s.aboutTasks("retry", choose("failed", "cancelled"))
}

func (s *storm) pausing(pause bool) *request {
	if pause {
		return &request{verb: "pause", words: []string{"pause"}, sets: map[string]string{pausedFact: "yes"}}
	}
	return &request{verb: "unpause", words: []string{"unpause"}, sets: map[string]string{pausedFact: ""}}
}

// setting takes flags and their values in turn.
func (s *storm) setting(stage string, pairs ...string) *request {
	q := &request{verb: "set", words: []string{"set"}, sets: map[string]string{}}
	if stage != "" {
		q.words = append(q.words, "--stage", stage)
	}
	for pair := range slices.Chunk(pairs, 2) {
		q.words = append(q.words, "--"+pair[0], pair[1])
		for _, part := range s.parts() {
			if stage == "" || stage == part {
				q.sets[settingFact(part, pair[0])] = pair[1]
			}
		}
	}
	return q
}

// aboutTasks takes tasks of one stage.
func (s *storm) aboutTasks(verb string, tasks []int) *request {
	q, stage := &request{verb: verb, words: []string{verb}, tasks: tasks, sets: map[string]string{}}, s.stageOf(tasks[0])
	if verb == "drop" {
		q.words = []string{"cancel", "--drop"}
	}
	var numbers []string
	for _, task := range tasks {
		if numbers = append(numbers, strconv.Itoa(task-s.offset(stage))); verb == "drop" {
			q.sets[droppedFact(task)] = "yes"
		} else if verb == "retry" {
			q.sets[droppedFact(task)] = ""
		}
	}
	if q.words = append(q.words, "--task", strings.Join(numbers, ",")); stage != "" {
		q.words = append(q.words, "--stage", stage)
	}
	return q
}

func (s *storm) send(q *request, wrapper []string) {
	s.wrapper = wrapper
	defer func() { s.wrapper = nil }()
	q.running, q.before, q.began = s.running(), s.last, time.Now()
	q.command = s.jobfan(nil, append(slices.Clone(q.words), s.name)...)
}

// returned reports whether a request is over, or is a retry that now leads the run and has recorded itself.
func (s *storm) returned(q *request) bool {
	over := q.over()
	if q.led = slices.Contains(s.leaders(), q.Process.Pid); over || !q.led || q.verb != "retry" {
		return over
	}
	// It starts a task only once all of the request is recorded.
	data, _ := os.ReadFile(filepath.Join(s.runDir(), "coordinator."+strconv.Itoa(1+slices.Index(s.leaders(), q.Process.Pid))))
	var first struct{ At int64 }
	s.must(json.NewDecoder(bytes.NewReader(data)).Decode(&first))
	return slices.ContainsFunc(s.entries(), func(e entry) bool { return e.Start != nil && e.Start.At > first.At })
}
