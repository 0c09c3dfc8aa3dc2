package top

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report/live"
	"github.com/jobfan/jobfan/internal/text/units"
)

// A runPage shows a whole run, or the tasks of one of its failures.
type runPage struct {
	sheet
	run     *record.Run
	watcher *live.Watcher
	// tables lays out a view. It is called with the read.
	tables func(*live.View) []table
	view   *live.View
}

// The kinds of row that more than one place knows.
const (
	stageRow   = "stage"
	runningRow = "running"
)

func newRunPage(run *record.Run) *runPage {
	p := &runPage{sheet: sheet{home: runningRow}, run: run, watcher: live.Watch(run)}
	p.tables = func(v *live.View) []table { return []table{stages(v), p.running(v), p.failures(v), waits(v)} }
	return p
}

func (p *runPage) reader() func() (func(), error) {
	return func() (func(), error) {
		v, err := p.watcher.Look()
		if err != nil {
			return nil, err
		}
		tables := p.tables(v)
		return func() {
			p.view = v
			p.show(tables...)
		}, nil
	}
}

func (p *runPage) draw(width, height int) ([]line, string) {
	const longestName = 28
	name, _ := cutAt(cmp.Or(string(p.run.Name), p.run.ID()), longestName)
	title := line{styled(name+gap, bold)}
	v := p.view
	if v == nil {
		return []line{append(title, text("reading its record"))}, ""
	}
	ended := fraction(v.Counts)
	if !v.Complete && v.Stages[0].Name == "" {
		ended += "+"
	}
	title = append(title, stateSpan(v.State, v.Paused), text(fmt.Sprintf("  %s ended  %d running", ended, len(v.Running))))
	if v.Counts.Failed > 0 {
		title = append(title, styled(fmt.Sprintf("  %d failed", v.Counts.Failed), red))
	}
	lines, keys := p.sheet.draw(width, height-1)
	pause := "p pause"
	if v.Paused {
		pause = "p go on"
	}
	return append([]line{title}, lines...), strings.TrimSpace(keys + gap + pause + "  j jobs  Tab next")
}

func (p *runPage) press(a *app, k key) {
	switch {
	case p.view == nil:
	case k == "p" && p.view.Paused:
		a.send(p.run, record.Request{Verb: record.Unpause})
	case k == "p":
		a.send(p.run, record.Request{Verb: record.Pause})
	case k == "j" && p.cursor.kind == stageRow && p.moved:
		a.askJobs(p.run, p.cursor.name)
	case k == "j":
		a.askJobs(p.run, "")
	default:
		p.sheet.press(a, k)
	}
}

func stages(v *live.View) table {
	t := table{title: "Stages", heads: []string{"STAGE", "STATE", "PROGRESS", "ENDED", "RUNNING", "FAILED", "JOBS", "LEFT"}}
	if v.Stages[0].Name == "" {
		t.title = "Tasks"
	}
	for _, s := range v.Stages {
		var jobs, left string
		if set := v.Steering.Of(s.Name).Jobs; set != nil {
			jobs = strconv.Itoa(max(0, *set))
		}
		if s.Left > 0 {
			left = "about " + clock(s.Left)
		}
		t.rows = append(t.rows, row{id: rowID{kind: stageRow, name: s.Name}, cells: []span{
			text(s.Name), stateSpan(s.State, false), bar(s.Counts), text(fraction(s.Counts)),
			count(s.Working, plain), count(s.Counts.Failed, red), text(jobs), text(left),
		}})
	}
	return t
}

// running lists the stragglers first, as a small screen has room for few.
func (p *runPage) running(v *live.View) table {
	t := table{title: "Running", heads: []string{"STAGE", "TASK", "LABEL", "NODE", "TIME", "MEMORY", ""}}
	for _, stragglers := range []bool{true, false} {
		for _, task := range v.Running {
			if task.Straggler != stragglers {
				continue
			}
			memory, mark := "-", span{}
			if task.Memory > 0 {
				memory = humanize.IBytes(uint64(task.Memory))
			}
			if task.Straggler {
				mark = styled("straggler", yellow)
			} else if task.Attempt > 1 {
				mark = text("attempt " + strconv.Itoa(task.Attempt))
			}
			t.rows = append(t.rows, p.taskRow(runningRow, task, "c cancel", text(clock(task.Elapsed)), text(memory), mark))
		}
	}
	return t
}

