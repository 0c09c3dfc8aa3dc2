package record

import (
	"slices"
)

// Orders tell the workers of packed jobs, which outlive any one task, what to leave undone.
type Orders struct {
	// Coordinator gave the orders. They bind no batch of a later one.
	Coordinator int `json:"coordinator"`
	// Drain lets running tasks finish, and starts no more.
	Drain bool `json:"drain,omitempty"`
	// Retired names, by their batch 0, the series that are drained in any case.
	Retired []BatchID `json:"retired,omitempty"`
	// Cancel lists the tasks to stop, or not to start.
	Cancel Ranges `json:"cancel,omitempty"`
}

// WriteOrders replaces the orders.
func (l *Lead) WriteOrders(o Orders) error {
	o.Coordinator = l.Number
	return writeError(l.Path, replaceJSON(l.path(ordersFile), &o))
}

// Orders returns the orders for a batch. Those that cannot be read are none.
func (r *Run) Orders(id BatchID) (o Orders) {
	if readJSON(r.path(ordersFile), &o) != nil || o.Coordinator < id.Coordinator {
		return Orders{}
	}
	o.Drain = o.Drain || slices.Contains(o.Retired, id.Origin())
	return o
}
