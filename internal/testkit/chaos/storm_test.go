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

// A storm is a round in which requests and faults come together, step after
// step. In each step two senders make a request at once, and something is killed.
type storm struct {
	*round
	steps int
	// mounted is the wrapper of the second sender, if that sees the run through a cache.
	mounted []string
	waiter  *command
	// last is the status before the present step.
	last status
	// scancelled says that a job was cancelled from outside. If it was the last packed one, the tasks that wait go with it.
	scancelled bool
	ledger
}

func requests(r *round) { newStorm(r, 1).rage() }

func requestsToPipeline(r *round) { newStorm(r, 2).rage() }

func requestsThroughMount(r *round) {
	s := newStorm(r, 1)
	r.needMounts()
	r.must(os.MkdirAll(r.root, 0o700))
	r.must(os.MkdirAll(r.path("login"), 0o700))
	r.mountCaching(r.path("login"))
	s.mounted, s.steps = r.seeing("login"), 5 // each may have to wait for the cache
	s.rage()
}

// newStorm shapes the run. A pipeline's stages run side by side, and the suite numbers their tasks through.
func newStorm(r *round, stages int) *storm {
	s := &storm{round: r, steps: 20}
	r.struck, r.spareJobs = anyAttempt, true // the ledger checks who asked for what
	r.tasks, r.jobs, r.width = 2*r.between(8, 14), r.between(2, 4), r.between(1, 100)
	if r.cluster != nil {
		s.steps, r.tasks, r.jobs = 12, 2*r.between(4, 6), r.between(2, 3)
	}
	script, err := os.ReadFile("testdata/steered.sh")
	r.must(err)
	r.write("steered.sh", string(script))
	for input := 1; input <= r.tasks; input++ {
		r.write("hold."+strconv.Itoa(input), "")
		if r.oneIn(2) && input < r.tasks {
			r.write("fail."+strconv.Itoa(input), "")
		}
	}
	r.held = r.tasks // no request names it, so it keeps the run going
	args := r.runArgs()
	args = args[:slices.Index(args, "--")]
	if stages == 1 {
		r.args = append(args, "--", "sh", "steered.sh", "0", strconv.Itoa(r.width))
		return s
	}
	r.stages, r.keepOrder = []string{"left", "right"}, false
	lines := []string{"stages:\n"}
	for _, name := range r.stages {
		lines = append(lines, fmt.Sprintf("  - {name: %s, needs: [], range: %d-%d, command: [sh, steered.sh, %d, %d]}\n",
			name, r.offset(name)+1, r.offset(name)+r.tasks/2, r.offset(name), r.width))
	}
	r.write("pipeline.yaml", strings.Join(lines, ""))
	at := slices.Index(args, "--range")
	r.args = slices.Concat([]string{"pipeline"}, args[1:at], args[at+2:], []string{"pipeline.yaml"})
	return s
}

// offset counts the tasks before a stage's.
func (r *round) offset(stage string) int {
	return max(0, slices.Index(r.stages, stage)) * r.tasks / max(1, len(r.stages))
}

// parts returns the names of the stages, or "" for a run that is no pipeline.
func (r *round) parts() []string {
	if r.stages == nil {
		return []string{""}
	}
	return r.stages
}

func (r *round) stageOf(task int) string { return r.parts()[(task-1)*len(r.parts())/r.tasks] }

func (s *storm) rage() {
	c := s.start()
	s.await("all tasks are recorded", func() bool {
		return c.over() || (len(s.witness()) > 0 && len(s.status("--tasks").Tasks) == s.tasks && s.inputRecorded())
	})
	s.facts = s.recordedFacts()
	for step := 0; step < s.steps && !s.Failed(); step++ {
		s.step()
	}
	if s.Failed() {
		s.FailNow()
	}
	s.calm()
}

func (s *storm) inputRecorded() bool {
	complete := map[string]bool{}
	for _, e := range s.entries() {
		if e.List != nil && e.List.Complete {
			complete[e.stage] = true
		}
	}
	return !slices.ContainsFunc(s.parts(), func(stage string) bool { return !complete[stage] })
}

