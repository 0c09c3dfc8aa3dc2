//go:build linux

package chaos

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

// In these rounds the run is a pipeline whose tasks know their files. They have
// seeds of their own, and the names of their faults start with graphPrefix.
const graphPrefix = "graph"

var localGraphFaults = []fault{
	{name: "kill", strike: signalled(syscall.SIGKILL)},
	{name: "cut-made", strike: cutDigest},
	{name: "task-killed", strike: killed(func(s sighting) int { return s.pid })},
	{name: "term", strike: signalled(syscall.SIGTERM)},
	{name: "cut-stages", strike: cutAfterKill("stages")},
	{name: "cut-any-file", strike: cutAfterKill("")},
	{name: "two-resumes", strike: twoResumes},
	{name: "stale-handles", strike: staleHandles},
	{name: "io-errors", strike: ioErrors},
	{name: "quota", strike: quota},
	{name: "quota-at-sync", strike: quotaAtSync},
}

// As in slurmFaults, odd seeds are packed, and these are odd in number.
var slurmGraphFaults = []fault{
	{name: "caching-mount", strike: filesBehind((*round).mountCaching)},
	{name: "kill", strike: signalled(syscall.SIGKILL)},
	{name: "worker-killed", strike: killed(func(s sighting) int { return s.parent })},
	{name: "scancel", strike: graphJobCancelled},
	{name: "term", strike: signalled(syscall.SIGTERM)},
	{name: "hup", strike: hangUp},
	{name: "kill-during-sbatch", strike: killDuringSbatch},
	{name: "cut-made", strike: cutDigest},
	{name: "cut-any-file", strike: cutAfterEnd},
	{name: "stale-handles", strike: staleHandles},
	{name: "io-errors", strike: ioErrors},
	{name: "quota-at-sync", strike: quotaAtSync},
	{name: "sshfs-mount", strike: filesBehind((*round).mountSSHFS)},
}

func TestLocalGraph(t *testing.T) {
	t.Parallel()
	playGraphs(t, localGraphFaults, graphRounds(*localRounds, 6), nil)
}

func TestSlurmGraph(t *testing.T) {
	if rounds := graphRounds(*slurmRounds, 15); rounds > 0 {
		t.Parallel()
		playGraphs(t, slurmGraphFaults, rounds, slurmtest.Shared(t))
	}
}

// graphRounds returns one round for every so many others, unless only graphs were asked for.
func graphRounds(rounds, every int) int {
	if strings.HasPrefix(*only, graphPrefix) {
		return rounds
	}
	return rounds / every
}

func playGraphs(t *testing.T, faults []fault, count int, cluster *slurmtest.Cluster) {
	var rounds sync.WaitGroup
	defer rounds.Wait()
	room := make(chan struct{}, atOnce/2)
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		f := faults[seed%len(faults)]
		if f.name = graphPrefix + "-" + f.name; !strings.HasPrefix(f.name, *only) {
			continue
		}
		room <- struct{}{}
		rounds.Go(func() {
			defer func() { <-room }()
			t.Run(fmt.Sprintf("%s/%d", f.name, seed), func(t *testing.T) {
				r := newRound(t, seed, cluster)
				r.makeGraph("data", false)
				f.strike(r)
				r.checkGraph(r.recover())
			})
		})
	}
}

// A graph is three stages: temporary parts, a file for the parts of each sample, and one
// for all. The suite numbers their tasks through, so that the last waits for all others.
type graph struct {
	// data is where its files really lie.
	data string
	// paths holds what each task writes, and results the files that a run from nothing leaves.
	paths   map[int]string
	results map[string]string
}

// makeGraph makes the round's run a graph whose files lie in data. With mixed, its second stage is local.
func (r *round) makeGraph(data string, mixed bool) {
	g := &graph{data: r.path(data), paths: map[int]string{}, results: map[string]string{}}
	samples := r.between(2, 6)
	if r.cluster != nil && r.pack == 0 {
		samples = 2
	}
	table, number := "sample,part\n", samples
	var merged []string
	for sample := 1; sample <= samples; sample++ {
		var parts []string
		for range r.between(1, 3) {
			number++
			table += fmt.Sprintf("%d,%d\n", sample, number)
			g.paths[number], parts = fmt.Sprintf("parts/%d", number), append(parts, fmt.Sprintf("%d()", number))
		}
		merged = append(merged, fmt.Sprintf("%d(%s)", sample, strings.Join(parts, " ")))
		g.paths[sample] = fmt.Sprintf("merged/%d", sample)
		g.results[g.paths[sample]] = merged[sample-1] + "\nwhole\n"
	}
	r.graph, r.tasks, r.keepOrder, r.args = g, number+1, false, nil
	g.paths[r.tasks], g.results["all"] = "all", fmt.Sprintf("%d(%s)\nwhole\n", r.tasks, strings.Join(merged, " "))

	script, err := os.ReadFile("testdata/graph.sh")
	r.must(err)
	r.write("graph.sh", string(script))
	r.write("parts.csv", table)
	command, local := fmt.Sprintf("sh, graph.sh, %g, %d", float64(r.pause)/1000, r.width), ""
	if mixed {
		local = "distribution-strategy: local, "
	}
	r.write("pipeline.yaml", fmt.Sprintf(`version: 2
stages:
  - {name: part, table: parts.csv, writes: "%[1]s/parts/{part}", temporary: true, command: [%[2]s, "{part}", "{out}"]}
  - {name: merge, %[3]sfrom: part, group-by: sample, writes: "%[1]s/merged/{sample}", command: [%[2]s, "{sample}", "{out}", "{}"]}
  - {name: all, from: merge, gather: true, writes: %[1]s/all, command: [%[2]s, %[4]d, "{out}", "{}"]}
`, data, command, local, r.tasks))
	args := r.runArgs()
	at := slices.Index(args, "--range")
	r.args = slices.Concat([]string{"pipeline"}, args[1:at], args[at+2:slices.Index(args, "--")], []string{"pipeline.yaml"})
}

