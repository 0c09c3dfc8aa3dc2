package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sort"
	"strconv"
	"sync"
	"time"

	"github.com/segmentio/encoding/json"
)

// blockSize trades the memory of the index against the bytes read for one task.
const blockSize = 16 << 10

// A block is consecutive lines of one tasks file, with consecutive ids.
type block struct {
	first, count int
	file         int // the number of the coordinator that wrote it
	offset, size int64
}

// A taskIndex finds a task's line. Ids rise through the files, which come in
// order of their coordinators.
type taskIndex struct {
	run     *Run
	mu      sync.Mutex
	blocks  []block
	resized map[int]Resize
	labels  relabels
	// sparse says that it has no blocks, and seeks each.
	sparse  bool
	namings []naming // set by read alone
}

func (r *Run) tasksPath(file int) string { return r.path("tasks." + strconv.Itoa(file) + ".jsonl") }

func (x *taskIndex) add(id, file int, offset int64, size int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if n := len(x.blocks); n > 0 {
		b := &x.blocks[n-1]
		if b.file == file && b.first+b.count == id && b.offset+b.size == offset && b.size+int64(size) <= blockSize {
			b.count, b.size = b.count+1, b.size+int64(size)
			return
		}
	}
	x.blocks = append(x.blocks, block{id, 1, file, offset, int64(size)})
}

func (x *taskIndex) resize(r Resize) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if r.Coordinator >= x.resized[r.Task].Coordinator {
		x.resized[r.Task] = r
	}
}

func (x *taskIndex) resources(t *Task) map[string]string {
	x.mu.Lock()
	defer x.mu.Unlock()
	if r, ok := x.resized[t.ID]; ok {
		return r.Resources
	}
	return t.Resources
}

func (x *taskIndex) find(id int) (block, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	i := sort.Search(len(x.blocks), func(i int) bool { return id < x.blocks[i].first+x.blocks[i].count })
	if i == len(x.blocks) || id < x.blocks[i].first {
		return block{}, false
	}
	return x.blocks[i], true
}

// read indexes the stored tasks that it does not know yet, and returns the highest id.
func (x *taskIndex) read() (last int, err error) {
	r := x.run
	files, err := r.numbered("tasks.", ".jsonl")
	if err != nil {
		return 0, err
	}
	var known block
	if n := len(x.blocks); n > 0 {
		known = x.blocks[n-1]
		last = known.first + known.count - 1
	}
	for _, file := range files {
		from := int64(0)
		switch n := len(x.namings); {
		case file < known.file:
			continue
		case file == known.file:
			from = known.offset + known.size
		case n == 0 || x.namings[n-1].first <= last: // or else the last has no task yet
			x.namings = append(x.namings, naming{first: last + 1})
		}
		_, err := eachLine(r.tasksPath(file), from, func(line []byte, offset int64) bool {
			if id, rest := numberAfter(line, `{"task":`); id > last && id <= maxTasks {
				last = id
				x.add(id, file, offset, len(line))
				x.noteNames(id, rest)
			}
			return true
		})
		if err != nil {
			return 0, err
		}
	}
	return last, x.labels.read(r)
}

// decodeTask is the main cost of resuming a large run. So the strings share one
// copy of the line, and the usual few words share one allocation.
func decodeTask(line []byte) (Task, bool) {
	d := new(struct {
		task         Task
		args, labels [3]string
	})
	t := &d.task
	t.Args, t.Labels = d.args[:0], d.labels[:0]
	if rest, err := json.Parse(bytes.Clone(line), t, json.DontCopyString); err != nil || len(rest) > 0 {
		return Task{}, false
	}
	if len(t.Args) == 0 {
		t.Args = nil
	}
	if len(t.Labels) == 0 {
		t.Labels = nil
	}
	if bytes.IndexByte(line, '\\') < 0 {
		return *t, true
	}
	return t.convert(unescape), true
}

// ErrTaskGone is wrapped by the error for a task that has no line, or none yet.
var ErrTaskGone = errors.New("is missing from the run's record")

// A TaskReader reads stored tasks, fastest in order. It serves one goroutine.
type TaskReader struct {
	index *taskIndex
	first int
	lines [][]byte
	buf   []byte
}

// Tasks returns a reader for the tasks that are stored by now. It reads no journal.
func (r *Run) Tasks() (*TaskReader, error) {
	index := &taskIndex{run: r}
	_, err := index.read()
	return &TaskReader{index: index}, err
}

// Task returns the task with this id. Its Try is zero.
func (tr *TaskReader) Task(id int) (Task, error) {
	line, err := tr.line(id)
	if err != nil {
		return Task{ID: id}, err
	}
	t, ok := decodeTask(line)
	if !ok || t.ID != id {
		tr.lines = tr.lines[:0] // it may yet be written again
		return Task{ID: id}, fmt.Errorf("task %d %w", id, ErrTaskGone)
	}
	t.Resources = tr.index.resources(&t)
	tr.index.labels.update(&t)
	return t, nil
}

func (tr *TaskReader) line(id int) ([]byte, error) {
	if id < tr.first || id >= tr.first+len(tr.lines) {
		if err := tr.load(id); err != nil {
			return nil, fmt.Errorf("task %d %w", id, err)
		}
	}
	return tr.lines[id-tr.first], nil
}

func (tr *TaskReader) load(id int) error {
	b, ok := tr.index.find(id)
	if tr.index.sparse {
		var err error
		if b, err = tr.index.seek(id); err != nil {
			return err
		}
	} else if !ok {
		return ErrTaskGone
	}
	tr.buf, tr.lines = slices.Grow(tr.buf[:0], int(b.size))[:b.size], tr.lines[:0]
	// The end of the last block may not be written yet; a short read shows below.
	n, err := readAt(tr.index.run.tasksPath(b.file), tr.buf, b.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("cannot be read: %w", err)
	}
	tr.first = b.first
	for line := range bytes.Lines(tr.buf[:n]) {
		if bytes.HasSuffix(line, []byte("\n")) {
			tr.lines = append(tr.lines, line)
		}
	}
	if id >= tr.first+len(tr.lines) {
		return ErrTaskGone
	}
	return nil
}

// A Span is consecutive tasks that are at the same attempt.
type Span struct {
	First int `json:"first"`
	Count int `json:"count"`
	Try   Try `json:"try"`
	// File and Offset give a line at or shortly before the first task's.
	File   int   `json:"file"`
	Offset int64 `json:"offset"`
}

// EachTask calls fn for the span's tasks, until it returns false. It needs no
// index, so a worker starts as fast in a run of a million tasks as in one of ten.
func (r *Run) EachTask(s Span, fn func(Task) bool) error {
	next, stopped := s.First, false
	path, offset := r.tasksPath(s.File), s.Offset
	// This host may remember the file as missing, or as shorter than it is.
	for missed, began := 0, time.Now(); ; {
		var err error
		offset, err = eachLine(path, offset, func(line []byte, _ int64) bool {
			if t, ok := decodeTask(line); ok && t.ID == next {
				t.Try = s.Try
				next++
				stopped = !fn(t)
			}
			return !stopped && next < s.First+s.Count
		})
		if stopped || next == s.First+s.Count || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
		if missed != next {
			missed, began = next, time.Now()
		}
		if !awaitVisible(path, began) {
			return fmt.Errorf("task %d %w", next, ErrTaskGone)
		}
	}
}
