package slurm

import (
	"fmt"
	"io"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
	"github.com/jobfan/jobfan/slurm/internal/worker"
)

// How long after a job has left the queue the missing facts are waited for.
const (
	// accountingLag is for sacct to name the cause, where nothing else does.
	accountingLag = 30 * time.Second
	// briefLag is for the last writes of a killed worker, and for the uid that
	// sacct adds to a cancellation.
	briefLag = 2 * time.Second
	// restartLag is for a controller that has come back with older state to kill
	// the workers that it does not expect on their nodes.
	restartLag = 30 * time.Second
)

// A fate is all that is known of how a job ended. Its methods are the rules by
// which that decides the job's tasks.
type fate struct {
	// Job is Slurm's last word. State is empty if it had none.
	slurmcmd.Job
	id  string
	log string
	// ours says that we cancelled the job.
	ours bool
	// seen says that a worker's journal was read, complete that all are closed,
	// and hidden that one exists which could not be read yet.
	seen, complete, hidden bool
	signalled              bool
	// accountable says that sacct may yet say more.
	accountable bool
	// traceless says that neither Slurm nor the job's output has a word on its end,
	// and forgotten that this is because the controller has lost it.
	traceless, forgotten bool
	// unlaunched says that Slurm gave it a node and could not start it there, as when a prolog fails.
	unlaunched bool
}

// withLog adds what the job's output says: where memory is enforced by polling,
// and where accounting is off, only that names the cause.
func (f fate) withLog(log string) fate {
	f.log = log
	named := slurmcmd.StateInLog(log)
	if named == "" && f.seen && strings.Contains(log, worker.NothingToDo) {
		named = slurmcmd.Requeued // this is the output of a second start
	}
	switch {
	case named == "" || (f.cause() != "" && f.State != slurmcmd.Requeued): // a requeue has a cause of its own
	case named == slurmcmd.Cancelled && f.State != "":
	case named == slurmcmd.Requeued && f.State == slurmcmd.Cancelled: // as it waited to start again
	default:
		f.State = named
	}
	f.traceless = f.State == ""
	if f.seen || f.hidden {
		return f
	}
	f.unlaunched = f.unlaunched || f.failedInProlog()
	switch {
	case f.unlaunched:
		f.State = slurmcmd.NodeFail
	case f.State == "" && log == "": // a waiting job of an array that is cancelled by itself leaves no trace at all
		f.State = slurmcmd.Cancelled
	}
	return f
}

// failedInProlog reports that of a job which no worker entered. Only a node's Prolog
// without PrologFlags=Alloc leaves a word in the output. Otherwise Slurm cancels the
// job in its own name, or fails it, and the node is the only sign that it had started.
func (f fate) failedInProlog() bool {
	if f.log != "" || f.Nodes == "" {
		return slurmcmd.PrologFailed(f.log)
	}
	bySlurm := f.CancelledBy != os.Getuid() || f.CancelledBy == 0
	return (f.State == slurmcmd.Cancelled && bySlurm) || (f.State == slurmcmd.Failed && f.ExitCode == 1)
}

func (f fate) cancelledByOthers() bool { return f.State == slurmcmd.Cancelled && !f.ours }

// wait returns how long after its end the job is judged.
func (f fate) wait() time.Duration {
	switch {
	case f.ours:
		return 0
	case f.forgotten && !f.seen && !f.hidden:
		return briefLag
	case !f.hidden && !f.complete && (f.forgotten || f.State == slurmcmd.Requeued):
		return restartLag
	case f.hidden, !f.complete && (f.State == slurmcmd.Completed || f.State == ""):
		return record.VisibilityLag
	case f.accountable && (f.State == "" || (f.unlaunched && f.log == "")): // it may be the user who cancelled it
		return accountingLag
	case !f.complete, f.State == slurmcmd.Cancelled && f.accountable:
		return briefLag
	}
	return 0
}

// cause returns the cause for which Slurm ended the job, if it did.
func (f fate) cause() executor.Cause {
	switch f.State {
	case slurmcmd.OutOfMemory:
		return executor.CauseOutOfMemory
	case slurmcmd.Timeout, slurmcmd.Deadline:
		return executor.CauseTimeLimit
	case slurmcmd.Preempted, slurmcmd.Requeued:
		return executor.CausePreempted
	case slurmcmd.NodeFail, slurmcmd.BootFail:
		return executor.CauseNodeFailure
	default:
		return ""
	}
}

