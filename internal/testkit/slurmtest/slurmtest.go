// Package slurmtest gives tests a real Slurm cluster. Most use [Shared], which
// scripts/test.sh starts, and must touch only their own jobs there. A test that
// changes settings or stops daemons takes a [Private] one. Without
// $JOBFAN_TEST_CLUSTER both skip the test, so that go test needs only Go.
package slurmtest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Cluster is a cluster made by scripts/slurm-cluster.sh, whose --help describes
// its nodes, partitions and settings.
type Cluster struct {
	Dir     string
	private bool
}

// These are taken before any test changes its directory or puts a stand-in for
// a Slurm command in PATH.
var (
	startDir, _ = os.Getwd()
	startPath   = os.Getenv("PATH")
)

// Shared returns the cluster in $JOBFAN_TEST_CLUSTER. If that is not set, it
// skips the test, or fails it if $JOBFAN_TEST_REQUIRE is set.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	dir := os.Getenv("JOBFAN_TEST_CLUSTER")
	if dir == "" {
		const why = "no Slurm cluster in JOBFAN_TEST_CLUSTER; scripts/test.sh starts one"
		if os.Getenv("JOBFAN_TEST_REQUIRE") != "" {
			t.Fatal(why)
		}
		t.Skip(why)
	}
	if _, err := os.Stat(filepath.Join(dir, "slurm.conf")); err != nil {
		t.Fatalf("JOBFAN_TEST_CLUSTER names no cluster: %v", err)
	}
	return &Cluster{Dir: dir}
}

// Private starts a cluster with settings such as "MAX_ARRAY_SIZE=10", and takes
// it down when the test ends. It skips or fails where [Shared] would.
func Private(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	Shared(t)
	dir, err := os.MkdirTemp("/tmp", "jf") //nolint:usetesting // t.TempDir is too long for a socket's path
	if err != nil {
		t.Fatal(err)
	}
	c := &Cluster{Dir: dir, private: true}
	t.Cleanup(func() {
		c.script(t, "down")
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	c.script(t, "up", settings...)
	return c
}

// Env returns the variables to add to an environment to reach the cluster.
func (c *Cluster) Env() []string { return []string{"SLURM_CONF=" + filepath.Join(c.Dir, "slurm.conf")} }

// Use sets the variables of [Cluster.Env] for the rest of the test.
func (c *Cluster) Use(t testing.TB) {
	t.Helper()
	for _, entry := range c.Env() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

// Run runs a real Slurm client, whatever the test has done to the environment,
// and returns its stdout without outer spaces. A failure ends the test.
func (c *Cluster) Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	return run(t, c.Env(), name, args...)
}

// Stop ends a daemon of a private cluster: slurmctld, slurmdbd, munged, or a node such as n1.
func (c *Cluster) Stop(t testing.TB, daemon string) {
	t.Helper()
	c.Signal(t, daemon, syscall.SIGTERM)
	Await(t, daemon+" has stopped", func() bool { return c.pidOf(t, daemon) == 0 })
}

// Signal signals a daemon of a private cluster, if it runs.
func (c *Cluster) Signal(t testing.TB, daemon string, signal syscall.Signal) {
	t.Helper()
	if pid := c.pidOf(t, daemon); pid != 0 {
		if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
			t.Fatal(err)
		}
	}
}

// pidOf returns 0 for a daemon that has stopped.
func (c *Cluster) pidOf(t testing.TB, daemon string) int {
	t.Helper()
	if !c.private {
		t.Fatalf("other tests need the shared cluster's %s: use Private", daemon)
	}
	text, err := os.ReadFile(filepath.Join(c.Dir, "run", daemon+".pid"))
	if err != nil {
		t.Fatal(err)
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	// The mark tells the daemon from a later process with its id, and from a zombie.
	env, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "environ"))
	if !strings.Contains(string(env), "/"+filepath.Base(c.Dir)+"/"+daemon+"\x00") {
		return 0
	}
	return pid
}

// Up starts the daemons that have stopped, and waits until the cluster takes jobs.
func (c *Cluster) Up(t testing.TB) {
	t.Helper()
	c.script(t, "up")
}

// WaitGone waits until no live job has a name that starts with prefix.
func (c *Cluster) WaitGone(t testing.TB, prefix string) {
	t.Helper()
	Await(t, "no live job is named "+prefix+"…", func() bool {
		return !strings.Contains("\n"+c.Run(t, "squeue", "--all", "--noheader", "--format=%j"), "\n"+prefix)
	})
}

// Await polls until done is true, and ends the test if that takes two minutes.
func Await(t testing.TB, condition string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", condition)
		}
	}
}

func (c *Cluster) script(t testing.TB, verb string, settings ...string) {
	t.Helper()
	run(t, settings, Script(t), verb, c.Dir)
}

// Script returns the path of scripts/slurm-cluster.sh.
func Script(t testing.TB) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		script := filepath.Join(dir, "scripts", "slurm-cluster.sh")
		if _, err := os.Stat(script); err == nil {
			return script
		}
	}
	t.Fatalf("no scripts/slurm-cluster.sh above %s", startDir)
	return ""
}

func run(t testing.TB, env []string, name string, args ...string) string {
	t.Helper()
	// env, unlike os/exec, looks name up in the PATH that it is given.
	cmd := exec.Command("/usr/bin/env", append([]string{name}, args...)...)
	cmd.Env = append([]string{"PATH=" + startPath}, env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", name, strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}
