package coordinator

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/units"
)

// An Onlooker is a process that waits on a run which another leads.
type Onlooker struct {
	Run *record.Run
	// Errand is what the coordinator is asked to do, as in "to end the tasks". With
	// one, nothing else that happens in the run counts as a move.
	Errand string
	// Output says that it is a move when a task prints, and not only when it ends.
	Output bool
	// Printing, unless it is nil, is as in Spec.
	Printing func() bool
}

// Watch has the watchdog say what the onlooker waits for, until stop is called.
func (o Onlooker) Watch(ctx context.Context) (stop func()) {
	return startWatchdog(ctx, subject{mark: o.mark, reason: o.waitsFor, hung: func() string { return hungReason(o.Run.Path) }})
}

func (o Onlooker) mark() string {
	if o.Errand != "" {
		return ""
	}
	parts, _ := o.Run.Parts() // the onlooker's own reading meets any error
	var mark strings.Builder
	for _, p := range parts {
		if p.Run == nil {
			continue
		}
		if status, err := p.Run.Status(); err == nil && o.Output {
			mark.WriteString(strconv.FormatInt(status.Moves(), 10) + " ")
		} else if err == nil {
			fmt.Fprint(&mark, status.Counts().Ended(), " ")
		}
	}
	return mark.String()
}

func (o Onlooker) waitsFor() string {
	if o.Run.AwaitsData() {
		return unseenReason(o.Run.Path)
	}
	if o.Printing != nil && o.Printing() {
		return readerReason
	}
	status, err := o.Run.Status()
	if err != nil {
		return "the run's record, which cannot be read: " + err.Error()
	}
	c := status.Coordinator
	switch silence := time.Since(c.Seen.Time()); {
	case status.Ended() && !c.Alive && status.LeadJobs().Name != "":
		return "the coordinator's job to leave Slurm's queue"
	case status.Ended() && !c.Alive:
		return ""
	case c.IsSelf() && o.Errand != "": // it has taken the lead, and speaks as the coordinator does
		return "Slurm " + o.Errand
	case !c.MayLive() && status.LeadJobs().Name != "":
		return "Slurm to start the job of the run's next coordinator"
	case !c.MayLive():
		return "the run's jobs, which have no coordinator" + standingOf(status)
	case silence > silentAfter:
		return fmt.Sprintf("the run's coordinator, %s, which has shown no heartbeat for %s: it may be stopped, or its file system may hang", c, inMinutes(silence))
	case o.Errand != "":
		return fmt.Sprintf("the run's coordinator, %s, %s%s", c, o.Errand, standingOf(status))
	}
	return fmt.Sprintf("the run's coordinator, %s%s", c, standingOf(status))
}

// standingOf returns what the record says of why a run is not over, to follow a phrase.
func standingOf(status *record.Status) string {
	var facts []string
	if status.Paused() {
		facts = append(facts, "the run is paused")
	}
	var running record.TaskSet
	for t := range status.Tasks() {
		if t.State == record.Running {
			running.Add(t.Task)
		}
	}
	counts := status.Counts()
	if len(running) > 0 {
		facts = append(facts, running.Phrase()+" running")
	}
	for _, s := range status.Stages {
		if s.State == record.Running {
			facts = append(facts, units.Count(s.Counts.Running, "task")+" running in the stage "+s.Name)
		}
	}
	if counts.Pending > 0 {
		facts = append(facts, units.Count(counts.Pending, "task")+" pending")
	}
	if reasons := status.Waiting(); len(reasons) > 0 {
		facts = append(facts, "jobs in Slurm's queue for the reason "+strings.Join(reasons, " and "))
	}
	if !status.Complete() {
		facts = append(facts, "the input has not ended")
	}
	if len(facts) == 0 {
		return ""
	}
	return ": " + strings.Join(facts, ", ")
}
