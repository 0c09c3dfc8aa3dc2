package slurm

import (
	"context"
	"time"
)

// A controller that crashes forgets the jobs that it got since it last saved its
// state, and kills those that run. They vanish as one does that someone cancels
// while it waits. Only the time of the controller's start tells the two apart.

// A boot is what is known of when a cluster's controller started.
type boot struct {
	at, asked time.Time
	asking    bool
	retry     backOff
}

// forgotten reports whether the controller has started anew since it last showed
// a job that is gone. known is false while that is being asked.
func (d *dispatcher) forgotten(j *job) (forgotten, known bool) {
	cluster := j.array.Cluster
	if d.boots[cluster] == nil {
		d.boots[cluster] = new(boot)
	}
	b := d.boots[cluster]
	if !b.asked.Before(j.goneAt) {
		latest := b.at.Add(time.Second)
		return latest.After(j.listedAt) && latest.After(j.array.At.Time()), true
	}
	if b.asking || !b.retry.due() {
		return false, false
	}
	b.asking = true
	asked := time.Now()
	d.call(func(ctx context.Context) func() {
		at, err := d.slurm.booted(ctx, cluster)
		return func() {
			b.asking = false
			if unanswered(err) {
				b.retry.postpone(time.Second, d.cfg.MaxPoll)
				return
			}
			*b = boot{at: at, asked: asked}
		}
	})
	return false, false
}

// doubtChanges has holds, releases and throttles sent again, as a controller that was away may have lost them.
func (d *dispatcher) doubtChanges() {
	for _, a := range d.arrays {
		a.held, a.Held = false, a.Held || a.wasHeld
		a.throttleInDoubt = a.throttleInDoubt || (d.orders.Rethrottled && !a.class.shape.Packed)
	}
}
