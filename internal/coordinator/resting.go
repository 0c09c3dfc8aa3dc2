package coordinator

import (
	"cmp"
	"context"
	"errors"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file applies requests about tasks to runs, and runs of stages, that nobody leads.

// selectResting is selectTasks for a run, or a stage's run, that nobody leads.
func selectResting(run *record.Run, request record.Request) (selection, error) {
	status, err := run.Status()
	if err != nil {
		return selection{}, err
	}
	if status.Applied(request.ID) {
		return selection{appliedBefore: true}, nil
	}
	sel, err := selectTasks(request, status.Listed(), func(id int) record.Standing {
		t := status.Standing(id)
		if t.State == record.Pending || t.State == record.Running {
			t.State = record.Cancelled // nothing is left to run it
		}
		return t
	})
	// A Go program gives its list again, and keeps to what was dropped.
	if err == nil && len(sel.tasks) > 0 && !status.Complete() && !run.LedByProgram() {
		return sel, Incomplete(run)
	}
	return sel, err
}

// saveResting records a selection in a run whose tasks have all ended, so that
// a coordinator which lets failures stand runs only those that are retried.
func saveResting(lead *record.Lead, request string, sel selection) error {
	var unasked record.TaskSet
	// In a graph, the tasks that have waited for these must follow them.
	if (sel.verb == record.Retry || lead.Past.Ended()) && !lead.DeclaresFiles(lead.Past.Status) {
		for id := range lead.Past.Listed().All() {
			if !lead.Past.Settled(id) {
				unasked.Add(id)
			}
		}
	}
	if err := sel.save(lead, request, unasked); err != nil {
		return err
	}
	return lead.Refresh()
}

func saveInStage(ctx context.Context, run *record.Run, request string, sel selection) error {
	lead, err := leadOfStage(ctx, run)
	if err != nil {
		return err
	}
	return errors.Join(saveResting(lead, request, sel), lead.Restore())
}

// selectInRun returns what a request means for each part of a run at rest.
func selectInRun(run *record.Run, request record.Request) (changed map[*record.Run]selection, reply Reply, err error) {
	parts, err := run.Parts()
	if err != nil {
		return nil, reply, err
	}
	var names []string
	for _, p := range parts {
		names = append(names, p.Stage.Name)
	}
	if err := checkStage(request, names); err != nil {
		return nil, reply, err
	}
	changed = map[*record.Run]selection{}
	for _, p := range parts {
		switch {
		case request.Stage != "" && request.Stage != p.Stage.Name:
		case p.Run == nil && len(request.Tasks) > 0:
			return nil, reply, usage.Errorf("the stage %s has not started, so it has no tasks yet", p.Stage.Name)
		case p.Run != nil:
			sel, err := selectResting(p.Run, request)
			if err != nil {
				return nil, reply, err
			}
			if reply.add(p.Stage.Name, sel); len(sel.tasks) > 0 {
				changed[p.Run] = sel
			}
		}
	}
	reply.Text = cmp.Or(reply.Text, nothingToRetry)
	return changed, reply, nil
}

// changeResting applies a request about tasks to a run at rest, whose lead has just been taken.
func changeResting(ctx context.Context, lead *record.Lead, request record.Request) (Reply, error) {
	changed, reply, err := selectInRun(lead.Run, request)
	for run, sel := range changed {
		if run == lead.Run {
			err = saveResting(lead, request.ID, sel)
		} else {
			err = saveInStage(ctx, run, request.ID, sel)
		}
		if err != nil {
			break
		}
	}
	if err == nil && request.Verb == record.Drop {
		err = forgiveStages(lead)
	}
	return reply, err
}

// forgiveStages brings the states of a resting pipeline's stages up to date with the tasks that were dropped in them.
func forgiveStages(lead *record.Lead) error {
	status, err := lead.Run.Status()
	stages := lead.Stages()
	if err != nil || len(stages) == 0 || len(stages) != len(status.Stages) {
		return err
	}
	for i, s := range status.Stages {
		if s.State != record.Failed || s.Error != "" || s.Counts.Dropped == 0 || s.Counts.Failed > 0 {
			continue
		}
		stages[i].State = record.Cancelled
		if run, err := lead.OpenStage(stages[i]); err == nil && s.Counts.Done() == s.Counts.Total() {
			if own, err := run.Status(); err == nil && own.Complete() {
				stages[i].State = record.Succeeded
			}
		}
	}
	return lead.SaveStages(stages)
}