// taskRow returns a row that begins with the task's stage, number, label and node.
func (p *runPage) taskRow(kind string, t live.Task, keys string, more ...span) row {
	node, _, _ := strings.Cut(t.Host, ".")
	return row{
		id: rowID{kind: kind, name: t.Stage, number: t.Number}, keys: "Enter output  " + keys,
		cells: append([]span{text(t.Stage), text(strconv.Itoa(t.Number)), text(t.Label), text(node)}, more...),
		press: func(a *app, k key) {
			if k == keyEnter {
				a.open(&outputPage{run: p.run, watcher: p.watcher, task: t})
			} else {
				a.steerTask(p.run, t, k)
			}
		},
	}
}

func (p *runPage) failures(v *live.View) table {
	t := table{title: "Failures"}
	addError := func(stage, why string) {
		if why != "" {
			t.rows = append(t.rows, row{
				id: rowID{kind: "error", name: stage}, cells: []span{text(stage), styled("error", red), {}, text(why)},
				keys: "Enter whole text", press: func(a *app, k key) {
					if k == keyEnter {
						a.note = why
					}
				},
			})
		}
	}
	addError("", v.Error)
	for _, s := range v.Stages {
		addError(s.Name, s.Error)
	}
	for _, f := range v.Failures {
		first := f.First[0]
		example := strings.TrimSuffix(first.Label+": "+first.Detail, ": ")
		r := p.taskRow("", first, "r retry")
		if f.Tasks.Count() > 1 {
			r.keys, r.press = "Enter list  r retry all", func(a *app, k key) {
				switch k {
				case keyEnter:
					a.open(p.failurePage(f))
				case "r":
					a.send(p.run, record.Request{Verb: record.Retry, Stage: f.Stage, Tasks: f.Tasks})
				default:
				}
			}
		}
		r.id = rowID{kind: "failure", name: f.Stage, outcome: f.Outcome}
		r.cells = []span{text(f.Stage), styled(causeOf(f), red), text(units.Count(f.Tasks.Count(), "task")), text(example)}
		t.rows = append(t.rows, r)
	}
	return t
}

func causeOf(f live.Failure) string { return cmp.Or(f.Title(), string(record.Cancelled)) }

// failurePage lists the tasks that have ended as these did.
func (p *runPage) failurePage(like live.Failure) page {
	return &runPage{run: p.run, watcher: p.watcher, tables: func(v *live.View) []table {
		at := slices.IndexFunc(v.Failures, func(f live.Failure) bool { return f.Stage == like.Stage && f.Outcome == like.Outcome })
		if at < 0 {
			return nil
		}
		f := v.Failures[at]
		t := table{title: causeOf(f) + ": " + units.Count(f.Tasks.Count(), "task"), heads: []string{"STAGE", "TASK", "LABEL", "NODE", "TIME", "LAST LINE"}}
		if len(f.First) < f.Tasks.Count() {
			t.title += fmt.Sprintf(", of which these are the first %d", len(f.First))
		}
		for _, task := range f.First {
			t.rows = append(t.rows, p.taskRow("ended", task, "r retry", text(clock(task.Elapsed)), text(task.Detail)))
		}
		return []table{t}
	}}
}

func waits(v *live.View) table {
	t := table{title: "Waiting"}
	for _, w := range v.Waits {
		for i, reason := range w.For {
			cells := []span{{}, {}, text("for " + reason)}
			if i == 0 {
				cells[0] = text(w.Stage)
			}
			if i == 0 && w.Tasks > 0 {
				cells[1] = text(units.Count(w.Tasks, "task"))
			}
			t.rows = append(t.rows, row{id: rowID{kind: "wait", name: w.Stage, number: i}, cells: cells})
		}
	}
	return t
}
