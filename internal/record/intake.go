package record

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// intake is the part of a Lead that takes tasks into the record.
type intake struct {
	known  *knownTasks // read when it is first needed
	stored *TaskReader
	lastID int

	tasksFile *file
	tasksSize int64 // with what is in tasksBuf
	tasksBuf  []byte
	intakeErr error
	// InputNames, if set before the first Add, are the Names of the tasks that have none. lastNames are those of the last that was stored.
	InputNames, lastNames []string

	labelled   bool // it has given some task a label, or taken one away
	labelsFile *file
	labelsBuf  []byte

	listed   Ranges // all that Add was given
	unlisted Ranges // the end of listed that the journal lacks
	complete bool   // no input is known to follow
	// openEnded says that more may follow all the same, so that the journal must not call the list complete.
	openEnded bool
	// earlier is then the list of the last coordinator, and departed says that listed is no part of it.
	earlier  TaskSet
	departed bool
	changed  bool    // since the last flush
	requeued []Entry // not yet in the journal

	// Past does not know these: the next attempts at tasks that a request has
	// queued again, and the sizes that retries have grown since.
	retried map[int]Try
	grown   map[int]map[string]string
	// inherited are the tasks that another run has dropped, and newDrops those of them that the journal lacks.
	inherited *knownTasks
	newDrops  TaskSet

	briefings map[int]*Briefing
	// hasBlocks says that the list is of blocks, whose input may go on otherwise than it did before.
	hasBlocks bool
	// relisted says that unlisted replaces the journal's list.
	relisted bool
}

// Add puts a task on the run's list and returns its id: the one it had before,
// if the run knows it. done says that its recorded result stands, so that it
// must not run. A task with an id is the stored one.
func (l *Lead) Add(t Task) (id int, done bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		return 0, false, os.ErrClosed
	}
	if id = t.ID; id == 0 {
		if l.known == nil {
			l.known = loadKnown(l.Past)
		}
		id = l.known.take(&t)
	}
	return l.add(id, t)
}

// AddAs is Add for a caller that knows which stored task t is. With an id of 0 it is a new one, whatever its content.
func (l *Lead) AddAs(id int, t Task) (_ int, done bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		return 0, false, os.ErrClosed
	}
	return l.add(id, t)
}

// Relist replaces the list with tasks that were all added.
func (l *Lead) Relist(tasks Ranges) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(tasks, l.listed) {
		l.listed, l.unlisted, l.relisted, l.changed = tasks, slices.Clone(tasks), true, true
	}
}