func (s *storm) step() {
	s.last = s.snapshot()
	pair := []*request{s.invent(0), s.invent(1)}
	fault := s.pickFault(pair)
	when, jitter, early := s.rand.IntN(4), time.Duration(s.between(0, 2000))*time.Microsecond, s.oneIn(2)
	if s.oneIn(2) {
		jitter = 0
	}
	hasChanged := s.watchJournals()
	if when == 0 {
		if fault.strike(); fault.fatal && early { // the requests meet a successor that is just beginning
			fault.cure()
			s.startWaiter()
			s.spin(s.led)
		}
	}
	s.send(pair[0], nil)
	s.send(pair[1], s.mounted)
	// The moments that matter are when a request is on its way, and when it is recorded but not answered.
	s.spin(func() bool {
		return when < 2 || (s.returned(pair[0]) && s.returned(pair[1])) ||
			(when == 2 && len(s.requestFiles()) > 0) || (when == 3 && hasChanged())
	})
	if when > 0 {
		if when == 1 {
			jitter *= 10 // anywhere in the senders' short lives
		}
		time.Sleep(jitter)
		fault.strike()
	}
	fault.cure()
	if early && !s.led() {
		s.startWaiter()
	}
	for _, q := range pair {
		s.await("the request has returned: "+q.String(), func() bool { return s.returned(q) })
	}
	// A killed sender leaves its request behind, which its coordinator may yet apply.
	s.await("no request waits for a live coordinator", func() bool {
		number, pid := s.coordinator()
		return !s.owns(pid) || !slices.ContainsFunc(s.requestFiles(), func(path string) bool {
			return strings.HasPrefix(filepath.Base(path), fmt.Sprintf("request.%d.", number))
		})
	})
	s.Logf("%s %s at moment %d | %s | %s", time.Now().Format("05.000"), fault.name, when, pair[0], pair[1])
	s.account(pair)
	// What a sender was told must hold even before a successor has come.
	s.letSomeEnd()
	s.bringCoordinator()
	s.awaitStopped(pair)
}

// watchJournals returns a quick test of whether the present coordinator has recorded a request since.
func (s *storm) watchJournals() func() bool {
	var journals []string
	for _, dir := range []string{s.runDir(), filepath.Join(s.runDir(), "stages", "*")} {
		found, err := filepath.Glob(filepath.Join(dir, "journals", "coordinator.*.jsonl"))
		s.must(err)
		journals = append(journals, found...)
	}
	count := func() (n int) {
		for _, path := range journals {
			data, _ := os.ReadFile(path) // one that cannot be read fails the checks
			n += bytes.Count(data, []byte(`"requests":`))
		}
		return n
	}
	before := count()
	return func() bool { return count() > before }
}

// spin is await for a moment that is soon over.
func (s *storm) spin(done func() bool) {
	for began := time.Now(); !done() && time.Since(began) < time.Second; {
		time.Sleep(100 * time.Microsecond)
	}
}

type blow struct {
	name         string
	strike, cure func()
	// fatal says that the coordinator dies of it.
	fatal bool
}

// pickFault draws the same numbers whatever the run has done, so that a seed repeats its choices.
func (s *storm) pickFault(pair []*request) blow {
	kind, pick, lapse := s.rand.IntN(10), s.rand.IntN(1000), time.Duration(s.between(0, 300))*time.Millisecond
	b := blow{name: "no fault", strike: func() {}, cure: func() {}}
	killSender := func() {
		if c := pair[pick%2].command; c != nil {
			_ = c.Process.Kill() // it may be over
		}
	}
	_, pid := s.coordinator()
	switch {
	case kind < 4:
		b.name, b.strike = "KILL to the coordinator", func() { s.signal(pid, syscall.SIGKILL) }
		b.fatal, b.cure = true, func() { s.await("the coordinator has died", func() bool { return !s.owns(pid) }) }
	case kind < 6:
		b.name, b.strike = "STOP to the coordinator", func() { s.signal(pid, syscall.SIGSTOP) }
		b.cure = func() {
			if time.Sleep(lapse); kind == 5 {
				killSender()
			}
			s.signal(pid, syscall.SIGCONT)
		}
	case kind == 6:
		b.name, b.strike = "KILL to a sender", killSender
	case kind < 9:
		b.name, b.strike = "a task, its worker or its job killed", func() {
			running := s.running()
			if len(running) == 0 {
				return
			}
			switch victim := running[pick%len(running)]; {
			case s.cluster == nil:
				s.signal(victim.pid, syscall.SIGKILL)
			case kind == 7:
				s.signal(victim.parent, syscall.SIGKILL)
			default:
				s.cluster.Run(s, "scancel", victim.job)
				s.scancelled = true
			}
		}
	}
	return b
}

// signal reaches only a process of this round, which may just have ended.
func (r *round) signal(pid int, sig syscall.Signal) {
	if r.owns(pid) {
		_ = syscall.Kill(pid, sig)
	}
}

func (s *storm) running() witness {
	return slices.DeleteFunc(s.witness(), func(w sighting) bool { return w.event != "start" || !s.owns(w.pid) })
}

// letSomeEnd frees slots, so that a pause or a lower limit has something to hold back.
func (s *storm) letSomeEnd() {
	pick, mended, running := s.rand.IntN(1000), s.between(1, 2*s.tasks), s.running()
	s.must(os.RemoveAll(s.path("fail." + strconv.Itoa(mended))))
	if running = slices.DeleteFunc(running, func(w sighting) bool { return w.input == s.held }); len(running) == 0 {
		return
	}
	w := running[pick%len(running)]
	hold := "hold." + strconv.Itoa(w.input)
	s.must(os.RemoveAll(s.path(hold)))
	s.await("the released task has ended", func() bool { return !s.owns(w.pid) })
	if pick%3 == 0 {
		s.write(hold, "")
	}
	time.Sleep(2 * leeway) // time for a wrong start, which no check depends on
}

