package slurm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/sys/clock"
)

// This file keeps the arrays that Slurm has in line with the run: held while it
// is paused, and throttled so that together they run no more than Config.Jobs.

// alignArrays makes the next call that is due, if the submitter is free.
func (d *dispatcher) alignArrays() {
	if d.ending() {
		d.overLimit = false
		return
	}
	if d.stopCall != nil {
		return
	}
	if d.overLimit && d.cfg.Pack > 0 {
		d.retireSurplus()
	} else if d.overLimit {
		d.lowerThrottles()
	}
	d.overLimit = false
	d.raiseThrottles()
	i := slices.IndexFunc(d.arrays, func(a *array) bool { return d.misaligned(a) && a.ownsID() })
	switch {
	case i < 0 || !d.alignRetry.due():
	case d.arrays[i].needsThrottle(): // before a release, which would let jobs start under the old one
		d.sendThrottle(d.arrays[i])
	default:
		d.sendHold(d.arrays[i].Cluster)
	}
}

// misaligned reports whether Slurm must be told of a change to the array.
func (d *dispatcher) misaligned(a *array) bool {
	return (a.needsThrottle() || d.needsHold(a)) && a.ID != "" && a.Allocation == "" && a.hasWaiting()
}

func (a *array) needsThrottle() bool { return a.Throttle != a.throttled || a.throttleInDoubt }

// needsHold reports whether the array must be held, or released. In doubt it must.
func (d *dispatcher) needsHold(a *array) bool {
	if d.controls.Paused {
		return !a.held
	}
	return a.Held
}

// ownsID reports whether the array's id is surely still its own. That of an
// earlier coordinator may have passed to another job.
func (a *array) ownsID() bool { return !a.class.adopted || a.listed }

func (a *array) hasWaiting() bool { return slices.ContainsFunc(a.jobs, (*job).waiting) }

// waiting reports whether the job is wanted, and has not been seen to start.
func (j *job) waiting() bool {
	return !j.settled && !j.entered() && !j.hidden && !j.unwanted() && j.goneAt.IsZero()
}

// retireSurplus gives up the adopted packed jobs if there are more than the run now allows.
func (d *dispatcher) retireSurplus() {
	jobs := 0
	for j := range d.liveJobs() {
		if j.packed() {
			jobs++
		}
	}
	if jobs <= d.cfg.Pack && d.freeSlots() >= 0 {
		return
	}
	for _, cl := range d.classes {
		cl.stale = cl.stale || cl.adopted
	}
	d.requestSweep()
}

// lowerThrottles leaves the room that running jobs do not take to the oldest
// array, and takes the waiting jobs of the others back. Slurm knows no throttle of 0.
func (d *dispatcher) lowerThrottles() {
	if d.freeSlots() >= 0 {
		return
	}
	if d.sending != nil {
		d.takeBack(d.sending)
	}
	var kept *array
	room := d.cfg.Jobs
	for _, a := range d.arrays {
		if kept == nil && a.ID != "" && !a.class.shape.Packed && a.hasWaiting() {
			kept = a
		} else {
			room -= d.withdrawWaiting(a)
		}
	}
	if kept != nil && room > 0 {
		kept.Throttle = min(room, cmp.Or(kept.Throttle, room))
	} else if kept != nil {
		d.withdrawWaiting(kept)
	}
}

// withdrawWaiting takes back the array's jobs that have not started, and counts the others.
func (d *dispatcher) withdrawWaiting(a *array) (running int) {
	for _, j := range a.jobs {
		if j.waiting() {
			d.withdraw(j)
		}
		if !j.settled && !j.unwanted() {
			running++
		}
	}
	clock.Wake(d.poke) // for the scancel
	return running
}

// raiseThrottles gives the slots that one array no longer needs to the oldest that can use them.
func (d *dispatcher) raiseThrottles() {
	for _, a := range d.arrays {
		if a.Throttle == 0 || a.live <= a.Throttle || a.ID == "" {
			continue
		}
		if free := d.freeSlots(); free > 0 && a.hasWaiting() {
			a.Throttle += min(free, a.live-a.Throttle)
			d.recordArray(a) // before Slurm knows, so that no successor counts on a lower one
		}
	}
}

func (d *dispatcher) sendThrottle(a *array) {
	s := a.Submission
	lowered := s.Throttle > 0 && (a.throttled == 0 || s.Throttle < a.throttled)
	// A site may forbid the change. Unless a request asked for it, a throttle that stays low only makes the run slower.
	needed := lowered || (s.Throttle != a.throttled && len(d.unconfirmed) > 0)
	a.throttleInDoubt = true
	d.align(func(ctx context.Context) error { return d.slurm.throttle(ctx, s.Cluster, s.ID, s.Throttle) }, func(refusal error) {
		switch a.throttled, a.throttleInDoubt = s.Throttle, false; {
		case a.Settled:
		case refusal != nil && needed:
			d.withdrawWaiting(a)
		case lowered:
			d.recordArray(a)
		}
	})
}

// sendHold holds or releases all arrays on one cluster that need it.
func (d *dispatcher) sendHold(cluster string) {
	hold := d.controls.Paused
	var arrays []*array
	var ids []string
	for _, a := range d.arrays {
		if a.Cluster == cluster && d.misaligned(a) && a.ownsID() && !a.needsThrottle() {
			arrays, ids = append(arrays, a), append(ids, a.ID)
			if a.held = false; hold && !a.Held {
				a.Held, a.wasHeld = true, true
				d.recordArray(a) // before Slurm knows, so that a successor releases it
			}
		}
	}
	d.align(func(ctx context.Context) error { return d.slurm.hold(ctx, cluster, ids, hold) }, func(refusal error) {
		if refusal != nil && hold {
			d.trouble = fmt.Errorf("the waiting jobs could not be held, so they will start and leave at once: %w", refusal)
			d.sayOnce(zerolog.WarnLevel, "hold", "The run is paused, but %v", d.trouble)
		}
		for _, a := range arrays {
			switch a.held = hold; {
			case hold || a.Settled:
			case refusal != nil:
				d.withdrawWaiting(a)
			default:
				a.Held = false
				d.recordArray(a)
			}
		}
	})
}

// align makes a call that changes arrays, and then calls done with nil or
// Slurm's refusal. With no clear answer it does not, so the call is made again.
func (d *dispatcher) align(change func(context.Context) error, done func(refusal error)) {
	d.aligning = true
	d.callAlone(func(ctx context.Context) func() {
		err := change(ctx)
		return func() {
			d.aligning = false
			if unanswered(err) {
				d.noteOutage(err)
				d.alignRetry.postpone(time.Second, d.cfg.MaxPoll)
				return
			}
			d.alignRetry = backOff{}
			done(err)
		}
	})
}