// Carry records a success for a task that was added, and need not run.
func (l *Lead) Carry(id int, end End) error {
	if strings.Contains(end.Segment, "/") { // the way to another stage's segment leads through this directory
		if err := l.mkdir(outputDir); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	end.Task, end.State, l.changed = id, Succeeded, true
	if l.requeued = append(l.requeued, Entry{End: &end}); len(l.requeued) >= 512 {
		return l.flush()
	}
	return nil
}

func (l *Lead) add(id int, t Task) (_ int, done bool, err error) {
	if (t.Files != nil || t.Container != "" || t.Stdin != nil) && !l.HasFormat2() {
		if err := l.MarkFormat2(); err != nil {
			return 0, false, err
		}
	}
	if id != 0 {
		if t.ID == 0 {
			l.relabel(id, l.caption(&t))
		}
		done, err = l.readmit(id, t)
	} else {
		id, err = l.store(t)
		if done = l.inherited != nil && l.inherited.take(&t) != 0; done {
			l.newDrops.Add(id)
		}
	}
	if err == nil && t.Stdin != nil && t.Stdin.Path == "" {
		err = l.placeBlock(id, done, t.Stdin.Shared)
	}
	if err != nil {
		return 0, false, err
	}
	l.hasBlocks = l.hasBlocks || t.Stdin != nil
	l.listed.Add(id)
	l.unlisted.Add(id)
	l.complete, l.changed = false, true
	l.departed = l.departed || !l.earlier.Has(id)
	if len(l.tasksBuf)+len(l.labelsBuf) >= 64<<10 || len(l.requeued) >= 512 {
		err = l.flush()
	}
	return id, done, err
}

func (l *Lead) store(t Task) (int, error) {
	if l.lastID >= maxTasks {
		return 0, usage.Errorf("a run holds at most %d tasks: split the input, or give each task several inputs", maxTasks)
	}
	l.lastID++
	t.Label, l.labelled = cutLabel(t.Label), l.labelled || t.Label != ""
	t = t.convert(escape)
	t.ID = l.lastID
	before := len(l.tasksBuf)
	l.tasksBuf = appendLine(l.tasksBuf, &t)
	if t.Names == nil {
		t.Names = l.InputNames
	}
	if !slices.Equal(t.Names, l.lastNames) {
		l.tasksBuf, l.lastNames = withNames(l.tasksBuf, before, t.Names), t.Names
	}
	size := len(l.tasksBuf) - before
	l.Past.tasks.add(t.ID, l.Number, l.tasksSize, size)
	l.tasksSize += int64(size)
	return t.ID, nil
}

// readmit takes back a task that the run knows.
func (l *Lead) readmit(id int, t Task) (done bool, err error) {
	p := l.Past.state.cell(id).phase()
	if p == succeeded || (l.KeepFailures && p >= cancelled) || l.state.Marks.Reason(id) != nil {
		return true, nil
	}
	if err := l.resize(id, t); err != nil {
		return false, err
	}
	if p >= cancelled || p == startedHere {
		try, err := l.pastTry(id)
		l.requeued = append(l.requeued, Entry{Queue: &Attempt{Task: id, Try: try}})
		return false, err
	}
	return false, nil
}

// resize records that a known task now asks for other resources than it did.
func (l *Lead) resize(id int, t Task) error {
	if byID := t.ID != 0; (byID && len(l.Resize) == 0) || (!byID && len(t.Resources) == 0 && l.known != nil && !l.known.haveResources) {
		return nil
	}
	stored, err := l.stored.Task(id)
	if t.ID != 0 && len(stored.Resources) > 0 {
		t.Resources = resource.Merge(stored.Resources, l.Resize)
	}
	if err == nil && !maps.Equal(stored.Resources, t.Resources) {
		resize := Resize{l.Number, id, t.Resources}
		l.Past.tasks.resize(resize)
		l.requeued = append(l.requeued, Entry{Resize: &resize})
	}
	return err
}

// pastTry returns the attempt that follows a task's Past. A task that had ended
// gets its retries afresh, and keeps the sizes that they had grown to.
func (l *Lead) pastTry(id int) (Try, error) {
	last, err := l.Past.Last(id)
	try := Try{Attempt: 1}
	switch {
	case last.Queue != nil:
		try = last.Queue.Try
	case last.Start != nil:
		try = last.Start.Try
		try.Attempt++
	case last.End != nil && last.End.Next != nil:
		try = *last.End.Next
	case last.End != nil:
		try = Try{Attempt: last.End.Try.Attempt + 1, Grown: last.End.Grown}
	}
	return try, err
}

// Task returns a task that was added, ready for its next attempt.
func (l *Lead) Task(tasks *TaskReader, id int) (Task, error) {
	l.mu.Lock()
	err := l.flush()
	try, retried := l.retried[id]
	briefing := l.briefings[id]
	l.mu.Unlock()
	if err != nil {
		return Task{ID: id}, err
	}
	t, err := tasks.Task(id)
	if errors.Is(err, ErrTaskGone) { // a shared file system may have dropped its line; a sync writes that again, or says why not
		if err = l.Sync(); err == nil {
			t, err = tasks.Task(id)
		}
	}
	if t.Try, t.Briefing = try, briefing; err == nil && !retried {
		t.Try, err = l.pastTry(id)
	}
	return t, err
}

// Result returns the result of a task that Add has called done.
func (l *Lead) Result(tasks *TaskReader, id int) (executor.Result, error) {
	if l.Past.Settled(id) {
		return l.Past.Result(tasks, id)
	}
	if err := l.Flush(); err != nil { // it may have been stored only now
		return executor.Result{}, err
	}
	r, err := l.Past.Result(tasks, id)
	marks := l.Marks()
	r.Err = Cancellation(marks.Reason(id))
	return r, err
}

// Complete records that the input has ended.
func (l *Lead) Complete() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.complete, l.changed = true, true
}

// DoubtEnd takes that back, also if it is yet to be said.
func (l *Lead) DoubtEnd() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.openEnded = true; l.hasBlocks && !l.released {
		l.complete, l.changed = false, true
		_ = l.flush() // its error stays for the next
	}
}

// Flush writes out the tasks that were added.
func (l *Lead) Flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.flush()
}

func (l *Lead) flush() error {
	if !l.changed || l.intakeErr != nil {
		return l.intakeErr
	}
	l.changed = false
	if l.intakeErr = l.flushLabels(); l.intakeErr == nil {
		l.intakeErr = l.flushTasks()
	}
	if l.intakeErr != nil {
		return l.intakeErr
	}
	entries := l.requeued
	l.requeued = nil
	if len(l.newDrops) > 0 {
		m := l.state.Marks
		m.Coordinator, m.Dropped, l.newDrops = l.Number, m.Dropped.Union(l.newDrops), nil
		entries = append(entries, Entry{Marks: &m})
	}
	// As long as the list repeats the old one, the old one stays in force, so an
	// interrupted resume forgets nothing. A program may repeat it in any order.
	complete := l.complete && !l.openEnded
	if l.state.List.Coordinator == l.Number || complete || l.hasBlocks || (l.departed && !l.state.List.Tasks.startsWith(l.listed)) {
		entries = slices.Insert(entries, 0, Entry{List: &Listing{l.Number, l.unlisted, complete, l.relisted}})
		l.unlisted, l.relisted = nil, false
	}
	if len(entries) > 0 {
		l.intakeErr = l.append(entries)
	}
	return l.intakeErr
}

func (l *Lead) flushTasks() (err error) {
	if len(l.tasksBuf) == 0 {
		return nil
	}
	if l.tasksFile == nil {
		if l.tasksFile, err = createFile(l.tasksPath(l.Number), l.mayWrite); err != nil {
			return writeError(l.Path, err)
		}
	}
	_, err = l.tasksFile.Write(l.tasksBuf)
	l.tasksBuf = l.tasksBuf[:0]
	return writeError(l.Path, err)
}

func (l *Lead) closeTasks() (err error) {
	for _, f := range []*file{l.tasksFile, l.labelsFile} {
		if f != nil {
			err = errors.Join(err, writeError(l.Path, f.Close()))
		}
	}
	return err
}
