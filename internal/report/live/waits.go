package live

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// NoCoordinator is what an abandoned run waits for.
const NoCoordinator = "a coordinator, as the run has none"

// waits joins what the coordinator has said to what the rest of the record shows.
func (w *Watcher) waits(v *View) (waits []Wait) {
	status := w.top.Status
	if status.Ended() {
		return nil
	}
	if reason := leaderReason(status); reason != "" {
		return []Wait{{Tasks: v.Counts.Pending, For: []string{reason}}}
	}
	told := w.run.Waits(status.Coordinator)
	for _, s := range v.Stages {
		if s.State != record.Pending && s.State != record.Running {
			continue
		}
		var reasons []string
		if v.Paused && s.Counts.Pending > 0 {
			reasons = append(reasons, "the end of the pause")
		}
		// In a graph, a stage starts before those that it needs have ended.
		needs := unfinished(v.Stages, s.Needs)
		if len(needs) > 0 && (s.Counts.Pending > 0 || s.State == record.Pending) {
			reasons = append(reasons, "results of "+strings.Join(needs, " and "))
		}
		own := w.stages[s.Name]
		if len(needs) > 0 && s.Counts.Pending > 0 && s.State == record.Running && own != nil && len(own.Working()) > 0 {
			reasons[len(reasons)-1] += ", or a free slot" // the record does not say which tasks are ready
		}
		if len(needs) == 0 || s.Counts.Pending > 0 {
			// The first of the stages that share a run speaks for all.
			speaker := v.Stages[slices.IndexFunc(v.Stages, func(o Stage) bool { return o.Name == s.Name || (s.Shared && o.Dir == s.Dir && len(told[o.Name]) > 0) })]
			if !s.Shared || s.Counts.Pending > 0 {
				reasons = append(reasons, told[speaker.Name]...)
			}
			if own != nil && s.Counts.Pending > 0 {
				reasons = append(reasons, own.queueReason(reasons)...)
			}
		}
		if len(reasons) == 0 && s.Counts.Pending > 0 {
			reasons = []string{w.plainReason(s)}
		}
		if len(reasons) > 0 {
			waits = append(waits, Wait{s.Name, s.Counts.Pending, reasons})
		}
	}
	return waits
}

// leaderReason is "" while the run has a coordinator that shows signs of life.
func leaderReason(status *record.Status) string {
	switch c := status.Coordinator; {
	case status.NextJob != "":
		return "Slurm to start the job of the run's next coordinator"
	case !c.MayLive():
		return NoCoordinator
	case c.Seen != 0 && !c.SeenLately():
		return fmt.Sprintf("the run's coordinator, %s, which has shown no heartbeat for %s", c, time.Since(c.Seen.Time()).Round(time.Second))
	}
	return ""
}

// unfinished returns those of the named stages that may yet give results.
func unfinished(stages []Stage, names []string) (open []string) {
	for _, s := range stages {
		if (s.State == record.Pending || s.State == record.Running) && slices.Contains(names, s.Name) {
			open = append(open, s.Name)
		}
	}
	return open
}

// queueReason gives Slurm's reasons, if they are not among those said: a coordinator names only its widest obstacle.
func (t *tracker) queueReason(said []string) []string {
	all := strings.Join(said, " ")
	missing := slices.DeleteFunc(t.Waiting(), func(reason string) bool { return strings.Contains(all, reason) })
	if len(missing) == 0 {
		return nil
	}
	return []string{"jobs in Slurm's queue, for the reason " + strings.Join(missing, " and ")}
}

// plainReason is why tasks wait when nothing is in their way.
func (w *Watcher) plainReason(s Stage) string {
	switch own := w.stages[s.Name]; {
	case own != nil && len(own.Working()) > 0:
		return "a free slot"
	case own != nil && own.HasJobs():
		return "Slurm to start the jobs"
	}
	return "the next task to start"
}
