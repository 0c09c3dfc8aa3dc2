//go:build linux

package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

const (
	// patience bounds every wait. It exceeds jobfan's own waits, for a record or for a job to launch.
	patience = 4 * time.Minute
	// mostReruns bounds how often the command is run again after its fault was cured.
	mostReruns = 3
)

// A round is one run, one fault and the way back to success.
type round struct {
	*testing.T
	rand    *rand.Rand
	cluster *slurmtest.Cluster // nil for a local round
	shape

	name string
	// dir is the working directory. root is JOBFAN_DIR, and disk is where its
	// files really lie: the two differ behind a mount.
	dir, root, disk string
	env             []string
	// wrapper goes before every jobfan command.
	wrapper []string
	// user runs those commands, if it is not nil. Only root can set it.
	user *syscall.Credential
	// args replaces the usual command that makes the run, and stages is set if that is a pipeline.
	args, stages []string
	// graph is set if that is a pipeline whose tasks know their files.
	graph *graph

	held     int // the input whose task waits, or 0
	commands []*command
	// proven has, for each input that was seen to have succeeded, its starts until then.
	proven map[int]int
	// cut is the file of the record that the fault has cut, relative to the run.
	cut string
	// lostWrites is set if the disk has accepted lines of a journal, and lost them.
	lostWrites bool
	// struck says of an attempt on Slurm whether the fault, or the user, may have stopped it. nil is for none.
	struck func(sighting) bool
	// spareJobs is set if the fault can leave jobs that have nothing to do, which jobfan may cancel.
	spareJobs bool
	// phantoms is set if Slurm may show ended jobs as running, which a run that is over cannot mend.
	phantoms bool
}

// shape is what a seed makes of the run.
type shape struct {
	tasks, jobs, pack, retries int
	// width is the least that a task prints after it was held, and pause its sleep in ms.
	width, pause int
	keepOrder    bool
}

func newRound(t *testing.T, seed int, cluster *slurmtest.Cluster) *round {
	dir := t.TempDir()
	r := &round{
		T: t, rand: rand.New(rand.NewPCG(uint64(seed), 0)), cluster: cluster, name: fmt.Sprintf("chaos-%08x", rand.Uint32()),
		dir: dir, root: filepath.Join(dir, "runs"), disk: filepath.Join(dir, "runs"), proven: map[int]int{},
	}
	r.shape = shape{
		tasks: r.between(4, 30), jobs: r.between(1, 6), retries: r.between(0, 1),
		width: r.between(1, 3000), pause: r.between(0, 20), keepOrder: r.oneIn(2),
	}
	r.env = []string{"PATH=" + r.path("bin") + ":" + os.Getenv("PATH"), "HOME=" + dir, "JOBFAN_DIR=" + r.root, r.mark()}
	replay := fmt.Sprintf("scripts/chaos.sh 1 0 %d", seed)
	if cluster != nil {
		replay = fmt.Sprintf("scripts/chaos.sh 0 1 %d", seed)
		r.env = append(r.env, cluster.Env()...)
		if r.jobs = r.between(2, 4); seed%2 == 1 {
			r.pack, r.pause = r.between(1, 2), r.between(0, 100)
		} else {
			r.tasks = r.between(3, 5)
		}
		if r.oneIn(2) && os.Geteuid() == 0 {
			r.become(slurmtest.Nobody)
		}
	} else if r.oneIn(4) { // enough for the record to keep a summary
		r.tasks, r.pause, r.width = r.between(260, 400), 0, r.between(1, 100)
	}
	script, err := os.ReadFile("testdata/task.sh")
	r.must(err)
	r.write("task.sh", string(script))
	r.write("witness", "")
	t.Cleanup(func() {
		if t.Failed() {
			if r.explain(); r.graph != nil {
				replay += " " + graphPrefix
			}
			t.Logf("seed %d failed; replay it with: %s", seed, replay)
		}
		r.sweep()
	})
	return r
}

// become has the round's commands run under another user id.
func (r *round) become(uid int) {
	r.user = &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
	r.must(os.Chmod(filepath.Dir(r.dir), 0o755))
	r.must(exec.Command("chown", "-R", strconv.Itoa(uid), r.dir).Run())
}

