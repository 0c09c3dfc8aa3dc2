package record

import (
	"bytes"
	"slices"
	"strconv"
	"sync"

	"github.com/segmentio/encoding/json"
)

// A task's line is never written again, so a caption that has changed lies in a file
// of its own. In a journal, only a read of all entries would find it. The file is
// made with the first label, so a run with none has no labels to compare.

// A Caption is what a task says of itself to readers. It can change while the task
// stays the same, as when a table's column that the command does not use is edited.
type Caption struct {
	Label string
	// Labels and Names are the task's. With fewer than two Labels, the stored ones stand: a lone input is in the command.
	Labels, Names []string
}

// HasColumns reports whether the caption's Labels count.
func (c Caption) HasColumns() bool { return len(c.Labels) > 1 }

type relabel struct {
	Task   int      `json:"task"`
	Label  Text     `json:"label"`
	Labels []string `json:"labels,omitempty"`
	Names  []string `json:"names,omitempty"`
}

// relabels holds the lines of those files, of which only the wanted ones are decoded.
type relabels struct {
	mu    sync.Mutex
	lines []byte
	// ends holds, by id, where a task's latest line ends.
	ends []int
	// offsets holds how far each file has been read.
	offsets map[int]int64
}

func (r *Run) labelsPath(file int) string { return r.path("labels." + strconv.Itoa(file) + ".jsonl") }

// HasLabels reports whether a task of the run may have been given a label.
func (r *Run) HasLabels() bool {
	files, err := r.numbered("labels.", ".jsonl")
	return len(files) > 0 || err != nil
}

// read takes in the lines that are new.
func (x *relabels) read(r *Run) error {
	files, err := r.numbered("labels.", ".jsonl")
	if x.offsets == nil {
		x.offsets = map[int]int64{}
	}
	for _, file := range files {
		x.offsets[file], err = eachLine(r.labelsPath(file), x.offsets[file], func(line []byte, _ int64) bool {
			x.add(line)
			return true
		})
		if err != nil {
			break
		}
	}
	return err
}

func (x *relabels) add(line []byte) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if id, _ := numberAfter(line, `{"task":`); id > 0 && id <= maxTasks {
		x.lines, x.ends = append(x.lines, line...), grown(x.ends, id)
		x.ends[id] = len(x.lines)
	}
}

// latest returns a task's caption, and reports false if that has never changed.
func (x *relabels) latest(id int) (Caption, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if id >= len(x.ends) || x.ends[id] == 0 {
		return Caption{}, false
	}
	line := x.lines[:x.ends[id]-1]
	var r relabel
	if json.Unmarshal(line[bytes.LastIndexByte(line, '\n')+1:], &r) != nil {
		return Caption{}, false
	}
	return Caption{string(r.Label), convertAll(r.Labels, unescape), convertAll(r.Names, unescape)}, true
}

// update gives a stored task the caption that it has now.
func (x *relabels) update(t *Task) {
	if c, changed := x.latest(t.ID); changed {
		if t.Label = c.Label; c.HasColumns() {
			t.Labels = c.Labels
		}
	}
}

// HasCaption reports whether a task is stored with this caption.
func (tr *TaskReader) HasCaption(id int, c Caption) bool {
	stored, err := tr.Task(id)
	return err == nil && stored.Label == cutLabel(c.Label) &&
		(!c.HasColumns() || (slices.Equal(stored.Labels, c.Labels) && slices.Equal(tr.Names(id), c.Names)))
}

// Relabel gives a stored task a caption.
func (l *Lead) Relabel(id int, c Caption) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.relabel(id, c)
}

func (l *Lead) relabel(id int, c Caption) {
	if c.Label == "" && !c.HasColumns() && !l.labelled && len(l.Past.tasks.labels.offsets) == 0 {
		return
	}
	if l.stored.HasCaption(id, c) {
		return
	}
	line, before := relabel{Task: id, Label: Text(cutLabel(c.Label))}, len(l.labelsBuf)
	if c.HasColumns() {
		line.Labels, line.Names = convertAll(c.Labels, escape), convertAll(c.Names, escape)
	}
	l.labelsBuf = appendLine(l.labelsBuf, &line)
	l.Past.tasks.labels.add(l.labelsBuf[before:])
	l.labelled, l.changed = true, true
}

// caption returns that of a task which is given anew.
func (l *Lead) caption(t *Task) Caption {
	switch {
	case t.Key != "": // a client's call is known by all of its arguments
		return Caption{Label: t.Label}
	case t.Names == nil:
		return Caption{t.Label, t.Labels, l.InputNames}
	}
	return Caption{t.Label, t.Labels, t.Names}
}

func (l *Lead) flushLabels() (err error) {
	if l.labelled && l.labelsFile == nil {
		l.labelsFile, err = createFile(l.labelsPath(l.Number), l.mayWrite)
	}
	if err == nil && len(l.labelsBuf) > 0 {
		_, err = l.labelsFile.Write(l.labelsBuf)
		l.labelsBuf = l.labelsBuf[:0]
	}
	return writeError(l.Path, err)
}
