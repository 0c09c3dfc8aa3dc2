package top

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report/live"
)

// A question comes before a request. That is fixed when it is asked, whatever moves on the screen meanwhile.
type question struct {
	text, typed string
	run         *record.Run
	request     record.Request
}

func (q *question) keys() string {
	if q.request.Verb == record.Set {
		return "Enter set  Esc leave it"
	}
	return "y cancel it  any other key leaves it"
}

func (a *app) answer(k key) {
	const mostDigits = 7
	q := a.question
	switch {
	case q.request.Verb != record.Set:
		if a.question = nil; k == "y" || k == "Y" {
			a.send(q.run, q.request)
		}
	case len(k) == 1 && "0" <= k && k <= "9" && len(q.typed) < mostDigits:
		q.typed += string(k)
	case k == keyBackspace:
		q.typed = q.typed[:max(0, len(q.typed)-1)]
	case k == keyEscape:
		a.question = nil
	case k == keyEnter:
		if jobs, err := strconv.Atoi(q.typed); err == nil {
			const noLimit = -1 // in a Config, 0 is the default
			a.question, q.request.Settings.Jobs = nil, new(cmp.Or(jobs, noLimit))
			a.send(q.run, q.request)
		}
	}
}

func (a *app) send(run *record.Run, request record.Request) {
	if a.reply != nil {
		a.note = "the last request has no answer yet, so this one was not sent"
		return
	}
	reply := make(chan string, 1)
	a.reply, a.note = reply, "waiting for the run's coordinator to apply the request"
	go func() { reply <- a.Send(a.ctx, run, request) }()
}

// takeBack gives a request that has no answer the time to remove its file.
func (a *app) takeBack(cancel context.CancelFunc) {
	if cancel(); a.reply != nil {
		select {
		case <-a.reply:
		case <-time.After(slowRead):
		}
	}
}

// steerTask acts on the keys that are about one task.
func (a *app) steerTask(run *record.Run, t live.Task, k key) {
	request := record.Request{Stage: t.Stage, Tasks: record.TaskSet{{t.Number, t.Number}}}
	switch k {
	case "c":
		request.Verb = record.Cancel
		a.question = &question{text: "Cancel " + taskTitle(t) + "? [y/N] ", run: run, request: request}
	case "r":
		request.Verb = record.Retry
		a.send(run, request)
	default:
	}
}

// askJobs asks for the new -j of a stage, or with "" of the whole run.
func (a *app) askJobs(run *record.Run, stage string) {
	what := "the run"
	if stage != "" {
		what = "the stage " + stage
	}
	a.question = &question{
		text: "Tasks at once in " + what + " (0 is as many as can be): ", run: run, request: record.Request{Verb: record.Set, Stage: stage},
	}
}

func taskTitle(t live.Task) string {
	const most = 60
	label, _ := cutAt(t.Label, most)
	if label != t.Label {
		label += ellipsis
	}
	title := fmt.Sprintf("task %d (%s)", t.Number, strings.ReplaceAll(label, "\n", `\n`))
	if t.Stage != "" {
		title += " of " + t.Stage
	}
	return title
}
