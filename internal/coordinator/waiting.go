package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/text/units"
)

// This file tells the watchdog, and through the record any onlooker, what a coordinator waits for.

const (
	// silentAfter is several heartbeats. A coordinator that has missed them is stuck or gone.
	silentAfter = 45 * time.Second
	tellEvery   = time.Second

	readerReason = "the reader of the output, which takes no more"
)

// A watchdogState is the part of a Coordinator that its watchdog needs.
type watchdogState struct {
	stopWatchdog func()
	// found is the run, as soon as it is known.
	found atomic.Pointer[record.Run]
	// opened says that the coordinator's fields are set, and that mu guards those which change.
	opened atomic.Bool
	// keepsWarm says that warm workers are loaded before the first task comes.
	keepsWarm bool
	// runDir is a Go program's Config.RunDir.
	runDir string
	// firstSeen is when the watchdog, which alone uses it, first saw each task run on this machine.
	firstSeen map[*engine.Engine]map[int]time.Time
}

// beginWatchdog has the watchdog say what c waits for, until c.stopWatchdog is called.
func (c *Coordinator) beginWatchdog(ctx context.Context) {
	c.found.Store(c.run)
	stop := startWatchdog(ctx, subject{mark: c.mark, reason: c.waitsFor, hung: c.hung})
	ctx, stopTelling := context.WithCancel(context.WithoutCancel(ctx))
	go c.tellOnlookers(ctx)
	c.stopWatchdog = func() {
		stop()
		stopTelling()
	}
}

// tellOnlookers keeps in the record what the stages wait for, besides their running
// tasks. A reason must be there twice in a row, as a busy run meets many for a moment.
func (c *Coordinator) tellOnlookers(ctx context.Context) {
	var earlier map[string]bool
	for clock.Sleep(ctx, tellEvery) == nil {
		if !c.opened.Load() || c.lead == nil {
			continue
		}
		waits, seen := record.Waits{}, map[string]bool{}
		stages, _ := c.stagesNow()
		for _, s := range stages {
			reasons := c.obstacles(s)
			if s.phase == active && c.spec.Printing != nil && c.spec.Printing() {
				reasons = []string{readerReason}
			}
			for _, reason := range reasons {
				kind := s.Name + "\x00" + kindOf(reason)
				if seen[kind] = true; earlier[kind] {
					waits[s.Name] = append(waits[s.Name], reason)
				}
			}
		}
		earlier = seen
		c.lead.SetWaits(waits)
	}
}

func (c *Coordinator) hung() string {
	if run := c.found.Load(); run != nil {
		return hungReason(run.Path)
	}
	root, _ := record.DefaultRoot()
	return hungReason(cmp.Or(c.runDir, string(c.spec.Target.Root), string(root)))
}

func hungReason(dir string) string { return "the file system of " + dir + ", which does not answer" }

func unseenReason(dir string) string {
	return "the file system of " + dir + " to show what a job has written"
}

// stagesNow returns copies of the stages, and whether the run is paused.
func (c *Coordinator) stagesNow() (stages []stage, paused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.stages {
		stages = append(stages, *s)
	}
	return stages, c.steering.Paused
}

// Held returns a phrase to follow "Waiting for " while this machine is too busy or too full for a stage's next task, or else "".
func (c *Coordinator) Held() string {
	stages, _ := c.stagesNow()
	for _, s := range stages {
		if s.phase == active && s.watched != nil {
			if reason := s.watched.Held(); reason != "" {
				return reason
			}
		}
	}
	return ""
}

func (c *Coordinator) mark() string {
	if !c.opened.Load() {
		return ""
	}
	var mark strings.Builder
	stages, _ := c.stagesNow()
	seen := map[*engine.Engine]map[int]time.Time{}
	for _, s := range stages {
		fmt.Fprint(&mark, s.phase, ";")
		switch e := s.watched; {
		case s.phase == active && e != nil:
			mark.WriteString(e.Mark())
			seen[e] = map[int]time.Time{}
			for _, id := range e.RunningHere() {
				seen[e][id] = cmp.Or(c.firstSeen[e][id], time.Now())
			}
		case s.phase == waiting && s.lead != nil: // its tasks are being stored, for a coordinator in the background
			fmt.Fprint(&mark, s.lead.Added())
		}
	}
	c.firstSeen = seen
	return mark.String()
}

