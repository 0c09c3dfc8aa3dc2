package slurmcmd

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/resource"
)

// Job is one element of an array, as Slurm reports it. What the source does not
// know is zero.
type Job struct {
	Array       string
	Index       int
	Name        string // the one that it was submitted under; sacct may lack it for a job's first seconds
	ShownAs     string // its name in the queue, if that has been changed; only [Queue] knows it
	State       State
	Reason      string // why it waits
	Nodes       string // as Slurm writes them: "n[1-2]"
	ExitCode    int
	Signal      int
	CancelledBy int // a uid, or -1 if unknown
	Elapsed     time.Duration
	TimeLimit   time.Duration
	Memory      int64     // bytes allocated on each node
	PreemptTime time.Time // when preemption began; only [Queue] knows it
}

// ID returns the job's id, such as "41_2".
func (j Job) ID() string { return j.Array + "_" + strconv.Itoa(j.Index) }

// State is a job's state, in Slurm's spelling.
type State string

// The states that jobfan tells apart. Slurm has more, and all of those are alive.
const (
	Pending     State = "PENDING"
	Running     State = "RUNNING"
	Suspended   State = "SUSPENDED"
	Completing  State = "COMPLETING"
	Requeued    State = "REQUEUED"
	Completed   State = "COMPLETED"
	Failed      State = "FAILED"
	Cancelled   State = "CANCELLED"
	Timeout     State = "TIMEOUT"
	Deadline    State = "DEADLINE"
	OutOfMemory State = "OUT_OF_MEMORY"
	Preempted   State = "PREEMPTED"
	NodeFail    State = "NODE_FAIL"
	BootFail    State = "BOOT_FAIL"
)

var ended = []State{Completed, Failed, Cancelled, Timeout, Deadline, OutOfMemory, Preempted, NodeFail, BootFail}

// Ended reports whether the job is over. An unknown state counts as alive, so
// that no task is started twice because of it.
func (s State) Ended() bool { return slices.Contains(ended, s) }

// Waits reports whether the job is to start, for the first time or again.
func (s State) Waits() bool {
	return s == Pending || s == "SPECIAL_EXIT" || strings.HasPrefix(string(s), "REQUEUE")
}

// HeldAfterLaunch reports whether Slurm could not start the job on its node, and holds it until someone releases it.
func (j Job) HeldAfterLaunch() bool {
	return j.State.Waits() && strings.HasSuffix(strings.ReplaceAll(j.Reason, "_", " "), "failed requeued held")
}

// Started reports whether the job has been given its nodes, and still has them.
func (s State) Started() bool {
	return s == Running || s == Suspended || s == Completing || s == "CONFIGURING"
}

// columns are the texts about a job that sacct and squeue both give.
type columns struct{ state, exit, elapsed, limit, tres, nodes, reason, name string }

func (c columns) job() Job {
	job := Job{Name: c.name, CancelledBy: -1}
	state, uid, _ := strings.Cut(c.state, " by ")
	job.State = State(strings.TrimRight(state, "+"))
	if n, err := strconv.Atoi(uid); err == nil {
		job.CancelledBy = n
	}
	if code, signal, ok := strings.Cut(c.exit, ":"); ok {
		job.ExitCode, job.Signal = number(code), number(signal)
	} else if status := number(c.exit); status < 1<<16 { // before 23.02, squeue gives a wait status
		job.ExitCode, job.Signal = status>>8, status&0x7f
	}
	job.Elapsed, _ = resource.ParseTime(c.elapsed)
	job.TimeLimit, _ = resource.ParseTime(c.limit)
	if c.reason != "None" {
		job.Reason = c.reason
	}
	if c.nodes != "None assigned" && c.nodes != "(null)" && c.nodes != "n/a" {
		job.Nodes = c.nodes
	}
	tres := settings(strings.Split(c.tres, ","))
	job.Memory = memory(tres["mem"]) / int64(max(number(tres["node"]), 1))
	return job
}

func sortJobs(jobs []Job) {
	slices.SortFunc(jobs, func(a, b Job) int {
		return cmp.Or(cmp.Compare(number(a.Array), number(b.Array)), cmp.Compare(a.Index, b.Index))
	})
}
