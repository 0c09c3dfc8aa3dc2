package record

import (
	"bytes"
	"strconv"
	"sync"

	"github.com/segmentio/encoding/json"
)

// A task's line is never written again, so a label that has changed lies in a file
// of its own. In a journal, only a read of all entries would find it. The file is
// made with the first label, so a run with none has no labels to compare.

type relabel struct {
	Task  int  `json:"task"`
	Label Text `json:"label"`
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

// of returns the label that a stored task has now.
func (x *relabels) of(t *Task) string {
	x.mu.Lock()
	defer x.mu.Unlock()
	if t.ID >= len(x.ends) || x.ends[t.ID] == 0 {
		return t.Label
	}
	line := x.lines[:x.ends[t.ID]-1]
	var r relabel
	if json.Unmarshal(line[bytes.LastIndexByte(line, '\n')+1:], &r) != nil {
		return t.Label
	}
	return string(r.Label)
}

// HasLabel reports whether a task is stored as one that was given this label, or with "" none.
func (tr *TaskReader) HasLabel(id int, label string) bool {
	stored, err := tr.Task(id)
	return err == nil && stored.Label == cutLabel(label)
}

// Relabel gives a stored task a label, or with "" takes its label away.
func (l *Lead) Relabel(id int, label string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.relabel(id, label)
}

func (l *Lead) relabel(id int, label string) {
	if label == "" && !l.labelled && len(l.Past.tasks.labels.offsets) == 0 {
		return
	}
	if l.stored.HasLabel(id, label) {
		return
	}
	before := len(l.labelsBuf)
	l.labelsBuf = appendLine(l.labelsBuf, &relabel{id, Text(cutLabel(label))})
	l.Past.tasks.labels.add(l.labelsBuf[before:])
	l.labelled, l.changed = true, true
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
