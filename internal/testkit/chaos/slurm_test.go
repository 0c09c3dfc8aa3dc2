//go:build linux

package chaos

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Odd seeds are packed. As these are odd in number, each fault gets both kinds in turn.
var slurmFaults = []fault{
	{name: "slurmctld-stopped", strike: controllerStopped, private: true},
	{name: "slurmdbd-stopped", strike: databaseStopped, private: true},
	{name: "node-down", strike: nodeDown, private: true},
	{name: "slurmctld-crashed", strike: controllerCrashed, private: true},
	{name: "munged-stopped", strike: authenticationStopped, private: true},
	{name: "prolog-fails", strike: prologFails, private: true},
	{name: "kill-before-sbatch", strike: killBeforeSbatch},
	{name: "kill-during-sbatch", strike: killDuringSbatch},
	{name: "kill-after-sbatch", strike: killAfterSbatch},
	{name: "kill", strike: signalled(syscall.SIGKILL)},
	{name: "term", strike: signalled(syscall.SIGTERM)},
	{name: "hup", strike: hangUp},
	{name: "two-resumes", strike: twoResumes},
	{name: "cut-any-file", strike: cutAfterEnd},
	{name: "worker-killed", strike: workerKilled},
	{name: "scancel", strike: jobCancelled},
	{name: "caching-mount", strike: cachingMount},
	{name: "sshfs-mount", strike: sshfsMount},
	{name: "stale-handles", strike: staleHandles},
	{name: "io-errors", strike: ioErrors},
	{name: "quota", strike: quota},
	{name: "quota-at-sync", strike: quotaAtSync},
	{name: "unseen-directory", strike: unseenDirectory},
	{name: "read-only-directory", strike: readOnlyDirectory},
	{name: "sbatch-times-out", strike: sbatchTimesOut},
	{name: "sbatch-notices", strike: sbatchNotices},
	{name: "sacct-lags", strike: sacctLags},
	{name: "sacct-hangs", strike: sacctHangs},
	{name: "sacct-recycled-id", strike: sacctRecycles},
	{name: "requests", strike: requests},
	{name: "requests-pipeline", strike: requestsToPipeline},
}

func controllerStopped(r *round) {
	const outage = 20 * time.Second
	r.hold(r.tasks)
	c := r.start()
	r.awaitMoment(c)
	r.Cleanup(func() { r.cluster.Up(r) })
	r.cluster.Stop(r, "slurmctld")
	before := time.Duration(r.rand.Int64N(int64(outage)))
	time.Sleep(before)
	r.release()
	time.Sleep(outage - before)
	r.cluster.Up(r)
	r.expectUnharmed(c)
}

// controllerCrashed brings the controller back with the state of some moments before its death.
// It may then show ended jobs as running, start them again, or know nothing of live ones.
func controllerCrashed(r *round) {
	state, older := filepath.Join(r.cluster.Dir, "state"), r.path("state")
	r.spareJobs, r.phantoms = true, true
	r.hold(r.tasks)
	c := r.start()
	r.await("the controller has saved the jobs", func() bool {
		saved, _ := os.ReadFile(filepath.Join(state, "job_state"))
		return bytes.Contains(saved, []byte(r.dir))
	})
	r.cluster.Signal(r, "slurmctld", syscall.SIGSTOP)
	err := exec.Command("cp", "-a", state, older).Run()
	r.cluster.Signal(r, "slurmctld", syscall.SIGCONT)
	r.must(err)
	r.awaitMoment(c)
	r.Cleanup(func() { r.cluster.Up(r) })
	r.cluster.Signal(r, "slurmctld", syscall.SIGKILL)
	r.cluster.Stop(r, "slurmctld")
	r.must(errors.Join(os.RemoveAll(state), os.Rename(older, state)))
	// Slurm itself kills a job that it finds running and does not know as such.
	r.struck = anyAttempt
	if r.oneIn(2) {
		r.release()
	}
	r.cluster.Up(r)
	r.release()
	r.expect(c, 0, 1)
}

func authenticationStopped(r *round) {
	r.hold(r.tasks)
	r.Cleanup(func() { r.cluster.Up(r) })
	var c *command
	if r.oneIn(2) {
		c = r.start()
		r.awaitHeld()
	}
	r.cluster.Stop(r, "munged")
	if c == nil {
		c = r.start()
	}
	r.await("jobfan has named the outage", func() bool { return c.over() || strings.Contains(r.read(c.stderr), "uthentication") })
	time.Sleep(time.Duration(r.between(0, 2000)) * time.Millisecond)
	r.cluster.Up(r)
	r.release()
	r.expectUnharmed(c)
}