func (r *round) between(low, high int) int { return low + r.rand.IntN(high-low+1) }
func (r *round) oneIn(n int) bool          { return r.rand.IntN(n) == 0 }
func (r *round) path(name string) string   { return filepath.Join(r.dir, name) }

func (r *round) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *round) write(name, text string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	r.must(os.WriteFile(r.path(name), []byte(text), 0o644))
	if r.user != nil {
		r.must(os.Chown(r.path(name), int(r.user.Uid), -1))
	}
}

// read returns nothing for a file that is missing.
func (r *round) read(name string) string {
	data, _ := os.ReadFile(r.path(name))
	return string(data)
}

func (r *round) await(condition string, done func() bool) {
	r.Helper()
	began := time.Now()
	for !done() {
		if time.Since(began) > patience {
			r.Fatalf("gave up waiting until %s", condition)
		}
		time.Sleep(min(time.Millisecond+time.Since(began)/20, 200*time.Millisecond))
	}
}

// hold keeps a task from ending, so that the run lasts until the fault has struck.
func (r *round) hold(input int) {
	r.held = input
	r.write("hold."+strconv.Itoa(input), "")
}

func (r *round) release() {
	r.must(os.RemoveAll(r.path("hold." + strconv.Itoa(r.held))))
	r.held = 0
}

// A command is a jobfan process.
type command struct {
	*exec.Cmd
	stdout, stderr string // names of files, which no orphan can hold open as it would a pipe
	exited         chan struct{}
	exitedAt       time.Time
}

// runArgs returns the command that makes the run, and that cures every fault.
func (r *round) runArgs() []string {
	if r.args != nil {
		return r.args
	}
	args := fmt.Sprintf("run --name %s --range 1-%d -j %d --retries %d --retry-delay 0.1 --keep-order=%t",
		r.name, r.tasks, r.jobs, r.retries, r.keepOrder)
	if r.cluster != nil {
		args += " -s slurm --job-resources mem=100M"
	}
	if r.pack > 0 {
		args += fmt.Sprintf(" --pack %d", r.pack)
	}
	return strings.Fields(args + fmt.Sprintf(" -- sh task.sh %g %d", float64(r.pause)/1000, r.width))
}

func (r *round) start() *command { return r.jobfan(nil, r.runArgs()...) }

// jobfan starts a command. Its stdout goes to a file, unless another is given.
func (r *round) jobfan(stdout *os.File, args ...string) *command {
	argv, stem := slices.Concat(r.wrapper, []string{binary}, args), "command."+strconv.Itoa(len(r.commands))
	c := &command{Cmd: exec.Command(argv[0], argv[1:]...), stdout: stem + ".out", stderr: stem + ".err", exited: make(chan struct{})}
	out, err := os.Create(r.path(c.stdout))
	r.must(err)
	defer out.Close()
	errs, err := os.Create(r.path(c.stderr))
	r.must(err)
	defer errs.Close()
	if c.Dir, c.Env, c.Stdout, c.Stderr = r.dir, r.env, out, errs; stdout != nil {
		c.Stdout = stdout
	}
	c.SysProcAttr = &syscall.SysProcAttr{Credential: r.user}
	r.must(c.Start())
	r.commands = append(r.commands, c)
	go func() {
		defer close(c.exited)
		_ = c.Wait() // status reads how it ended
		c.exitedAt = time.Now()
	}()
	return c
}

func (c *command) over() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// status returns the exit status of a command that is over, as a shell gives it.
func (c *command) status() int {
	if wait := c.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		return 128 + int(wait.Signal())
	}
	return c.ProcessState.ExitCode()
}

func (r *round) wait(c *command) int {
	r.Helper()
	r.await("jobfan has exited", c.over)
	return c.status()
}

// expect waits for a command to end with one of the statuses, and notes what has succeeded by then.
func (r *round) expect(c *command, statuses ...int) {
	r.Helper()
	if got := r.wait(c); !slices.Contains(statuses, got) {
		r.Fatalf("exit status %d, want one of %v", got, statuses)
	}
	r.snapshot()
}

