package shapes

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
	"github.com/jobfan/jobfan/slurm"
)

var all = flag.Bool("shapes.all", false, "run every shape, packed and not, and compare each with its cgroup; python3 needs cloudpickle")

func TestMain(m *testing.M) {
	executor.Main()
	os.Exit(m.Run())
}

// hold maps its memory, which keeps the race detector from adding its own.
var hold = executor.Define("hold", func(_ context.Context, megabytes int) (bool, error) {
	memory, err := syscall.Mmap(-1, 0, megabytes<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	if err != nil {
		return false, err
	}
	return true, syscall.Munmap(memory)
})

// A shape is a kind of task. It is given a number of megabytes.
type shape struct {
	name string
	run  func(trial)
	// small says that it needs none of those.
	small bool
	// always and alwaysPacked say how it runs without -shapes.all.
	always, alwaysPacked bool
}

var shapes = []shape{
	{name: "a pipe", run: command("sh", "pipe.sh"), alwaysPacked: true},
	{name: "a script", run: command("sh", "script.sh")},
	{name: "forks with their own memory", run: python("pool")},
	{name: "forks that share their parent's", run: python("inherited"), alwaysPacked: true},
	{name: "a large parent of short programs", run: python("spawning")},
	{name: "threads", run: python("threads")},
	{name: "shared memory", run: python("shared")},
	{name: "a file in shm", run: python("shm"), alwaysPacked: true},
	{name: "a short spike", run: python("spike")},
	{name: "a warm worker", run: warmWorker, always: true},
	{name: "a Go function", run: goFunction, alwaysPacked: true},
	{name: "a Python function", run: pythonFunction},
	{name: "a gang on two nodes", run: gang, always: true},
	{name: "a file on disk", run: python("cache"), small: true},
	{name: "sleep", run: command("sh", "-c", "sleep 1"), small: true},
}

// A trial is one run of a shape. Packed, it has two tasks side by side in one job.
type trial struct {
	*testing.T
	bin, dir  string
	megabytes int
	packed    bool
	resources string
}

func TestShapes(t *testing.T) {
	cluster := slurmtest.Shared(t)
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows a task's memory")
	}
	cluster.Use(t)
	bin, megabytes := filepath.Join(t.TempDir(), "jobfan"), 200
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", bin, "github.com/jobfan/jobfan").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if *all {
		megabytes = 400
	}
	for _, s := range shapes {
		for _, packed := range []bool{false, true} {
			if chosen := s.always && !packed || s.alwaysPacked && packed; !chosen && (!*all || packed && strings.Contains(s.name, "gang")) {
				continue
			}
			t.Run(s.name+map[bool]string{true: " packed"}[packed], func(t *testing.T) {
				t.Parallel()
				s.check(trial{t, bin, t.TempDir(), megabytes, packed, "mem=1G"}, cluster)
			})
		}
	}
}

func (s shape) check(t trial, cluster *slurmtest.Cluster) {
	peakOfCgroup := t.watchCgroup(cluster)
	s.run(t)
	ofCgroup := peakOfCgroup()
	peak, advice := t.report()
	t.Logf("the peak is %d MiB, and the advice %s", peak>>20, advice)
	if ofCgroup > 0 {
		t.Logf("the cgroup's peak is %d MiB", ofCgroup>>20)
	}

	needs := int64(t.megabytes) << 20
	least, most := max(needs, ofCgroup)*85/100, needs*5/4+80<<20 // a program built with -race is large itself
	if s.small {
		least, most = 1, needs/4
	}
	if peak < least || peak > most {
		t.Errorf("the peak is %d MiB, want %d to %d", peak>>20, least>>20, most>>20)
	}
	if set, err := resource.Parse(advice); err != nil || set.Share().Memory == 0 || set.Share().Memory >= 1<<30 {
		t.Fatalf("the advice %q is not below the 1G that was asked for: %v", advice, err)
	}
	t.dir, t.resources = t.TempDir(), advice
	s.run(t)
	// A task that is killed for memory beside another gets a second attempt, alone.
	if status := t.exec(t.bin, "status", "--json", "--tasks", t.runDir()); strings.Count(string(status), `"attempts":1`) != t.tasks() {
		t.Errorf("at the advised resources: %s", status)
	}
}

// setup has a job say which cgroup it is in.
func (t trial) setup() string { return "cat /proc/self/cgroup > " + filepath.Join(t.dir, "cgroup") }