// prologFails has the site's prolog fail on the node that Slurm tries first, which drains it.
func prologFails(r *round) {
	broken := filepath.Join(r.cluster.Dir, "broken.n1")
	r.must(os.WriteFile(broken, nil, 0o600))
	r.Cleanup(func() {
		r.must(os.Remove(broken))
		r.cluster.Run(r, "scontrol", "update", "NodeName=n1", "State=IDLE")
	})
	r.retries, r.spareJobs = 0, true // the new job must be free
	r.expectUnharmed(r.start())
}

func databaseStopped(r *round) {
	r.Cleanup(func() { r.cluster.Up(r) })
	c, victim := r.startVictim()
	r.cluster.Stop(r, "slurmdbd")
	r.killWorker(c, victim) // its fate is what sacct would be asked for
}

func nodeDown(r *round) {
	r.retries = 0 // the restart must be free
	c, victim := r.startVictim()
	r.struck = func(s sighting) bool { return s.node == victim.node }
	r.cluster.Run(r, "scontrol", "update", "NodeName="+victim.node, "State=DOWN", "Reason=chaos")
	// Unlike RESUME, this is no error for a node that has come back by itself.
	r.Cleanup(func() { r.cluster.Run(r, "scontrol", "update", "NodeName="+victim.node, "State=IDLE") })
	r.releaseAfter(victim)
	r.expect(c, 0)
	r.checkStdout(c)
}

// hangUp leaves the run to a coordinator in the background.
func hangUp(r *round) {
	r.hold(r.tasks)
	c := r.start()
	r.awaitMoment(c)
	r.await("a task has started", func() bool { return len(r.witness()) > 0 })
	r.must(c.Process.Signal(syscall.SIGHUP))
	r.expect(c, 128+int(syscall.SIGHUP))
	r.release()
	r.checkNothingLeft()
	r.expectUnharmed(r.jobfan(nil, "wait", r.name))
}

func cutAfterEnd(r *round) {
	r.expect(r.start(), 0)
	r.checkNothingLeft()
	r.cutFile([]string{"", "journals/"}[r.rand.IntN(2)])
}

func workerKilled(r *round) { r.killWorker(r.startVictim()) }

func jobCancelled(r *round) {
	c, victim := r.startVictim()
	r.struck, r.spareJobs = victim.sharesJob, true
	r.cluster.Run(r, "scancel", victim.job)
	r.releaseAfter(victim)
	r.expect(c, 1)
	if t := r.snapshot().Tasks[victim.input-1]; t.State != "cancelled" || len(r.witness().starts(victim.input)) != 1 {
		r.Errorf("the task of a job that someone cancelled must stay cancelled, but it is %+v", t)
	}
}

// startVictim starts the run, and returns once a task that the seed picks is running.
func (r *round) startVictim() (*command, sighting) {
	r.hold(r.between(1, r.tasks))
	c := r.start()
	victim := r.awaitHeld()
	time.Sleep(time.Duration(r.between(0, 300)) * time.Millisecond)
	return c, victim
}

// releaseAfter lets the victim's next attempt through, once this one is dead.
func (r *round) releaseAfter(victim sighting) {
	r.await("the victim has died", func() bool { return !r.owns(victim.pid) })
	r.release()
}

func (r *round) killWorker(c *command, victim sighting) {
	if !r.owns(victim.parent) {
		r.Fatalf("process %d is not this round's worker", victim.parent)
	}
	r.struck = victim.sharesJob
	r.must(syscall.Kill(victim.parent, syscall.SIGKILL))
	r.releaseAfter(victim)
	// A task that shared its job is only a suspect, and runs once more for free.
	shared := slices.ContainsFunc(r.entries(), func(e entry) bool {
		return e.Start != nil && e.Start.attempt == victim.attempt && e.Start.Shared
	})
	if r.retries > 0 || shared {
		r.expect(c, 0)
		r.checkStdout(c)
		return
	}
	r.expect(c, 1)
	if t := r.snapshot().Tasks[victim.input-1]; t.Cause != "lost" {
		r.Errorf("the task of a killed worker is lost, not %+v", t)
	}
}
