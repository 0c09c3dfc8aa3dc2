package top

import (
	"strings"
	"time"

	"github.com/clipperhouse/displaywidth"

	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/units"
)

// A style is the parameter of a terminal's code for it.
type style string

const (
	plain   style = ""
	bold    style = "1"
	dim     style = "2"
	reverse style = "7"
	red     style = "31"
	green   style = "32"
	yellow  style = "33"
)

// A span is text that is safe on a terminal. Only styled makes one, so no task can write a control code.
type span struct {
	text  string
	style style
}

func styled(text string, s style) span { return span{escape.Terminal(text), s} }

func text(text string) span { return styled(text, plain) }

// A line is one row of the screen.
type line []span

// codes returns the line as a terminal takes it, cut to a width.
func (l line) codes(width int, colour bool) string {
	var b strings.Builder
	for _, s := range l {
		shown, rest := cutAt(s.text, width)
		if isColour := len(s.style) > 1; s.style == plain || (isColour && !colour) {
			b.WriteString(shown)
		} else {
			b.WriteString("\x1b[" + string(s.style) + "m" + shown + "\x1b[m")
		}
		if width -= displaywidth.String(shown); rest != "" {
			break
		}
	}
	return b.String()
}

// cutAt splits text after as many whole characters as fit a width.
func cutAt(text string, width int) (head, rest string) {
	size := 0
	for g := displaywidth.StringGraphemes(text); g.Next(); size += len(g.Value()) {
		if width -= g.Width(); width < 0 {
			break
		}
	}
	return text[:size], text[size:]
}

const ellipsis = ".."

// pad returns text in just so many columns.
func pad(text string, width int) string {
	if displaywidth.String(text) > width {
		text, _ = cutAt(text, width-len(ellipsis))
		text += ellipsis[:min(width, len(ellipsis))]
	}
	return text + strings.Repeat(" ", max(0, width-displaywidth.String(text)))
}

// wrapped returns text in as many lines as it takes. A carriage return is shown,
// and ends a line too, so each state of a task's progress bar has its own.
func wrapped(text string, s style, width int) (lines []line) {
	text = strings.NewReplacer("\r\n", "\r\n", "\r", "\r\n", "\t", "    ").Replace(text)
	for whole := range strings.Lines(text) {
		rest := escape.Terminal(strings.TrimSuffix(whole, "\n"))
		for first := true; first || rest != ""; first = false {
			var head string
			if head, rest = cutAt(rest, width); head == "" { // not even one character fits
				rest = ""
			}
			lines = append(lines, line{{head, s}})
		}
	}
	return lines
}

// clock writes a time to the second, or from an hour on to the minute.
func clock(d time.Duration) string {
	return units.FormatDuration(max(0, d).Truncate(time.Second), time.Second)
}
