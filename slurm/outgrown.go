package slurm

import (
	"cmp"
	"slices"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// A job is outgrown if its memory or its time ran out before any task could start:
// during the set-up, or while a warm worker loaded. Another node would not cure
// that, and a larger job may. So it is a failure of the tasks, which have retries for it.

// outgrown counts the packed jobs of each class that were outgrown since one last got to its tasks.
type outgrown map[*class]int

// settleOutgrown reports whether an ended job was outgrown, and if so fails the attempts that waited for it.
func (d *dispatcher) settleOutgrown(j *job, f fate) bool {
	cl := j.array.class
	end := outgrownEnd(j, f)
	switch {
	case j.began: // on another of its nodes, if it has a cause
		delete(d.starts.outgrown, cl)
		return end.Cause != ""
	case end.Cause == "":
		return false
	case j.packed():
		if d.starts.outgrown == nil {
			d.starts.outgrown = outgrown{}
		}
		d.starts.outgrown[cl]++
		count := d.starts.outgrown[cl]
		// The tasks of a class share their fate, so one job does not decide it where others may do better.
		if count < min(2, d.cfg.Pack) || d.works(cl) {
			d.sayOnce(zerolog.WarnLevel, "outgrown", "Job %s ended as %s before a task could start. Other jobs get its tasks.", end.Job, end.Cause)
			return count <= maxOutgrown
		}
		d.claimRest(j)
	}
	for id, try := range d.held(j.parts...) {
		end.Task, end.Try = id, try
		d.decide(j, end)
	}
	return true
}

// maxOutgrown is how many jobs may be outgrown beside one of the same size that works, before their nodes are suspected.
const maxOutgrown = 3

// outgrownEnd returns how the attempts of an outgrown job end. For another job it has no Cause.
func outgrownEnd(j *job, f fate) record.End {
	end := record.End{Attempt: record.Attempt{Job: j.id(), Host: f.Nodes, At: record.Now()}, State: record.Failed}
	if f.ours || f.cancelledByOthers() {
		return end
	}
	for _, last := range j.workers {
		if last != nil && last.Cause != "" {
			end.Cause, end.Host, end.Detail = last.Cause, cmp.Or(last.Node, end.Host), last.Error
		}
	}
	// Where no worker wrote a line in all the job's time, it is the node that hangs.
	if cause := f.cause(); !j.began && end.Cause == "" && (cause == executor.CauseOutOfMemory || (cause == executor.CauseTimeLimit && j.entered())) {
		end.Cause = cause
	}
	if end.Cause == executor.CauseTimeLimit || end.Detail == "" {
		end.Detail = "its job ended before the task could start: during --setup, or while its worker loaded"
	}
	return end
}

// works reports whether a live job of the class has started a task.
func (d *dispatcher) works(cl *class) bool {
	return slices.ContainsFunc(slices.Collect(d.liveJobs()), func(j *job) bool { return j.began && j.array.class == cl })
}

// claimRest gives a job that has ended the parts of its class that no worker has.
func (d *dispatcher) claimRest(j *job) {
	for _, b := range j.array.class.batches {
		for i, p := range b.parts {
			if !p.unclaimed() {
				continue
			}
			if won, err := d.lead.Claim(record.Claim{Batch: b.id, Part: i}); d.must(err) && won {
				j.own(p)
			}
		}
	}
}