func (c *Coordinator) waitsFor() string {
	if !c.opened.Load() {
		return c.waitsToOpen()
	}
	if run := c.found.Load(); run != nil {
		// The heartbeat is written between syncs of the record, so it stops if any of that hangs.
		if self, err := run.Coordinator(); err == nil && self.Alive && self.Number == c.lead.Number && time.Since(self.Seen.Time()) > silentAfter {
			return hungReason(run.Path)
		}
		if run.AwaitsData() {
			return unseenReason(run.Path)
		}
	}
	if c.spec.Printing != nil && c.spec.Printing() {
		return readerReason
	}
	var reasons []string
	stages, paused := c.stagesNow()
	if paused {
		reasons = append(reasons, "the end of the pause")
	}
	for _, s := range stages {
		for _, reason := range c.stageWaitsFor(s) {
			if s.Name != "" {
				reason += " in the stage " + s.Name
			}
			reasons = append(reasons, reason)
		}
	}
	const most = 6 // a pipeline may have hundreds of stages
	if len(reasons) > most {
		reasons = append(reasons[:most], "more")
	}
	if len(reasons) == 0 && !slices.ContainsFunc(stages, func(s stage) bool { return s.phase == active }) && c.spec.OnCluster() {
		return "Slurm, to take or to end the run's jobs"
	}
	return strings.Join(reasons, ", and for ")
}

// waitsToOpen is waitsFor before the run has begun.
func (c *Coordinator) waitsToOpen() string {
	if run := c.found.Load(); run != nil {
		if last, err := run.Coordinator(); err == nil && last.MayLive() && !last.IsSelf() {
			return fmt.Sprintf("a heartbeat of the run's last coordinator, %s, or for %s without one", last, record.VisibilityLag)
		} else if status, err := run.Status(); err == nil && (status.HasJobs() || status.LeadJobs().Name != "") {
			return "Slurm, about the jobs that the run has from before"
		}
	}
	if c.spec.InJob {
		return "Slurm, about the coordinator's job"
	}
	return c.hung()
}

func (c *Coordinator) stageWaitsFor(s stage) []string {
	if e := s.watched; s.phase == active && e != nil && (s.lane == nil || s.lane.host().Name == s.Name) {
		running := c.firstSeen[e]
		if s.strategy.Cluster != nil {
			running = s.lead.RunningInJobs()
			maps.DeleteFunc(running, func(id int, _ time.Time) bool { return !e.IsOpen(id) })
		}
		if len(running) > 0 {
			return append([]string{runningReason(running)}, c.obstacles(s)...)
		}
	}
	return c.obstacles(s)
}

// obstacles returns what a stage waits for, besides its running tasks and the end of a pause.
func (c *Coordinator) obstacles(s stage) []string {
	switch e := s.watched; {
	case s.phase == waiting && s.lead != nil && !c.isPipeline():
		if _, complete := s.lead.Counts(); !complete {
			return []string{"the end of the input, which is read whole before the run goes to the background"}
		}
		return nil
	case s.phase != active, s.lane != nil && s.lane.host().Name != s.Name:
		return nil
	case e != nil:
		return e.Waiting()
	case s.lead == nil && c.isPipeline():
		return []string{"the list of inputs"}
	case s.strategy.Cluster != nil:
		return []string{"Slurm to answer, and the copy of this program for its jobs"}
	case c.keepsWarm && len(s.Config.Setup) > 0:
		return []string{"the set-up lines to end, and then the warm workers to load"}
	case c.keepsWarm:
		return []string{"the warm workers to load"}
	case len(s.Config.Setup) > 0:
		return []string{"the set-up lines to end"}
	}
	return []string{"the first task to start"}
}

// runningReason names the tasks that have run longest, given when each began.
func runningReason(began map[int]time.Time) string {
	const most = 3
	ids := slices.SortedFunc(maps.Keys(began), func(a, b int) int {
		return cmp.Or(began[a].Truncate(time.Second).Compare(began[b].Truncate(time.Second)), a-b)
	})
	var named []string
	for _, id := range ids[:min(len(ids), most)] {
		named = append(named, fmt.Sprintf("task %d for %s", id, inMinutes(max(0, time.Since(began[id])))))
	}
	if len(ids) > most {
		named = append(named, fmt.Sprintf("+%d", len(ids)-most))
	}
	return fmt.Sprintf("%s (%s)", units.Count(len(ids), "running task"), strings.Join(named, ", "))
}
