package record

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/jobfan/jobfan/executor"
)

// A History is a run's Status with the way to each task and its last entry.
// It is safe for concurrent use.
type History struct {
	*Status
	run     *Run
	tasks   *taskIndex
	lastID  int
	writers []string
	numbers map[string]int // of the writers
	places  []place        // by id
	// jobEntries are the claims and closes of workers, for adopting their jobs.
	jobEntries []Entry

	mu     sync.Mutex
	window window

	// reports are read when Metrics first needs them.
	reports struct {
		once   sync.Once
		byTask map[int][]*attemptReport
		err    error
	}
}

// A place is a journal's index in writers, above 40 bits of offset.
type place uint64

const offsetBits = 40

// Track returns an empty history of all the run's tasks, for an onlooker that calls Update again and again.
func (r *Run) Track() *History {
	whole := *r
	whole.only = nil
	return whole.emptyHistory()
}

func (r *Run) emptyHistory() *History {
	return &History{Status: &Status{state: newState()}, run: r, tasks: &taskIndex{run: r, resized: map[int]Resize{}}, numbers: map[string]int{}}
}

// Update reads what has been recorded since, and shows fn each entry, with the task whose standing it
// now gives, or 0. Of a start or a success, fn may get only the first fields. No other call may overlap it.
func (h *History) Update(fn func(e Entry, task int)) error {
	var tasksErr error
	var wg sync.WaitGroup
	wg.Go(func() { h.lastID, tasksErr = h.tasks.read() })
	s, writer := h.state, -1
	status, err := h.run.readStatus(s, func(e Entry) {
		if e.Resize != nil {
			h.tasks.resize(*e.Resize)
		}
		id := s.apply(e)
		if id != 0 {
			if writer < 0 || h.writers[writer] != e.Writer {
				writer = h.numberOf(e.Writer)
			}
			h.places = grown(h.places, id)
			h.places[id] = place(writer)<<offsetBits | place(e.offset)
		}
		fn(e, id)
	})
	if wg.Wait(); status != nil {
		h.Status = status
	}
	return errors.Join(err, tasksErr)
}

func (h *History) numberOf(writer string) int {
	if _, known := h.numbers[writer]; !known {
		h.numbers[writer], h.writers = len(h.writers), append(h.writers, writer)
	}
	return h.numbers[writer]
}

// History reads the whole record, which takes a second or two for a million tasks.
func (r *Run) History() (*History, error) {
	h := r.emptyHistory()
	s := h.state
	if err := h.Update(func(e Entry, _ int) {
		if e.Enter != nil || e.Claim != nil || e.Close != nil {
			h.jobEntries = append(h.jobEntries, e)
		}
	}); err != nil {
		return nil, err
	}
	// A listed task has no line if a crash cut the file, or if it was added a moment ago.
	listed := s.List.Tasks
	s.List.Tasks = nil
	for id := range listed.All() {
		if _, ok := h.tasks.find(id); ok {
			s.List.Tasks.Add(id)
		} else {
			s.List.Complete = false
		}
		h.lastID = max(h.lastID, id)
	}
	h.lastID = max(h.lastID, len(s.cells)-1)
	return h, nil
}

// Holds reports whether the record has a task, and its success.
func (h *History) Holds(id int) bool {
	_, stored := h.tasks.find(id)
	return stored && h.state.cell(id).phase() == succeeded
}

// Reader returns a reader for the stored tasks.
func (h *History) Reader() *TaskReader { return &TaskReader{index: h.tasks} }

// Stored yields the present list of tasks by their ids alone, as Lead.Add takes them back.
func (h *History) Stored() iter.Seq2[Task, error] {
	return func(yield func(Task, error) bool) {
		for id := range h.state.List.Tasks.All() {
			if !yield(Task{ID: id}, nil) {
				return
			}
		}
	}
}

// JobEntries returns the Enter, Claim and Close entries of all writers.
func (h *History) JobEntries() []Entry { return h.jobEntries }

// Last returns the entry that gives a task's standing: a Queue, a Start or an
// End. For a task that has none it is the zero Entry.
func (h *History) Last(id int) (Entry, error) {
	if h.state.cell(id).phase() == untouched {
		return Entry{}, nil
	}
	writer, offset := h.writers[h.places[id]>>offsetBits], int64(h.places[id]&(1<<offsetBits-1))
	h.mu.Lock()
	defer h.mu.Unlock()
	line, err := h.window.line(h.run.journalPath(writer), offset)
	if err != nil {
		return Entry{}, fmt.Errorf("cannot read the record of task %d: %w", id, err)
	}
	e, ok := decodeEntry(line)
	if !ok {
		return Entry{}, fmt.Errorf("the record of task %d has changed on disk", id)
	}
	e.Writer = writer
	return e, nil
}

// A window is the piece of a journal that was read last. Tasks are mostly asked
// for in order, and then most of their entries lie in it.
type window struct {
	path   string
	offset int64
	data   []byte
}

func (w *window) line(path string, offset int64) ([]byte, error) {
	for size := 16 << 10; ; size *= 4 {
		if at := offset - w.offset; w.path == path && at >= 0 && at < int64(len(w.data)) {
			if n := slices.Index(w.data[at:], '\n'); n >= 0 {
				return w.data[at:][:n], nil
			}
		}
		data := slices.Grow(w.data[:0], size)[:size]
		from := max(0, offset-4<<10) // tasks that run side by side end a little out of order
		n, err := readAt(path, data, from)
		*w = window{path, from, data[:n]}
		if err != nil && !slices.Contains(w.data[min(int(offset-from), n):], '\n') {
			return nil, err
		}
	}
}

// Result returns a task as far as it has come. Err is nil unless its standing
// is Failed or Cancelled.
func (h *History) Result(tasks *TaskReader, id int) (executor.Result, error) {
	t, err := tasks.Task(id)
	if err != nil {
		return executor.Result{}, err
	}
	last, err := h.Last(id)
	end := End{Attempt: Attempt{Task: id}}
	switch {
	case last.End != nil:
		end = *last.End
	case last.Start != nil:
		end.Attempt = *last.Start
	}
	standing := h.Standing(id)
	if standing.State != end.State {
		end.Detail = "" // it explains an attempt that was not the last word
	}
	end.State, end.Try.Attempt = standing.State, standing.Attempts
	r := end.Result(t, h.state.Marks.Reason(id))
	// Output that is gone shows when it is read, and so does a value, as an empty one.
	if attachErr := h.run.Attach(&r, &end); !errors.Is(attachErr, ErrOutputGone) {
		err = errors.Join(err, attachErr)
	}
	return r, err
}
