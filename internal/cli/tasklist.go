package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
)

// This file lists the tasks of a run, for jobfan status.

// A taskStatus is a task as far as it has come.
type taskStatus struct {
	executor.Result
	stage string
	state record.State
	// blocked says that it is cancelled only for lack of an earlier result.
	blocked bool
}

func (f *statusFlags) listsTasks() bool {
	return f.tasks || f.failed || f.commands || len(f.choice) > 0 || (f.stage != "" && !f.running)
}

// read returns the tasks to list only if any were asked for, as that takes the whole record.
func (f *statusFlags) read(ctx context.Context, run *record.Run) (*record.Status, iter.Seq2[taskStatus, error], error) {
	status, err := coordinator.StatusOf(ctx, run)
	if err != nil || !f.listsTasks() {
		return status, nil, err
	}
	stage, chosen, err := f.choose(run, f.stage, f.choice)
	if err != nil {
		return nil, nil, err
	}
	parts, err := partsOf(run, stage)
	if err == nil && len(chosen) > 0 {
		err = f.checkChosen(run, parts, chosen)
	}
	outlooks := run.Outlooks()
	return status, func(yield func(taskStatus, error) bool) {
		for _, p := range parts {
			history, err := p.Run.History()
			if err != nil {
				yield(taskStatus{}, err)
				return
			}
			reader, blocked := history.Reader(), p.Run.Blocked(history.Status)
			outlook, planned := outlooks[p.Stage.Name]
			labels := p.Run.Labels(history.Status)
			for t := range history.Tasks() {
				// The tasks that a stage is yet to run get their numbers when it starts.
				if (f.failed && t.State != record.Failed) || (planned && !outlook.Kept.Has(t.Task)) || (len(chosen) > 0 && !chosen.Has(t.Task)) {
					continue
				}
				r, err := history.Result(reader, t.Task)
				if r.Task.Label = labels.OfResult(r); !yield(taskStatus{r, p.Stage.Name, t.State, blocked.Has(t.Task)}, err) {
					return
				}
			}
		}
	}, err
}

// checkChosen returns a usage error unless the one part has the tasks.
func (f *statusFlags) checkChosen(run *record.Run, parts []record.Part, chosen record.TaskSet) error {
	if len(parts) == 0 {
		return noTasksYet()
	}
	status, err := parts[0].Run.Status()
	if err != nil {
		return err
	}
	return f.checkListed(run, parts[0], status.Listed(), chosen)
}

// writeTasks uses fixed widths, since fitted ones would hold every row in memory.
func writeTasks(out io.Writer, tasks iter.Seq2[taskStatus, error], commands bool) error {
	const row = "%7s  %-9s  %-13s  %8s  %7s  %-11s  %s\n"
	var stage *string
	for t, err := range tasks {
		if err != nil {
			return err
		}
		if stage == nil || *stage != t.stage {
			if stage = &t.stage; t.stage != "" {
				fmt.Fprintf(out, "\nstage %s", escape.Terminal(t.stage))
			}
			fmt.Fprintf(out, "\n"+row, "TASK", "STATE", "CAUSE", "ATTEMPTS", "TIME", "WHERE", "LABEL")
		}
		if errors.Is(t.Err, executor.ErrDropped) {
			t.state = record.Dropped
		} else if t.blocked {
			t.state = record.Blocked
		}
		elapsed := "-"
		if t.Elapsed > 0 {
			elapsed = roughly(t.Elapsed)
		}
		_, err = fmt.Fprintf(out, row, strconv.Itoa(t.Number), t.state, causeText(t.Err), strconv.Itoa(t.Attempts),
			elapsed, escape.Terminal(cmp.Or(t.SlurmJob, t.Host, "-")), escape.Terminal(t.Task.Label))
		if commands && err == nil {
			_, err = fmt.Fprintf(out, "%7s  %s\n", "", escape.Terminal(input.TaskLine(t.Task)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func causeText(err error) string {
	if err == nil {
		return "-"
	}
	return cmp.Or(outcomeOf(err).Title(), "-")
}
