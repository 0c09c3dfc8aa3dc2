package record

import (
	"cmp"
	"slices"

	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

// Metrics are names with the last value of each, in the order in which they first came.
type Metrics [][2]Text

// MetricsOf returns those of an attempt's file as the record holds them.
func MetricsOf(reported []timerfile.Metric) (metrics Metrics) {
	for _, m := range reported {
		metrics = append(metrics, [2]Text{Text(m.Name), Text(m.Value)})
	}
	return metrics
}

// then returns the metrics as they are once later ones have been reported too.
func (m Metrics) then(later Metrics) Metrics {
	m = slices.Clone(m)
	for _, pair := range later {
		if i := slices.IndexFunc(m, func(old [2]Text) bool { return old[0] == pair[0] }); i >= 0 {
			m[i] = pair
		} else {
			m = append(m, pair)
		}
	}
	return m
}

// Metrics returns those that stand for a task, given its Last entry: what its last attempt has reported,
// even if that still runs or was killed, over what the attempts had whose checkpoint it went on from.
func (h *History) Metrics(id int, last Entry) (Metrics, error) {
	state := h.Standing(id).State
	switch {
	case last.End == nil && last.Start == nil && last.Queue == nil:
		return nil, nil
	case last.End != nil && state == Succeeded && (!last.End.Resumed || last.End.Try.Attempt < 2):
		return last.End.Metrics, nil
	}
	h.reports.once.Do(func() { h.reports.byTask, h.reports.err = h.readReports() })
	var metrics Metrics
	continues := false
	for _, r := range h.reports.byTask[id] {
		if last.End != nil && state == Succeeded && r.attempt > last.End.Try.Attempt {
			break // the first success is final
		}
		if !r.resumed {
			metrics = nil
		}
		metrics, continues = metrics.then(r.metrics), r.resumed || r.saved
	}
	if state == Pending && !continues { // its next attempt starts from nothing
		return nil, h.reports.err
	}
	return metrics, h.reports.err
}

// An attemptReport is what one attempt has reported.
type attemptReport struct {
	attempt        int
	resumed, saved bool
	metrics        Metrics
	// seat is where it ran. Unless it is folded, its metrics still lie in a file.
	seat   seat
	folded bool
}

// A seat is a slot of a writer's.
type seat struct {
	writer string
	slot   int
}

// readReports returns the attempts, in order, of the tasks that did not succeed at their first.
func (h *History) readReports() (map[int][]*attemptReport, error) {
	byTask, latest := map[int][]*attemptReport{}, map[seat]*attemptReport{}
	reportOf := func(a *Attempt) *attemptReport {
		if standing := h.Standing(a.Task); a.At == 0 || (standing.State == Succeeded && standing.Attempts < 2) {
			return nil
		}
		reports := byTask[a.Task]
		i, found := slices.BinarySearchFunc(reports, a.Attempt, func(r *attemptReport, n int) int { return cmp.Compare(r.attempt, n) })
		if !found {
			reports = slices.Insert(reports, i, &attemptReport{attempt: a.Attempt, resumed: a.Resumed})
			byTask[a.Task] = reports
		}
		return reports[i]
	}
	add := func(e Entry) {
		if e.Start != nil {
			at, r := seat{e.Writer, e.Start.Slot}, reportOf(e.Start)
			if latest[at] = r; r != nil {
				r.seat = at
			}
		} else if e.End != nil {
			if r := reportOf(&e.End.Attempt); r != nil {
				r.saved, r.folded = r.saved || e.End.Saved, r.folded || r.seat.writer == e.Writer
				if len(e.End.Metrics) > 0 { // a verdict may lack them
					r.metrics, r.folded = e.End.Metrics, true
				}
			}
		}
	}
	journals := h.run.Follow()
	if err := journals.Poll(add); err != nil {
		return nil, err
	}
	// A file is its task's, so one that cannot be read is no fault of the run.
	ofWorkers := map[*attemptReport]Metrics{}
	for task, reports := range byTask {
		for _, r := range reports {
			if r.folded || r.seat.writer == "" {
				continue
			}
			stem := h.run.timersPath(r.seat.writer)
			own, err := timerfile.Read(timerfile.OfAttempt(stem, task, r.attempt), nil)
			if r.metrics = MetricsOf(own); err != nil && latest[r.seat] == r {
				workers, _ := timerfile.Read(timerfile.OfSlot(stem, r.seat.slot), nil)
				ofWorkers[r] = MetricsOf(workers)
			}
		}
	}
	// A warm worker may have gone on to another task meanwhile, whose start is then on record.
	err := journals.Poll(add)
	for r, metrics := range ofWorkers {
		if !r.folded && latest[r.seat] == r {
			r.metrics = metrics
		}
	}
	return byTask, err
}