// judge returns the outcome of an attempt that its worker left running or undecided.
func (f fate) judge(last record.End) record.End {
	end := last
	end.State, end.Next = record.Failed, nil
	switch {
	case f.ours:
		end.State, end.Cause, end.Detail = record.Cancelled, "", ""
	case f.State == slurmcmd.Cancelled:
		end.State, end.Cause, end.Detail = record.Cancelled, "", f.canceller()
	case f.unlaunched, f.forgotten, f.State == slurmcmd.Requeued:
		end.Cause, end.Detail = f.cause(), "job "+f.id+" "+f.describe()
	case f.cause() != "":
		end.Cause = f.cause()
	case last.State == record.Running || f.signalled:
		end.Cause, end.Detail = executor.CauseLost, "its worker was stopped, and the job "+f.describe()
	case last.Signal != 0: // Slurm had no hand in it
		end.Cause = executor.CauseSignal
	default:
		end.Cause = executor.CauseExit
	}
	return end
}

// describe completes a sentence whose subject is the job.
func (f fate) describe() string {
	text := "ended as " + string(f.State)
	switch {
	case f.unlaunched:
		text = "could not be launched by Slurm, as when a prolog fails"
	case f.forgotten:
		text = "was forgotten by Slurm's controller when that restarted"
	case f.State == slurmcmd.Requeued:
		text = "was requeued by Slurm"
	case f.State == "":
		text = "left Slurm's queue"
	}
	if f.Signal != 0 || f.ExitCode != 0 {
		text += fmt.Sprintf(" (exit code %d:%d)", f.ExitCode, f.Signal)
	}
	if f.log != "" {
		text += "; its output ends:\n" + f.log
	}
	return text
}

// canceller says who cancelled the job.
func (f fate) canceller() string {
	return "job " + f.id + " was cancelled " + byWhom(f.CancelledBy, os.Getuid())
}

func byWhom(uid, own int) string {
	switch {
	case uid < 0:
		return "outside jobfan"
	case uid == 0 && own != 0:
		return "by Slurm or an administrator, which is how some sites preempt a job"
	}
	if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return "by " + u.Username
	}
	return "by user " + strconv.Itoa(uid)
}

// fateOf gathers the facts on a job that has left the queue. known is false while one is being asked for.
func (d *dispatcher) fateOf(j *job) (f fate, known bool) {
	f = fate{
		ours: j.unwanted(), complete: j.closed(), seen: j.entered(), hidden: j.hidden && !j.entered(),
		signalled: j.signalled(), accountable: !d.noAccounting && j.array.Allocation == "",
	}
	f.CancelledBy = -1
	if j.accounted.State.Ended() {
		f.Job, f.accountable = j.accounted, false
	} else if j.queued.State.Ended() {
		f.Job = j.queued
	}
	// Any other end is that of a second start, in which nothing was done.
	if j.requeued && f.cause() == "" && f.State != slurmcmd.Cancelled {
		f.Job = slurmcmd.Job{State: slurmcmd.Requeued, Nodes: j.accounted.Nodes, CancelledBy: -1}
		f.unlaunched, f.accountable = !f.seen && !f.hidden, false
	}
	// A job that saves and exits within its grace time counts as completed.
	if j.preempted && f.cause() == "" && f.State != slurmcmd.Cancelled {
		f.State = slurmcmd.Preempted
	}
	f.id = j.id()
	if f.ours {
		return f, true
	}
	if time.Since(j.logRead) > time.Second {
		name := f.id
		if j.array.Allocation != "" { // its steps share one id
			name = j.array.Name
		}
		j.log, j.logRead = tail(slurmcmd.LogFile(d.lead.SlurmDir(), name)), time.Now()
	}
	f = f.withLog(j.log)
	if !f.traceless || j.array.Allocation != "" {
		return f, true
	}
	if f.forgotten, known = d.forgotten(j); f.forgotten {
		f.State = slurmcmd.NodeFail
	}
	return f, known
}

// tail returns the end of a file, or nothing.
func tail(path string) string {
	const most = 2048
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	_, _ = f.Seek(-most, io.SeekEnd) // a shorter file is read whole
	text, _ := io.ReadAll(io.LimitReader(f, most))
	return strings.TrimSpace(string(text))
}
