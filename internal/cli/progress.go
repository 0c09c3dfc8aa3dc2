package cli

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/clipperhouse/displaywidth"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report/live"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/timing"
)

// showProgress keeps a progress bar on the terminal, or with none says a line
// now and then, until end is called, which reports whether either was ever shown.
// With typing, it waits for the end of the input. before is how many tasks were
// done already, which took none of this time.
func showProgress(con *console.Console, count func() progress, before int, typing bool) (end func() (shown bool)) {
	now := time.Now()
	m := &meter{
		con: con, count: count, before: before, typing: typing,
		began: now, working: now, nextBar: now.Add(firstBar), nextLine: now.Add(firstLine),
	}
	repeater := timing.Every(meterTick, m.tick)
	return func() bool {
		repeater.Stop()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.ended = true
		con.SetStatus("")
		return m.shown
	}
}

const (
	meterTick = 100 * time.Millisecond
	firstBar  = 4 * meterTick
	// The time between plain lines starts at firstLine, and doubles up to longestGap.
	firstLine  = time.Minute
	longestGap = time.Hour
	// startGap is how often a run with no bar looks whether its first task has started.
	startGap = 5 * time.Second
)

// A meter shows the progress of one run.
type meter struct {
	con    *console.Console
	count  func() progress
	before int
	typing bool
	began  time.Time

	mu sync.Mutex
	// working is when the first task started, which on Slurm may be hours after began.
	working           time.Time
	nextBar, nextLine time.Time
	started           bool
	shown, ended      bool
}

func (m *meter) tick() {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.ended || now.Before(m.nextBar) {
		return
	}
	width, bar := m.con.Width(), ""
	switch {
	case width > 0:
		p := m.measure(now)
		if p.complete || !m.typing {
			bar, m.shown = p.line(width), true
		}
		// Counting takes longer the more tasks there are.
		m.nextBar = now.Add(time.Duration(p.Total()) * time.Microsecond / 2)
	case !now.Before(m.nextLine):
		p := m.measure(now)
		if p.complete || !m.typing {
			m.con.Sayf("%s", p.text())
			m.shown = true
		}
		minutes := p.elapsed.Truncate(firstLine)
		m.nextLine = m.began.Add(minutes + min(minutes, longestGap))
	case !m.started && now.Sub(m.working) >= startGap:
		m.measure(now)
	}
	m.con.SetStatus(bar)
}

func (m *meter) measure(now time.Time) progress {
	p := m.count()
	if m.started = p.Running > 0 || p.Total()-p.Pending > m.before; !m.started {
		m.working = now
	}
	p.before, p.elapsed, p.working = m.before, now.Sub(m.began), now.Sub(m.working)
	return p
}

// progress is how far a run has come.
type progress struct {
	record.Counts
	// before is how many tasks were done when the working time began.
	before int
	// complete says that no more tasks will come.
	complete, paused bool
	// held is what --load or --memfree waits for.
	held string
	// slots counts the running tasks that hold one, and stages names those that are at work.
	slots            int
	stages           []string
	elapsed, working time.Duration
}

// withStages returns p with the slots of these stages, and the names of those that have any or else of those that have begun.
func (p progress) withStages(stages []record.StageStatus) progress {
	for _, s := range stages {
		p.slots += s.Working
	}
	for _, s := range stages {
		if s.Name != "" && (s.Working > 0 || (p.slots == 0 && s.State == record.Running)) {
			p.stages = append(p.stages, s.Name)
		}
	}
	return p
}

// text returns the progress in words.
func (p progress) text() string {
	const most = 4
	switch {
	case len(p.stages) == 0:
		return p.figures()
	case len(p.stages) > most:
		p.stages = append(p.stages[:most:most], fmt.Sprintf("+%d", len(p.stages)-most))
	}
	return p.figures() + "  in " + escape.Terminal(strings.Join(p.stages, ", "))
}

func (p progress) figures() string {
	done, total := p.Ended(), p.Total()
	text := fmt.Sprintf("%d/%d", done, total)
	if !p.complete {
		text += "+"
	}
	text += fmt.Sprintf("  %d running", p.slots)
	if p.Failed > 0 {
		text += fmt.Sprintf("  %d failed", p.Failed)
	}
	text += "  " + roughly(p.elapsed.Truncate(time.Second))
	if p.paused {
		return text + ", paused"
	}
	if p.held != "" {
		return text + ", waiting for " + p.held
	}
	if left := live.TimeLeft(p.working, done-p.before, p.Running, p.Pending); p.complete && left > 0 {
		text += ", about " + roughly(left) + " left"
	}
	return text
}

// line returns the text, after a bar if there is room, in at most width columns.
func (p progress) line(width int) string {
	text := p.text()
	textRoom := 54 // so that the bar keeps its size while the text changes
	if len(p.stages) > 0 {
		textRoom += 12
	}
	if size := min(width-max(len(p.figures()), textRoom)-len("[] "), 40); size >= 10 {
		filled := size * p.Ended() / max(p.Total(), 1)
		text = "[" + strings.Repeat("=", filled) + strings.Repeat(" ", size-filled) + "] " + text
	}
	return displaywidth.TruncateString(text, width, "")
}

// roughly writes a duration to about three digits.
func roughly(d time.Duration) string {
	if d >= time.Second {
		return units.FormatDuration(d, 100*time.Millisecond)
	}
	return units.FormatDuration(d, time.Millisecond)
}