// watchCgroup follows the kernel's own peak for a job of one task, on its fullest node. Without -shapes.all it is 0.
func (t trial) watchCgroup(cluster *slurmtest.Cluster) (stop func() int64) {
	ctx, cancel := context.WithCancel(t.Context())
	found := make(chan int64, 1)
	go func() {
		var peak int64
		for job := regexp.MustCompile(`/uid_\d+/job_\d+`); *all && !t.packed && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			groups, _ := os.ReadFile(filepath.Join(t.dir, "cgroup"))
			files, _ := filepath.Glob(cluster.Dir + "/cgroup/memory/*" + string(job.Find(groups)) + "/memory.max_usage_in_bytes")
			for _, file := range files {
				text, _ := os.ReadFile(file)
				if bytes, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); job.Match(groups) {
					peak = max(peak, bytes)
				}
			}
		}
		found <- peak
	}()
	return func() int64 {
		cancel()
		peak := <-found
		if *all && !t.packed && peak == 0 {
			t.Error("the job's cgroup was not found: -shapes.all needs a cluster with cgroups")
		}
		return peak
	}
}

// exec runs a program that must succeed.
func (t trial) exec(args ...string) []byte {
	t.Helper()
	source, err := filepath.Abs("../../../python/src")
	if err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = t.dir, &stderr
	cmd.Env = append(cmd.Environ(), "JOBFAN_DIR="+t.dir, "JOBFAN_SITE_CONFIG="+os.DevNull, "JOBFAN_BINARY="+t.bin, "PYTHONPATH="+source)
	if err := os.CopyFS(t.dir, os.DirFS("testdata")); err != nil && !os.IsExist(err) {
		t.Fatal(err)
	}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, &stderr)
	}
	return out
}

// report returns the peak and the advice of the trial's run.
func (t trial) report() (peak int64, advice string) {
	var report struct {
		Stages []struct {
			Peak   int64  `json:"peak_memory_bytes"`
			Advice string `json:"suggested_resources"`
		}
	}
	if err := json.Unmarshal(t.exec(t.bin, "report", "--json", t.runDir()), &report); err != nil || len(report.Stages) != 1 {
		t.Fatalf("got %+v and error %v", report, err)
	}
	return report.Stages[0].Peak, report.Stages[0].Advice
}

func (t trial) runDir() string {
	found, _ := filepath.Glob(filepath.Join(t.dir, "*", "run.json"))
	if len(found) != 1 {
		t.Fatalf("want one run, got %q", found)
	}
	return filepath.Dir(found[0])
}

func (t trial) tasks() int {
	if t.packed {
		return 2
	}
	return 1
}

// jobfan runs a verb with the trial's flags.
func (t trial) jobfan(verb string, args ...string) {
	flags := []string{t.bin, verb, "-s", "slurm", "--job-resources", t.resources, "--setup", t.setup()}
	if t.packed {
		flags = append(flags, "--pack", "1", "-j", "2")
	}
	t.exec(append(flags, args...)...)
}

func command(args ...string) func(trial) {
	return func(t trial) {
		t.jobfan("run", slices.Concat([]string{"--"}, args, []string{":::"}, slices.Repeat([]string{strconv.Itoa(t.megabytes)}, t.tasks()))...)
	}
}

func python(name string) func(trial) { return command("python3", "shapes.py", name) }

func warmWorker(t trial) {
	t.jobfan("run", "--warm", "--range", "1-"+strconv.Itoa(t.tasks()), "--", "python3", "shapes.py", "warm", strconv.Itoa(t.megabytes))
}

// gang asks for each of a node's two members half of what the advice gives to the node.
func gang(t trial) {
	node, err := resource.Parse(t.resources)
	if err != nil {
		t.Fatal(err)
	}
	t.resources = "nodes=2,mem=" + resource.FormatMemory(node.Share().Memory/2)
	t.jobfan("gang", "--role", "worker=4", "--", "python3", "shapes.py", "member", strconv.Itoa(t.megabytes))
}

func pythonFunction(t trial) {
	options := fmt.Sprintf(`"job_resources":%q,"setup":[%q],"name":"calls"`, t.resources, t.setup())
	if t.packed {
		options += `,"pack":1,"jobs":2`
	}
	t.exec("python3", "shapes.py", "function", strconv.Itoa(t.megabytes), "{"+options+"}")
}

func goFunction(t trial) {
	resources, err := resource.Parse(t.resources)
	if err != nil {
		t.Fatal(err)
	}
	cfg := executor.Config{RunDir: filepath.Join(t.dir, "run"), Resources: resources, Setup: []string{t.setup()}}
	if t.packed {
		cfg.Pack, cfg.Jobs = 1, 2
	}
	ex, err := slurm.New(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer ex.Close()
	futures, err := ex.Submit(t.Context(), slices.Repeat([]executor.Task{hold.Task(t.megabytes)}, t.tasks())...)
	if err != nil {
		t.Fatal(err)
	}
	for _, future := range futures {
		if result, err := future.Wait(t.Context()); err != nil || result.PeakMemory < int64(t.megabytes)<<20*9/10 {
			t.Fatalf("got a peak of %d, and error %v", result.PeakMemory, err)
		}
	}
}
