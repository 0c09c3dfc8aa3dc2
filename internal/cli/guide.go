package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report"
	"github.com/jobfan/jobfan/internal/report/page"
	"github.com/jobfan/jobfan/internal/resource"
)

// A guide works out the next steps for the page of a report.
type guide struct {
	report *report.Report
	// ref finds the run.
	ref string
	// obstacle says why no command can go on with the run.
	obstacle error
}

func guideTo(run *record.Run, status *record.Status, r *report.Report) page.Guide {
	g := guide{report: r, ref: lastingRef(run)}
	if !status.Led() {
		g.obstacle = coordinator.CheckStored(run, status)
	}
	all := page.Guide{
		Run: input.CommandLine([]string{g.ref}), Retries: g.obstacle == nil, Steps: g.steps(), Cures: map[*report.Failure][]page.Step{},
	}
	for _, s := range r.Stages {
		for i, f := range s.Failures {
			all.Cures[&s.Failures[i]] = g.cure(s, f)
		}
	}
	return all
}

// lastingRef returns a word that finds the run in another shell and directory than this one.
func lastingRef(run *record.Run) string {
	path, err := filepath.Abs(run.Path)
	if err != nil {
		return run.Path
	}
	if root, _ := record.DefaultRoot(); os.Getenv("JOBFAN_DIR") == "" && filepath.Dir(path) == string(root) {
		return run.ID()
	}
	return path
}

func (g guide) step(text string, words ...string) page.Step {
	return page.Step{Text: text, Command: input.CommandLine(slices.Concat([]string{"jobfan"}, words, []string{g.ref}))}
}

// steps leaves failed tasks to cure.
func (g guide) steps() []page.Step {
	r := g.report
	switch {
	case r.Paused:
		return []page.Step{g.step("Go on with it", "unpause")}
	case r.State == record.Running || r.State == record.Succeeded:
		return nil
	case g.obstacle != nil && len(r.Errors()) > 0: // what it says follows from the error
		return []page.Step{{Text: "Once that is mended, start the run again."}}
	case g.obstacle != nil:
		return []page.Step{{Text: g.obstacle.Error()}}
	case r.State == record.Abandoned:
		return []page.Step{g.step("Go on with it", "wait")}
	case len(r.Errors()) > 0:
		return []page.Step{g.step("Once that is mended, run what is left. Flags that you add replace the run's", "resume")}
	case r.State == record.Cancelled:
		return []page.Step{g.step("Run what is left", "resume")}
	}
	return nil
}

func (g guide) cure(s *report.Stage, f report.Failure) (steps []page.Step) {
	var stage []string
	if g.report.Pipeline {
		stage = stageFlag(s.Name)
	}
	first := s.Tasks[f.Tasks[0]]
	failed := first.Attempts[first.LastFailure()]
	logs := slices.Concat([]string{"logs"}, stage, []string{"--task", strconv.Itoa(first.Number)})
	if f.Prospect != report.StillFailed {
		return []page.Step{g.step("See the output", append(logs, "--attempt", strconv.Itoa(failed.Number))...)}
	}
	o := failedAs(f.Outcome, failed.Detail)
	if advice := o.advice(); advice != "" {
		steps = append(steps, page.Step{Text: advice})
	}
	steps = append(steps, g.step("See the output", logs...))
	var more resource.Set
	for _, i := range f.Tasks {
		t := s.Tasks[i]
		more = resource.Raise(more, o.more(t.Asked, t.Attempts[t.LastFailure()].Job != ""))
	}
	var flags []string
	if len(more) > 0 {
		flags = append(stage, "--job-resources", more.String()) // other stages may need more
	}
	switch {
	case g.obstacle != nil:
		return steps
	case g.report.State != record.Running:
		return append(steps, g.step("Run what is left", append([]string{"resume"}, flags...)...))
	case flags != nil:
		steps = append(steps, g.step("Ask for more", append([]string{"set"}, flags...)...))
	}
	return append(steps, g.step("Run the failed tasks again", append([]string{"retry"}, stage...)...))
}
