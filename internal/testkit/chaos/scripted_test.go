//go:build linux

package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// These faults are scripts around Slurm's real commands, for what a healthy
// cluster cannot be made to do on cue.

// wrap puts a script in place of a command. The script runs in the round's
// directory, finds the command in $real and the number of this call in $call,
// and goes on to the command unless it exits.
func (r *round) wrap(name, script string) {
	real, err := exec.LookPath(name)
	r.must(err)
	// A child forked meanwhile would hold the script open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	r.write("bin/"+name, fmt.Sprintf(`#!/bin/sh
cd '%s' || exit
real='%s'
echo "$*" >>%[3]s.calls
call=$(wc -l <%[3]s.calls)
%s
exec "$real" "$@"
`, r.dir, real, name, script))
	r.must(os.Chmod(r.path("bin/"+name), 0o700))
}

func (r *round) calls(name string) int { return strings.Count(r.read(name+".calls"), "\n") }

func (r *round) killInSbatch(script string) {
	r.spareJobs = true
	r.wrap("sbatch", `if [ $call = 1 ]; then `+script+`; exit; fi`)
	r.hold(r.tasks)
	r.expect(r.start(), 128+int(syscall.SIGKILL))
	r.release()
	r.expectUnharmed(r.start())
}

func killBeforeSbatch(r *round) { r.killInSbatch(`kill -KILL $PPID`) }

// killDuringSbatch leaves an sbatch whose job arrives before or after the next coordinator looks for it.
func killDuringSbatch(r *round) {
	r.killInSbatch(fmt.Sprintf(`cat >script; kill -KILL $PPID; sleep %de-3; "$real" "$@" <script >id`, r.between(0, 1<<r.between(4, 11))))
}

func killAfterSbatch(r *round) {
	r.killInSbatch(fmt.Sprintf(`"$real" "$@" >id; sleep %de-3; kill -KILL $PPID`, r.between(0, 1500)))
}

func sbatchTimesOut(r *round) {
	r.env, r.spareJobs = append(r.env, "JOBFAN_SLURM_TIMEOUT=4s"), true
	then := `echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1`
	if r.oneIn(2) {
		then = "exec sleep 600"
	}
	if r.oneIn(2) {
		// The job waits where squeue misses it, so it gets a twin.
		r.wrap("sbatch", `if [ $call = 1 ]; then "$real" --hold "$@" >id; `+then+`; fi
			if [ $call = 2 ]; then scontrol release "$(cat id)"; fi`)
		r.wrap("squeue", `[ "$(wc -l <sbatch.calls)" -gt 1 ] || exit 0`)
	} else {
		r.wrap("sbatch", `if [ $call = 1 ]; then "$real" "$@" >id; `+then+`; fi`)
	}
	r.expectUnharmed(r.start())
}

func sbatchNotices(r *round) {
	r.wrap("sbatch", `echo 'sbatch: error: 2 days until maintenance' >&2; echo 'Project 4711 has 12 hours left'
		exec "$real" --clusters=test "$@"`)
	r.wrap("squeue", "")
	r.wrap("sacct", "")
	c, _ := r.startVictim()
	r.await("Slurm was asked", func() bool { return r.calls("squeue") > 0 && r.calls("sacct") > 0 })
	r.release()
	r.expectUnharmed(c)
	for _, name := range []string{"squeue", "sacct"} {
		if calls := r.read(name + ".calls"); !strings.Contains(calls, "--clusters=test") {
			r.Errorf("%s did not ask the cluster that sbatch named:\n%s", name, calls)
		}
	}
}

// sacctLags first knows no job, and from then on gives the answer of the call before.
func sacctLags(r *round) {
	r.wrap("sacct", fmt.Sprintf(`[ $call -gt %d ] || exit 0; touch stale; cat stale; "$real" "$@" >stale; exit`, r.between(0, 3)))
	r.killWorker(r.startVictim())
}

func sacctHangs(r *round) {
	if r.oneIn(2) { // otherwise the run must end while sacct still hangs
		r.env = append(r.env, "JOBFAN_SLURM_TIMEOUT=4s")
	}
	r.wrap("sacct", "exec sleep 600")
	c, victim := r.startVictim()
	r.await("sacct was called", func() bool { return r.calls("sacct") > 0 })
	r.killWorker(c, victim)
}

// sacctRecycles shows old, ended jobs that had our ids, and later ours beside them.
func sacctRecycles(r *round) {
	state := []string{"COMPLETED", "OUT_OF_MEMORY", "CANCELLED by 0", "NODE_FAIL"}[r.rand.IntN(4)]
	r.wrap("sacct", fmt.Sprintf(`for id in $(echo "$*" | sed 's/.*--jobs=//; s/,/ /g'); do
			for index in $(seq 0 %d); do
				echo "${id}_$index|1500000000|%s|0:0|00:00:01|01:00:00|cpu=1,mem=100M,node=1|n1|None|old"
			done
		done
		[ $call -gt 1 ] || exit 0`, r.tasks, state))
	c, _ := r.startVictim()
	r.await("sacct was asked twice", func() bool { return c.over() || r.calls("sacct") > 1 })
	r.release()
	r.expectUnharmed(c)
}
