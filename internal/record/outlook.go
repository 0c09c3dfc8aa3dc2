package record

import (
	"os"
	"slices"
)

// A graph knows more of its tasks than the runs of its stages do. These files
// keep that for onlookers. They are only views, so one that cannot be read is empty.
const (
	outlookFile = "outlook.json"
	blockedFile = "blocked.json"
)

// An Outlook is what a coordinator has planned for a stage that it has not started yet.
type Outlook struct {
	Stage string `json:"stage"`
	// Turn is that coordinator's number, and Before that of the last to lead the stage's run, or 0.
	Turn   int `json:"turn"`
	Before int `json:"before,omitempty"`
	// UpToDate and Waiting count its tasks. Kept holds the numbers that the first have in the stage's run.
	UpToDate int     `json:"up_to_date,omitempty"`
	Waiting  int     `json:"waiting"`
	Kept     TaskSet `json:"kept,omitempty"`
}

// SaveOutlooks records the plans for a pipeline's stages.
func (l *Lead) SaveOutlooks(outlooks []Outlook) error {
	return l.replace(l.path(outlookFile), appendLine(nil, &outlooks))
}

// Outlooks returns, by their names, the plans for the stages that the last coordinator has not started.
func (r *Run) Outlooks() map[string]Outlook {
	var saved []Outlook
	if readJSON(r.path(outlookFile), &saved) != nil {
		return nil
	}
	last, _ := r.Coordinator() // without it, none is in force
	parts, _ := r.Parts()
	outlooks := map[string]Outlook{}
	for _, o := range saved {
		at := slices.IndexFunc(parts, func(p Part) bool { return p.Stage.Name == o.Stage })
		// One whose tasks all prove to be up to date succeeds without being started.
		if at < 0 || o.Turn != last.Number || parts[at].Stage.State == Succeeded {
			continue
		}
		if parts[at].Run != nil {
			if own, err := parts[at].Run.Coordinator(); err != nil || own.Number != o.Before {
				continue
			}
		}
		outlooks[o.Stage] = o
	}
	return outlooks
}

// Foresee counts the tasks of a graph's stages that have not started as they were planned, and not as they last ran.
func (r *Run) Foresee(status *Status) {
	outlooks := r.Outlooks()
	for i, s := range status.Stages {
		if o, planned := outlooks[s.Name]; planned {
			status.Stages[i].Counts = o.Counts(status.Ended())
		}
	}
}

// Counts returns the stage's tasks by state, in a pipeline that has ended or one that has not.
func (o Outlook) Counts(ended bool) Counts {
	if ended {
		return Counts{Succeeded: o.UpToDate, Cancelled: o.Waiting}
	}
	return Counts{Succeeded: o.UpToDate, Pending: o.Waiting}
}

// SaveBlocked records the tasks that did not run, for lack of an earlier result.
func (l *Lead) SaveBlocked(tasks TaskSet) error {
	if _, err := os.Stat(l.path(blockedFile)); len(tasks) == 0 && err != nil {
		return nil
	}
	return l.replace(l.path(blockedFile), appendLine(nil, &tasks))
}

// Blocked returns those tasks of a run that has ended, which count as cancelled though nobody has stopped them.
func (r *Run) Blocked(status *Status) (blocked TaskSet) {
	var saved TaskSet
	if !status.Ended() || !r.HasFormat2() || readJSON(r.path(blockedFile), &saved) != nil {
		return nil
	}
	listed, marks := status.Listed(), status.Marks()
	for id := range saved.All() {
		if listed.Has(id) && !status.Settled(id) && marks.Reason(id) == nil {
			blocked.Add(id)
		}
	}
	return blocked
}
