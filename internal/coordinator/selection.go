package coordinator

import (
	"fmt"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A selection is what a request about tasks means for one run or stage.
type selection struct {
	verb record.Verb
	// tasks are those that change, of which so many are failures.
	tasks    record.TaskSet
	failures int
	// Of the tasks that were named, these have succeeded, and those are as the request wants them already.
	succeeded, unchanged record.TaskSet
	// appliedBefore says that the request has been applied here already.
	appliedBefore bool
}

// selectTasks goes through the tasks that a request names, or through all for a
// retry that names none. stateOf may know better than the status where a task stands.
func selectTasks(request record.Request, listed record.TaskSet, stateOf func(id int) record.Standing) (selection, error) {
	sel, named := selection{verb: request.Verb}, request.Tasks
	if missing := named.Minus(listed); len(missing) > 0 {
		return sel, usage.Errorf("there is no task %d, among %s: jobfan status --tasks lists them", missing[0][0], units.Count(listed.Count(), "task"))
	}
	if len(named) == 0 && request.Verb == record.Retry {
		named = listed
	}
	for id := range named.All() {
		switch t := stateOf(id); {
		case changes(request, t):
			if sel.tasks.Add(id); t.State == record.Failed {
				sel.failures++
			}
		case len(request.Tasks) == 0:
		case t.State == record.Succeeded:
			sel.succeeded.Add(id)
		default:
			sel.unchanged.Add(id)
		}
	}
	if request.Verb == record.Retry && len(sel.tasks) == 0 && len(sel.succeeded) > 0 {
		return sel, usage.Errorf("%s succeeded, and a success is final: run the command again with --force to redo all", sel.succeeded.Phrase())
	}
	return sel, nil
}

// changes reports whether a request changes a task.
func changes(request record.Request, t record.Standing) bool {
	switch request.Verb {
	case record.Cancel:
		return (t.State == record.Pending || t.State == record.Running) && !t.Dropped
	case record.Drop:
		return t.State != record.Succeeded && !t.Dropped
	default:
		return t.State == record.Failed || (t.State == record.Cancelled && len(request.Tasks) > 0)
	}
}

// save records the change in the run that holds the tasks. The unasked ones are kept from running.
func (sel selection) save(lead *record.Lead, request string, unasked record.TaskSet) error {
	marks := lead.Marks()
	marks.Cancelled, marks.Unasked = marks.Cancelled.Minus(sel.tasks), marks.Unasked.Union(unasked).Minus(sel.tasks)
	var again record.TaskSet
	switch sel.verb {
	case record.Cancel:
		marks.Cancelled = marks.Cancelled.Union(sel.tasks)
	case record.Drop:
		marks.Dropped = marks.Dropped.Union(sel.tasks)
	default:
		marks.Dropped, again = marks.Dropped.Minus(sel.tasks), sel.tasks
	}
	return lead.SaveMarks(request, marks, again)
}

// forgetCancels lets the tasks that requests have cancelled, but not dropped, run again.
func forgetCancels(lead *record.Lead) error {
	marks := lead.Marks()
	if len(marks.Cancelled)+len(marks.Unasked) == 0 {
		return nil
	}
	marks.Cancelled, marks.Unasked = nil, nil
	return lead.SaveMarks("", marks, nil)
}

// add puts a selection into the reply. The stage is "" outside a pipeline.
func (r *Reply) add(stage string, sel selection) {
	var parts []string
	say := func(tasks record.TaskSet, formats map[record.Verb]string) {
		if len(tasks) > 0 {
			parts = append(parts, fmt.Sprintf(formats[sel.verb], tasks.Phrase()))
		}
	}
	say(sel.tasks, map[record.Verb]string{record.Cancel: "cancelled %s", record.Drop: "dropped %s", record.Retry: "retrying %s"})
	say(sel.unchanged, map[record.Verb]string{
		record.Cancel: "%s had ended already", record.Drop: "%s had been dropped already", record.Retry: "%s had not ended",
	})
	if len(sel.succeeded) > 0 {
		parts = append(parts, sel.succeeded.Phrase()+" had succeeded")
	}
	if sel.appliedBefore {
		parts = append(parts, appliedBefore)
	}
	if len(parts) > 0 {
		r.say(stage, strings.Join(parts, "; "))
	}
	if len(sel.tasks) > 0 {
		if r.Tasks == nil {
			r.Tasks = map[string]record.TaskSet{}
		}
		r.Tasks[stage] = sel.tasks
	}
}

func (r *Reply) say(stage, line string) {
	if stage != "" {
		line = "stage " + stage + ": " + line
	}
	r.Text = strings.TrimPrefix(r.Text+"\n"+line, "\n")
}

const nothingToRetry = "no task has failed, so there is nothing to retry"
