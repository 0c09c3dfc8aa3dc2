package report

import (
	"strings"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
)

// maxText is the most bytes that Clip keeps.
const maxText = 1000

// Clip returns the start of a long text, which then holds on to none of its memory.
func Clip(text string) string { return clipAt(text, maxText) }

func clipAt(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// setTexts sets Command and Inputs, once the attempts are known.
func (t *Task) setTexts(stored record.Task, from *record.TaskReader) {
	command, inputs := t.textsOf(stored)
	if max(len(command), len(inputs)) > maxText {
		t.stored = from
	}
	// A short text may be part of a stored line that is long.
	t.Command, t.Inputs = strings.Clone(Clip(command)), strings.Clone(Clip(inputs))
}

func (t Task) textsOf(stored record.Task) (command, inputs string) {
	slot := 0
	if n := len(t.Attempts); n > 0 {
		slot = t.Attempts[n-1].Slot
	}
	return input.TaskLine(stored.Filled(slot).Public()), strings.Join(stored.Labels, " ")
}

// wholeTexts returns Command and Inputs uncut, unless the run has gone meanwhile.
func (t Task) wholeTexts() (command, inputs string) {
	if t.stored != nil {
		if stored, err := t.stored.Task(t.Number); err == nil {
			return t.textsOf(stored)
		}
	}
	return t.Command, t.Inputs
}