func (r *round) runDir() string {
	runs, err := filepath.Glob(filepath.Join(r.disk, r.name+"*"))
	r.must(err)
	if len(runs) != 1 {
		r.Fatalf("want one run, have %v", runs)
	}
	return runs[0]
}

func (s *storm) requestFiles() []string {
	paths, err := filepath.Glob(filepath.Join(s.runDir(), "request.*"))
	s.must(err)
	return paths
}

// leaders returns the processes that have taken the lead, in order.
func (s *storm) leaders() (pids []int) {
	for dir := s.runDir(); ; {
		data, err := os.ReadFile(filepath.Join(dir, "coordinator."+strconv.Itoa(len(pids)+1)))
		if err != nil {
			return pids
		}
		var first struct{ Process struct{ PID int } }
		line, _, _ := strings.Cut(string(data), "\n")
		_ = json.Unmarshal([]byte(line), &first) // it may be half made, and then nobody leads yet
		pids = append(pids, first.Process.PID)
	}
}

func (s *storm) coordinator() (number, pid int) {
	pids := s.leaders()
	return len(pids), pids[len(pids)-1]
}

func (s *storm) led() bool {
	_, pid := s.coordinator()
	return s.owns(pid)
}

func (s *storm) startWaiter() {
	s.stopWaiter()
	s.waiter = s.jobfan(nil, "wait", "--quiet", s.name)
}

func (s *storm) stopWaiter() {
	if s.waiter != nil {
		_ = s.waiter.Process.Kill() // it may be over
		s.wait(s.waiter)
	}
}

// bringCoordinator has wait bring a successor, or resumes a run that has ended.
func (s *storm) bringCoordinator() {
	if s.led() {
		return
	}
	s.startWaiter()
	s.await("wait has brought a coordinator", func() bool { return s.led() || s.waiter.over() })
	if s.led() {
		return
	}
	if got := s.waiter.status(); got != 1 && got != 130 {
		s.Fatalf("wait exits with %d, for a run with a task that cannot have succeeded", got)
	}
	s.resume("--detach")
}

// resume must leave the settings and the dropped tasks as they are.
func (s *storm) resume(flags ...string) {
	s.Logf("%s resume %v", time.Now().Format("05.000"), flags)
	q := &request{verb: "resume", words: append([]string{"resume"}, flags...)}
	s.send(q, nil)
	s.expect(q.command, 0)
	s.account([]*request{q})
}

// awaitStopped waits for the end of tasks that were cancelled. They are held, so they would never end by themselves.
func (s *storm) awaitStopped(pair []*request) {
	for _, q := range pair {
		if (q.verb == "cancel" || q.verb == "drop") && q.outcome() == applied {
			s.await("the tasks have been stopped: "+q.String(), func() bool {
				if !s.led() {
					s.bringCoordinator()
				}
				return !slices.ContainsFunc(s.running(), func(w sighting) bool {
					return slices.Contains(q.tasks, w.Task) && slices.Contains(q.running, w)
				})
			})
		}
	}
}

// calm lets the run come to its end, and then finishes it as its user would.
func (s *storm) calm() {
	for s.facts[pausedFact] != "" {
		s.alone(s.pausing(false))
		s.bringCoordinator()
	}
	s.removeAll("hold.*")
	s.startWaiter()
	s.expect(s.waiter, 0, 1, 130)
	s.checkNothingLeft()
	s.checkRetriesWereMade()

	s.removeAll("fail.*")
	s.resume()
	s.checkNothingLeft()
	for _, stage := range s.parts() {
		var dropped []int
		for _, t := range s.snapshot().Tasks {
			if t.State == "succeeded" || s.stageOf(t.Task) != stage {
				continue
			}
			if dropped = append(dropped, t.Task); s.facts[droppedFact(t.Task)] == "" {
				s.Errorf("resume exits 0, but task %d is %s and was not dropped", t.Task, t.State)
			}
		}
		if len(dropped) > 0 {
			q := s.aboutTasks("retry", dropped)
			s.alone(q)
			s.expect(q.command, 0)
		}
	}
	s.checkNothingLeft()
	if state := s.snapshot(); state.Counts["succeeded"] != s.tasks {
		s.Errorf("resume and retry have left the run with %v", state.Counts)
	}
	s.checkHistory()
}

// alone makes one request, with no fault.
func (s *storm) alone(q *request) {
	s.send(q, nil)
	s.wait(q.command)
	s.Log(time.Now().Format("05.000"), q)
	if s.account([]*request{q}); s.Failed() {
		s.FailNow()
	}
}

func (s *storm) removeAll(pattern string) {
	paths, err := filepath.Glob(s.path(pattern))
	s.must(err)
	for _, path := range paths {
		s.must(os.Remove(path))
	}
}