// renumber gives a graph's task the number by which the witness knows it.
func (t *taskStatus) renumber() {
	const numberAt = 4
	t.Input = t.Command[numberAt : numberAt+1]
	t.Task, _ = strconv.Atoi(t.Input[0]) // the suite has put it there
}

// checkGraph holds a graph whose last command has succeeded to the promises.
func (r *round) checkGraph(last *command) {
	r.checkNothingLeft()
	r.checkHealthyJobs()
	r.checkCausesNamed()
	// With no record of its attempt, a file is the user's, and the tasks before it may have to run again.
	forgetful := r.lostEntries() || r.lostWrites
	if forgetful {
		clear(r.proven)
	}
	for wrong := range strings.Lines(r.read("wrongs")) {
		if !forgetful || !strings.Contains(wrong, "leftover") {
			r.Error(wrong)
		}
	}
	if files := r.graphFiles(); !maps.Equal(files, r.graph.results) {
		r.Errorf("the files are %q, and those of a run from nothing %q", files, r.graph.results)
	}
	if r.lostOutput(last) {
		return
	}
	if s := r.snapshot(); s.State != "succeeded" || s.Counts["succeeded"] != r.tasks || len(s.Tasks) != r.tasks {
		r.Errorf("status says %s with %v and lists %d tasks, of %d", s.State, s.Counts, len(s.Tasks), r.tasks)
	}
	if !forgetful {
		r.checkStdout(last)
	}
	lines := len(r.witness())
	if r.expect(r.start(), 0); len(r.witness()) != lines {
		r.Error("a task ran, though all were up to date")
	}
}

func (r *round) graphFiles() map[string]string {
	files, data := map[string]string{}, os.DirFS(r.graph.data)
	r.must(fs.WalkDir(data, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			var text []byte
			text, err = fs.ReadFile(data, name)
			files[name] = string(text)
		}
		return err
	}))
	return files
}

// cutDigest cuts the digest of what has been made, which a run leaves as it ends, even half-way.
func cutDigest(r *round) {
	c, _ := r.startVictim()
	r.struck, r.spareJobs = anyAttempt, true
	r.must(c.Process.Signal(syscall.SIGTERM))
	r.expect(c, 128+int(syscall.SIGTERM))
	r.checkNothingLeft()
	r.cutFile("made")
}

// killed kills a process of a task that has half written its file.
func killed(process func(sighting) int) func(*round) {
	return func(r *round) {
		c, victim := r.startVictim()
		if !r.owns(process(victim)) {
			r.Fatalf("process %d is not this round's", process(victim))
		}
		r.struck = victim.sharesJob
		r.must(syscall.Kill(process(victim), syscall.SIGKILL))
		r.expectTidy(c, victim)
	}
}

func graphJobCancelled(r *round) {
	c, victim := r.startVictim()
	r.struck, r.spareJobs = victim.sharesJob, true
	r.cluster.Run(r, "scancel", victim.job)
	r.expectTidy(c, victim)
}

// expectTidy waits for a run whose victim dies. Unless that was tried again, its half-written file must be gone.
func (r *round) expectTidy(c *command, victim sighting) {
	r.releaseAfter(victim)
	r.expect(c, 0, 1)
	path := filepath.Join(r.graph.data, r.graph.paths[victim.input])
	if _, err := os.Stat(path); len(r.witness().starts(victim.input)) == 1 && !errors.Is(err, fs.ErrNotExist) {
		r.Errorf("%s is half written, and was left", path)
	}
}

// filesBehind has the files pass from the nodes to a local stage and back, each side with a cache of its own.
func filesBehind(mount func(*round, string)) func(*round) {
	return func(r *round) {
		r.mountTwice(func(target string) { mount(r, target) })
		r.makeGraph("runs/.data", true)
		r.graph.data = filepath.Join(r.disk, ".data")
		r.expectUnharmed(r.start())
	}
}
