package top

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report/live"
)

// tailSize is how much of the end of each stream is kept.
const tailSize = 64 << 10

// An outputPage follows what a task prints. The record does not say in which order
// the lines of its two streams came, so each has a pane.
type outputPage struct {
	run     *record.Run
	watcher *live.Watcher
	task    live.Task

	standing record.Standing
	panes    [2]pane
	// only is 0 for both panes, or else the number of the one, from 1.
	only int
	// back is how many rows the user has gone up from the end. Meanwhile the text stands still.
	back, height int
}

// A pane is the end of one stream.
type pane struct {
	text string
	size int64
	// lines is the text as it was last wrapped, for this width.
	lines []line
	width int
}

func (p *outputPage) reader() func() (func(), error) {
	return func() (func(), error) {
		if _, err := p.watcher.Look(); err != nil {
			return nil, err
		}
		out, err := p.watcher.Output(p.task.Stage, p.task.Number)
		stdout, stdoutErr := tail(out.Stdout)
		stderr, stderrErr := tail(out.Stderr)
		return func() {
			p.standing = out.Standing
			for i, now := range []pane{stdout, stderr} {
				if old := p.panes[i]; p.back == 0 && (now.size != old.size || now.text != old.text) {
					p.panes[i] = now
				}
			}
		}, errors.Join(err, stdoutErr, stderrErr)
	}
}

func tail(o record.Output) (pane, error) {
	var text strings.Builder
	_, err := o.After(max(0, o.Len()-tailSize)).WriteTo(&text)
	return pane{text: text.String(), size: o.Len()}, err
}

func (p *outputPage) draw(width, height int) ([]line, string) {
	const keys = "Up/Down scroll  End follow  Tab stream  c cancel  r retry"
	lines := []line{{styled(taskTitle(p.task)+gap, bold), stateSpan(p.standing.State, false)}}
	if p.standing.Attempts > 1 {
		lines[0] = append(lines[0], text(fmt.Sprintf(", attempt %d", p.standing.Attempts)))
	}
	var shown []int
	for i := range p.panes {
		if one := &p.panes[i]; p.only == i+1 || (p.only == 0 && one.size > 0) {
			if shown = append(shown, i); one.width != width {
				one.lines, one.width = wrapped(one.text, plain, width), width
			}
		}
	}
	if len(shown) == 0 && p.standing.State != "" {
		return append(lines, nil, line{text("It has printed nothing.")}), keys
	}
	p.height = max(0, height-1-len(shown))
	room, furthest := p.height, 0
	for n, i := range shown {
		all, rows := p.panes[i].lines, room
		if n+1 < len(shown) { // the other takes no more than half, unless this needs less
			rows -= min(room/2, len(p.panes[shown[n+1]].lines))
		}
		rows = min(rows, len(all))
		room, furthest = room-rows, max(furthest, len(all)-rows)
		end := max(rows, len(all)-p.back)
		lines = append(append(lines, p.heading(i, end < len(all))), all[end-rows:end]...)
	}
	p.back = min(p.back, furthest)
	return lines, keys
}

func (p *outputPage) heading(stream int, scrolled bool) line {
	size := p.panes[stream].size
	heading := fmt.Sprintf("-- %s, %s", [...]string{"stdout", "stderr"}[stream], humanize.IBytes(uint64(size)))
	if size > tailSize {
		heading += ", of which this is the last " + humanize.IBytes(tailSize)
	}
	if scrolled {
		heading += ", not followed"
	}
	return line{styled(heading, dim)}
}

func (p *outputPage) press(a *app, k key) {
	if step := k.step(max(1, p.height/2)); step != 0 {
		p.back = max(0, p.back-step)
	} else if k == keyTab {
		p.only = (p.only + 1) % (len(p.panes) + 1)
	} else {
		a.steerTask(p.run, p.task, k)
	}
}
