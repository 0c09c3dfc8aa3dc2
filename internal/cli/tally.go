package cli

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner/retry"
)

const (
	// maxExamples is how many tasks, and jobs, are named for one outcome.
	maxExamples = 5
	// maxReasons bounds the reasons for cancelling, which may differ for each job.
	maxReasons = 16
)

// A tally counts results by outcome, in memory that does not follow their number.
type tally struct {
	succeeded, failed, cancelled int
	reasons                      int
	// dropped tasks are none of those.
	dropped group
	// skipped and grown are among the succeeded. needed is the most that retries raised resources to.
	skipped int
	grown   group
	needed  resource.Set
	groups  map[outcome]*group
	// unreported counts the tasks that had no result, and ofFiles says that the skipped ones have been named as up to date.
	unreported int
	ofFiles    bool
}

// An outcome is a way not to succeed.
type outcome struct {
	record.Outcome        // zero for a cancelled task
	reason         string // why it was cancelled, if that is known
	atLimit        bool   // the site gives it no better job
}

func outcomeOf(err error) outcome {
	failure, ok := errors.AsType[*executor.TaskError](err)
	if !ok || errors.Is(err, executor.ErrCancelled) { // whose reason may be another task's failure
		reason := strings.TrimPrefix(err.Error(), executor.ErrCancelled.Error())
		return outcome{reason: strings.TrimLeft(reason, ": ")}
	}
	return failedAs(record.OutcomeOf(failure.Cause, failure.ExitCode, failure.Signal), failure.Detail)
}

// failedAs adds to a failure what jobfan has noted in its detail. After an exit or a signal, that is all the task's own stderr.
func failedAs(how record.Outcome, detail string) outcome {
	_, limit := retry.CutLimit(detail)
	return outcome{Outcome: how, atLimit: limit != "" && how.Cause != executor.CauseExit && how.Cause != executor.CauseSignal}
}

// A group is the tasks that share an outcome.
type group struct {
	outcome
	count int
	// examples are those with the lowest numbers, in order.
	examples []executor.Result
	// silent is one of the tasks that printed nothing, or nil.
	silent *executor.Task
}

func (t *tally) total() int {
	return t.succeeded + t.failed + t.cancelled + t.dropped.count + t.unreported
}

func (t *tally) add(r executor.Result) {
	if r.Err == nil {
		if t.succeeded++; r.Skipped {
			t.skipped++
		} else if len(r.Grown) > 0 {
			t.grown.add(r)
			t.needed = resource.Raise(t.needed, r.Grown)
		}
		return
	}
	if errors.Is(r.Err, executor.ErrDropped) {
		t.dropped.add(r)
		return
	}
	key := outcomeOf(r.Err)
	if key.Cause != "" {
		t.failed++
	} else if t.cancelled++; t.groups[key] == nil {
		if t.reasons++; t.reasons > maxReasons {
			key = outcome{}
		}
	}
	g := t.groups[key]
	if g == nil {
		if t.groups == nil {
			t.groups = map[outcome]*group{}
		}
		g = &group{outcome: key}
		t.groups[key] = g
	}
	g.add(r)
}

// recount counts anew from the record, where requests have overturned results.
func (t *tally) recount(run *record.Run) error {
	history, err := run.History()
	if err != nil {
		return err
	}
	fresh, reader := tally{skipped: t.skipped, grown: t.grown, needed: t.needed, ofFiles: t.ofFiles}, history.Reader()
	blocked := run.Blocked(history.Status)
	for standing := range history.Tasks() {
		if standing.State == record.Succeeded {
			fresh.succeeded++
			continue
		} else if blocked.Has(standing.Task) {
			fresh.unreported++
			continue
		}
		r, err := history.Result(reader, standing.Task)
		if err != nil {
			return err
		}
		if r.Err == nil { // its job may outlive the run
			r.Err = executor.ErrCancelled
		}
		fresh.add(r)
	}
	*t = fresh
	return nil
}

func (g *group) add(r executor.Result) {
	if g.count++; g.silent == nil && ranSilently(r) {
		g.silent = new(r.Task)
	}
	at, _ := slices.BinarySearchFunc(g.examples, r.Number, func(e executor.Result, n int) int { return e.Number - n })
	if at < maxExamples {
		g.examples = slices.Insert(g.examples[:min(len(g.examples), maxExamples-1)], at, r)
	}
}

// sorted returns the groups of failed and of cancelled tasks, the largest first.
func (t *tally) sorted() (failed, cancelled []*group) {
	for _, g := range slices.SortedFunc(maps.Values(t.groups), func(a, b *group) int {
		return cmp.Or(b.count-a.count, a.examples[0].Number-b.examples[0].Number)
	}) {
		if g.Cause == "" {
			cancelled = append(cancelled, g)
		} else {
			failed = append(failed, g)
		}
	}
	return failed, cancelled
}