func (r *round) expectWords(c *command, words ...string) {
	r.Helper()
	for _, word := range words {
		if !strings.Contains(r.read(c.stderr), word) {
			r.Errorf("jobfan's message does not name %s", word)
		}
	}
}

// awaitMoment returns at a moment that the seed picks: as the command starts, or
// soon after some line of the witness. The last task must be held.
func (r *round) awaitMoment(c *command) {
	lines, jitter := len(r.witness())+r.between(1, 2*r.tasks), r.between(0, 3000)
	if r.oneIn(5) {
		lines, jitter = 0, r.between(0, 30_000)
	}
	r.await("the moment for the fault has come", func() bool {
		w := r.witness()
		return c.over() || len(w) >= lines || (w.ended() >= r.tasks-1 && len(w.starts(r.held)) > 0)
	})
	time.Sleep(time.Duration(jitter) * time.Microsecond)
}

// awaitHeld returns the start of the held task.
func (r *round) awaitHeld() sighting {
	r.await("the held task has started", func() bool { return len(r.witness().starts(r.held)) > 0 })
	return r.witness().starts(r.held)[0]
}

// recover runs the same command again until it succeeds, and returns that last one.
func (r *round) recover() *command {
	r.release()
	for range mostReruns {
		c := r.start()
		if status := r.wait(c); status == 0 || (status == 3 && r.lostOutput(c)) {
			return c
		}
		r.snapshot()
	}
	r.Fatalf("the run has not succeeded after %d more tries", mostReruns)
	return nil
}

// lostOutput reports whether the fault has cut stored output, and the command has said so.
func (r *round) lostOutput(c *command) bool {
	return strings.Contains(r.cut, "output/") && strings.Contains(r.read(c.stderr), "not whole")
}

// mark is in the environment of all that the round starts, in jobs too.
func (r *round) mark() string { return "CHAOS_ROUND=" + r.name }

func (r *round) owns(pid int) bool {
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // a zombie has none
	return slices.Contains(strings.Split(string(environ), "\x00"), r.mark())
}

func (r *round) processes() (pids []int) {
	entries, err := os.ReadDir("/proc")
	r.must(err)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && r.owns(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// liveJobs returns the ids of the run's jobs in Slurm's queue.
func (r *round) liveJobs() (ids []string) {
	if r.cluster == nil {
		return nil
	}
	for line := range strings.Lines(r.cluster.Run(r, "squeue", "--all", "--noheader", "--format=%F %j %Z")) {
		// A stage's jobs are named after the stage, so only their directory shows the run.
		if id, rest, _ := strings.Cut(line, " "); strings.Contains(rest, r.name) {
			ids = append(ids, id)
		}
	}
	return ids
}

// sweep ends what a failed round has left.
func (r *round) sweep() {
	for _, pid := range r.processes() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have ended
	}
	if ids := r.liveJobs(); len(ids) > 0 {
		r.cluster.Run(r, "scancel", ids...)
	}
}

// explain logs the commands, and saves the round's files, which the test would remove.
func (r *round) explain() {
	for _, c := range r.commands {
		if c.over() && c.status() == 0 && slices.Contains(c.Args, "status") {
			continue
		}
		ended := "still running"
		if c.over() {
			ended = "status " + strconv.Itoa(c.status())
		}
		r.Logf("jobfan %s: %s\n%s", strings.Join(c.Args[slices.Index(c.Args, binary)+1:], " "), ended, r.read(c.stderr))
	}
	if r.cluster != nil {
		// The controller may be down, which must not keep the rest from being told.
		queue := exec.Command("squeue", "--all", "--array", "--states=all", "--format=%i %j %T %r %N %Z")
		queue.Env = r.cluster.Env()
		out, _ := queue.CombinedOutput()
		for line := range strings.Lines(string(out)) {
			if strings.Contains(line, r.name) {
				r.Log("squeue:", strings.TrimSpace(line))
			}
		}
	}
	kept := filepath.Join(os.TempDir(), r.name)
	if exec.Command("cp", "-a", r.dir, kept).Run() == nil {
		r.Logf("the round's files are in %s", kept)
	}
}
