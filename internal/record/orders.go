package record

import (
	"slices"
)

// Orders tell workers, which outlive any one task, what has changed since their batch was written.
type Orders struct {
	// Coordinator gave the orders. They bind no batch of a later one.
	Coordinator int `json:"coordinator"`
	// Drain lets running tasks finish, and starts no more.
	Drain bool `json:"drain,omitempty"`
	// Retired names, by their batch 0, the series that are drained in any case.
	Retired []BatchID `json:"retired,omitempty"`
	// Paused starts no attempt for now. A worker leaves once it has none running.
	Paused bool `json:"paused,omitempty"`
	// Pauses counts them, for a worker that must not miss a short one.
	Pauses int `json:"pauses,omitempty"`
	// Crowded says that tasks wait for a job of another kind, for which idle workers must make room.
	Crowded bool `json:"crowded,omitempty"`
	// Dismissed says that no more batches are expected, so that idle workers need not wait for one.
	Dismissed bool `json:"dismissed,omitempty"`
	// Stop ends all tasks.
	Stop bool `json:"stop,omitempty"`
	// Skip lists, by batch, the tasks to stop or not to start. One that is retried lies in a later batch.
	Skip map[string]TaskSet `json:"skip,omitempty"`
	// Settings holds the Timeout and Retries of attempts that start from now on.
	Settings Settings `json:"settings,omitzero"`
	// Rethrottled tells a later coordinator that the limit on jobs was changed, so
	// that an array's throttle in Slurm may not be the one in the record.
	Rethrottled bool `json:"rethrottled,omitempty"`
	// Cancel stands for Stop and Skip to workers that are not Steerable.
	Cancel TaskSet `json:"cancel,omitempty"`
}

// Skips reports whether a task of a batch is to be stopped, or not to be started.
func (o *Orders) Skips(batch BatchID, task int) bool {
	return o.Stop || (len(o.Skip) > 0 && o.Skip[batch.String()].Has(task))
}

// WriteOrders replaces the orders.
func (l *Lead) WriteOrders(o Orders) error {
	o.Coordinator = l.Number
	return l.replace(l.path(ordersFile), appendLine(nil, &o))
}

// Orders returns the orders for a batch. Those that cannot be read are none, with no Coordinator.
func (r *Run) Orders(id BatchID) (o Orders) {
	if readJSON(r.path(ordersFile), &o) != nil || o.Coordinator < id.Coordinator {
		return Orders{}
	}
	o.Drain = o.Drain || slices.Contains(o.Retired, id.Origin())
	return o
}
