package slurm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jobfan/jobfan/internal/text/units"
)

// slowPass is how long a pass may take before the file system is taken to hang.
const slowPass = 20 * time.Second

// A waitNote tells other goroutines what the dispatcher's loop waits for.
type waitNote struct {
	phrase atomic.Pointer[string]
	// passBegan is nil between passes.
	passBegan atomic.Pointer[time.Time]
}

// Waiting returns a phrase to follow "Waiting for ", or "" if the run waits
// only for tasks that are running. Any goroutine may call it.
func (d *dispatcher) Waiting() string {
	if began := d.waitNote.passBegan.Load(); began != nil && time.Since(*began) > slowPass {
		return "the file system of " + d.lead.Path + ", which does not answer"
	}
	if phrase := d.waitNote.phrase.Load(); phrase != nil {
		return *phrase
	}
	return ""
}

// A census counts the live jobs by what each is waited for.
type census struct {
	cancelled, ended, starting, queued int
	reasons                            map[string]bool // of the queued
}

func (d *dispatcher) takeCensus() census {
	c := census{reasons: map[string]bool{}}
	for j := range d.liveJobs() {
		switch {
		case !j.array.accepted:
		case j.unwanted():
			c.cancelled++
		case !j.goneAt.IsZero() || j.closed():
			c.ended++
		case j.began:
		case j.entered() || j.queued.State.Started():
			c.starting++
		case j.queued.Reason == "JobArrayTaskLimit" && j.array.running > 0: // its turn comes when a task ends
		default:
			c.queued++
			if j.queued.Reason != "" {
				c.reasons[j.queued.Reason] = true
			}
		}
	}
	return c
}

// waitsFor names the first of the obstacles, from the widest to the narrowest.
func (d *dispatcher) waitsFor() string {
	switch c := d.takeCensus(); {
	case d.said["outage"]:
		return "Slurm, which does not answer"
	case d.unreadable:
		return "the workers' records in " + d.lead.Path + ", which cannot be read"
	case d.outbox.backedUp():
		return "the results so far to be taken"
	case c.cancelled > 0:
		return units.Count(c.cancelled, "cancelled job") + " to leave the queue"
	case c.ended > 0:
		return fmt.Sprintf("the last word on %s that ended, from Slurm and in %s", units.Count(c.ended, "job"), d.lead.Path)
	case d.controls.Paused:
		return ""
	case d.stopCall != nil:
		return "Slurm to answer"
	case d.sending != nil:
		return "room in Slurm's queue, which takes no more jobs for now"
	case c.starting > 0:
		return units.Count(c.starting, "job") + " that Slurm has started to get through prolog and set-up"
	case c.queued > 0:
		reasons := cmp.Or(strings.Join(slices.Sorted(maps.Keys(c.reasons)), " and "), "None")
		return units.Count(c.queued, "job") + " in Slurm's queue, for the reason " + reasons
	case len(d.delays) > 0 && len(d.jobs) == 0:
		return "the delay before a retry of " + units.Count(len(d.delays), "task")
	}
	return ""
}
