package record

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/text/apart"
	"github.com/jobfan/jobfan/internal/text/latebound"
)

const (
	// maxLabel is the most bytes of a label that are kept.
	maxLabel = 200
	// The default labels of a longer list than wholeList follow from a sample of it: so many stretches of so many tasks.
	wholeList     = 10_000
	stretches     = 16
	stretchLength = 128
	// mostSampled bounds the bytes that are read for that.
	mostSampled = 16 << 20
)

// Labels gives the tasks of a run, or of a stage, their names for a reader. A label is users'
// text, which may hold any byte, and is empty only for a task that is gone. Labels serves one goroutine.
// The zero Labels knows no list, so it is only for tasks that have been read, whose inputs it keeps whole.
type Labels struct {
	tasks *TaskReader
	list  Ranges
	// rule is nil until a task needs it.
	rule *apart.Rule
}

// Labels returns the labels of the tasks that a status of the run lists. In a
// pipeline, call it on the Run of a Part. It costs the same at any size.
func (r *Run) Labels(s *Status) *Labels {
	l := &Labels{tasks: r.SeekTasks()}
	l.Update(s)
	return l
}

// Update takes in a later status, as a default label may change with the list. It is free if that has not.
func (l *Labels) Update(s *Status) {
	if !slices.Equal(l.list, s.state.List.Tasks) {
		l.list, l.rule = slices.Clone(s.state.List.Tasks), nil
	}
}

// Of returns a task's label. That may take a few small reads.
func (l *Labels) Of(id int) string {
	t, err := l.tasks.Task(id)
	if err != nil {
		return ""
	}
	return l.For(t)
}

// For is Of for a task that has been read already. The label is the one that it was
// given, or else what tells its inputs from the others, or else its call or its command.
func (l *Labels) For(t Task) string {
	if t.Label != "" {
		return latebound.Fill(t.Label, t.ID, 0)
	}
	if t.Stdin != nil {
		return t.Stdin.span()
	}
	if t.hasInputs() {
		if l.rule == nil {
			l.rule = new(apart.Learn(l.sample()))
		}
		if text := l.rule.Text(t.Labels); strings.TrimSpace(text) != "" {
			return cutLabel(text)
		}
	}
	if text, ok := shellText(roster.Command(t.Args)); ok {
		t.Args = []string{text}
	}
	return t.Filled(0).Title()
}

// OfResult is For for the task of a result.
func (l *Labels) OfResult(r executor.Result) string {
	input, _ := r.Task.Input.(json.RawMessage)
	block, _ := r.Task.Input.(*Block)
	return l.For(Task{ID: r.Number, Stdin: block, Args: r.Task.Args, Func: r.Task.Func, Input: input, Labels: r.Task.Labels, Label: r.Task.Label})
}

// hasInputs is false for the call of a client, whose Labels are its arguments.
func (t Task) hasInputs() bool { return len(t.Labels) > 0 && (t.Func == "" || t.IsGoFunc()) }

// sample returns the inputs of the listed tasks, and whether those are all.
func (l *Labels) sample() (inputs [][]string, whole bool) {
	total := TaskSet(l.list).Count()
	count, length := stretches, stretchLength
	if whole = total <= wholeList; whole {
		count, length = 1, total
	}
	for i := range count {
		size, read := 0, 0
		for id := range l.list.from((total - length) * i / max(1, count-1)).All() {
			if read++; read > length || size > mostSampled/count {
				whole = false
				break
			}
			t, err := l.tasks.Task(id)
			if err != nil && !errors.Is(err, ErrTaskGone) { // a longer label is better than none
				return nil, false
			}
			if size += t.Size(); t.hasInputs() {
				inputs = append(inputs, t.Labels)
			}
		}
	}
	return inputs, whole
}

func cutLabel(text string) string {
	if len(text) <= maxLabel+len("…") { // so that a second cut changes nothing
		return text
	}
	end := maxLabel
	for end > maxLabel-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}
