package top

import (
	"cmp"

	"github.com/jobfan/jobfan/internal/report/live"
)

// A listPage shows the user's live runs.
type listPage struct {
	sheet
	runs *live.Runs
	read bool
}

func (p *listPage) reader() func() (func(), error) {
	return func() (func(), error) {
		runs, err := p.runs.Look()
		t := table{title: "Runs", heads: []string{"RUN", "STATE", "PROGRESS", "ENDED", "RUNNING", "FAILED", "DIRECTORY"}}
		for _, r := range runs {
			t.rows = append(t.rows, row{
				id: rowID{kind: "run", name: r.Path}, keys: "Enter open",
				cells: []span{
					text(cmp.Or(string(r.Name), r.ID())), stateSpan(r.State, r.Paused), bar(r.Counts), text(fraction(r.Counts)),
					count(r.Working, plain), count(r.Counts.Failed, red), text(string(r.WorkDir)),
				},
				press: func(a *app, k key) {
					if k == keyEnter {
						a.open(newRunPage(r.Run))
					}
				},
			})
		}
		return func() {
			p.read = true
			p.show(t)
		}, err
	}
}

func (p *listPage) draw(width, height int) ([]line, string) {
	lines, keys := p.sheet.draw(width, height-1)
	if p.read && len(lines) == 0 {
		lines = []line{nil, {text("None is live now. jobfan list shows those that have ended.")}}
	}
	return append([]line{{styled("Your live runs", bold), text(" in " + string(p.runs.Root))}}, lines...), keys
}
