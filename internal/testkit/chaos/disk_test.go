//go:build linux

package chaos

import (
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/testkit/faultfs"
)

// In these faults the run's directory returns errors, to the coordinator and the workers alike.

func staleHandles(r *round) {
	r.passingErrors(syscall.ESTALE, faultfs.Open, faultfs.Read, faultfs.List)
}
func ioErrors(r *round) { r.passingErrors(syscall.EIO, faultfs.Read, faultfs.Write, faultfs.Name) }
func quota(r *round)    { r.passingErrors(syscall.EDQUOT, faultfs.Write) }

// passingErrors must be ridden out.
func (r *round) passingErrors(errno syscall.Errno, ops ...faultfs.Op) {
	r.expectUnharmed(r.strikeDisk(errno, ops...))
}

// quotaAtSync loses what is written. jobfan may give up, but no task whose output is gone may count.
func quotaAtSync(r *round) {
	r.lostWrites = true
	r.struck, r.spareJobs = anyAttempt, true // their results cannot be kept
	c := r.strikeDisk(syscall.EDQUOT, faultfs.Sync)
	if r.wait(c) == 0 {
		r.checkStdout(c)
	} else {
		r.expectWords(c, "quota")
	}
	r.snapshot()
}

// strikeDisk starts the run, and has a part of its record fail from some moment on, for up to 2 s.
func (r *round) strikeDisk(errno syscall.Errno, ops ...faultfs.Op) *command {
	r.needMounts()
	disk := faultfs.Mount(r, r.root)
	r.disk, r.tasks = disk.Disk, min(r.tasks, 30)
	r.hold(r.tasks)
	c := r.start()
	r.await("a task has started", func() bool { return len(r.witness()) > 0 })
	r.awaitMoment(c)
	// Slurm runs the copy of jobfan and writes the jobs' logs, so those are not jobfan's to ride out.
	parts := []string{"output", "journals", "output|journals|batches|tasks|coordinator|orders|summary"}
	path := "/(" + parts[r.rand.IntN(len(parts))] + ")"
	r.Logf("%s fails with %q under %s", ops, errno, strings.TrimPrefix(path, "/"))
	disk.Set(faultfs.Fault{Path: regexp.MustCompile(path), Ops: ops, Errno: errno})
	r.release()
	r.await("the fault has struck", func() bool { return c.over() || disk.Struck() > 0 })
	time.Sleep(time.Duration(r.between(0, 1<<r.between(4, 11))) * time.Millisecond)
	disk.Set(faultfs.Fault{})
	return c
}
