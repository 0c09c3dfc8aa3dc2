package engine

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/sys/clock"
)

// A fileRecord is what a run's record knows of dependents. One that is seen at once
// to be up to date keeps the number of its success. Any other keeps that of its
// unfinished self, or gets a new one, to which a success is carried if it proves
// to be up to date after all. A nil fileRecord is that of a run with no record.
type fileRecord struct {
	lead *record.Lead
	// hashing has a token for each slow verdict that is under way.
	hashing chan struct{}

	// Engine.admitting guards these, which are read when the first dependent comes.
	// unfinished holds, by identity, the stored tasks that had not succeeded, and that no dependent has taken yet.
	unfinished map[string]int
	// inJobs holds the identities of those that live jobs may run, and jobWriters their numbers by the paths that they write.
	inJobs     map[int]string
	jobWriters map[record.Text][]int
	// repeats counts the tasks that write nothing, by identity.
	repeats map[string]int
	// lastWriter holds the highest number that was given to a writer of each path.
	lastWriter map[record.Text]int
	reader     *record.TaskReader

	pastMu sync.Mutex
	past   *graph.Past

	mu sync.Mutex
	// open holds the dependents that a request may retry, and retries the future of each task's last retry.
	open    map[int]*dependent
	retries map[int]*executor.Future
}

// A listing is how the record has a dependent.
type listing struct {
	id       int
	identity string
	// inJob says that a job of an earlier coordinator's may run it. Such jobs may
	// also run the obsolete tasks, which write its files, and must be ended first.
	inJob    bool
	obsolete record.TaskSet
}

func newFileRecord(lead *record.Lead) *fileRecord {
	const mostHashing = 8
	return &fileRecord{lead: lead, hashing: make(chan struct{}, mostHashing), open: map[int]*dependent{}, retries: map[int]*executor.Future{}}
}

func (r *fileRecord) read() error {
	past, err := graph.ReadPast(r.lead.Run)
	if err != nil {
		return err
	}
	briefed, err := r.briefedToJobs()
	if err != nil {
		return err
	}
	r.inJobs, r.jobWriters, r.lastWriter = map[int]string{}, map[record.Text][]int{}, map[record.Text]int{}
	r.reader = r.lead.Past.Reader()
	unfinished := map[string]int{}
	for id := range r.lead.Past.Listed().Union(briefed).All() {
		if r.lead.Past.Standing(id).State == record.Succeeded {
			continue
		}
		t, err := r.reader.Task(id)
		if err != nil {
			return err
		} else if t.Files == nil || (r.lead.Past.Standing(id).Dropped && past.Overtaken(&t)) {
			continue
		}
		identity := graph.Identify(&t)
		if unfinished[identity] = id; briefed.Has(id) && !r.lead.Past.Settled(id) {
			r.inJobs[id] = identity
			for _, target := range t.Files.Writes {
				r.jobWriters[target.Path] = append(r.jobWriters[target.Path], id)
			}
		}
	}
	r.pastMu.Lock()
	defer r.pastMu.Unlock()
	r.past, r.unfinished, r.repeats = past, unfinished, map[string]int{}
	return nil
}

// briefedToJobs returns the tasks with Files in the batches that jobs of earlier coordinators can reach.
func (r *fileRecord) briefedToJobs() (tasks record.TaskSet, err error) {
	var ids []int
	read := map[record.BatchID]bool{}
	for _, s := range r.lead.Past.Submissions() {
		for at := s.Batch; !read[at]; at = at.Next() {
			read[at] = true
			b, err := r.lead.Batch(at)
			if errors.Is(err, fs.ErrNotExist) || (err != nil && at == s.Batch) { // no worker can read it either
				break
			} else if err != nil {
				return nil, err
			}
			if ids = slices.AppendSeq(ids, maps.Keys(b.Briefings)); !b.Worker.Packed {
				break
			}
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		tasks.Add(id)
	}
	return tasks, nil
}

// recognise finds a dependent's unfinished self, and the tasks in jobs that it makes obsolete. It needs Engine.admitting.
func (r *fileRecord) recognise(d *dependent) error {
	if r == nil {
		return nil
	} else if r.unfinished == nil {
		if err := r.read(); err != nil {
			return err
		}
	}
	files := d.task.Files
	if len(files.Writes) == 0 {
		files.Repeat = r.repeats[d.identity]
		r.repeats[d.identity]++
		d.identity = graph.Identify(&d.task)
	}
	d.id = r.unfinished[d.identity]
	delete(r.unfinished, d.identity)
	for _, target := range files.Writes {
		if d.id < r.lastWriter[target.Path] { // the record tells by their numbers which of two wrote a path last
			d.id = 0
		}
	}
	_, d.inJob = r.inJobs[d.id]
	delete(r.inJobs, d.id)
	for _, target := range files.Writes {
		for _, id := range r.jobWriters[target.Path] {
			if identity, live := r.inJobs[id]; live {
				d.obsolete.Add(id)
				delete(r.inJobs, id)
				delete(r.unfinished, identity)
			}
		}
	}
	return nil
}

// list numbers a dependent, and reports whether its recorded result stands. now may be nil. It needs Engine.admitting.
func (r *fileRecord) list(d *dependent, now *verdict) (stands bool, err error) {
	marks := r.lead.Marks()
	switch {
	case now == nil, marks.Dropped.Has(d.id):
	case now.brief == nil && !r.isRepeat(d):
		d.id = now.success.Task
	case now.afresh:
		d.id = 0
	}
	if d.id, stands, err = r.lead.AddAs(d.id, d.task); err != nil {
		return false, err
	}
	for _, target := range d.task.Files.Writes {
		r.lastWriter[target.Path] = d.id
	}
	return stands, nil
}

// isRepeat reports whether an earlier dependent writes a file of this one, and so may have taken the number of its success.
func (r *fileRecord) isRepeat(d *dependent) bool {
	return slices.ContainsFunc(d.task.Files.Writes, func(target record.Target) bool { return r.lastWriter[target.Path] != 0 })
}

// single needs the futures of d to have ended.
func (r *fileRecord) single(d *dependent) (*graph.Single, error) {
	basis := basisOf(d.after)
	r.pastMu.Lock()
	defer r.pastMu.Unlock()
	return r.past.Single(&d.task, basis, r.lead.Number)
}

func (r *fileRecord) learn(t *record.Task, end *record.End) {
	r.pastMu.Lock()
	defer r.pastMu.Unlock()
	if r.past != nil {
		r.past.Learn(t, end)
	}
}

// save spares the next executor the journals, unless jobs may still add to them.
func (r *fileRecord) save() {
	if r == nil {
		return
	}
	r.pastMu.Lock()
	defer r.pastMu.Unlock()
	if r.past != nil && len(r.lead.Submissions()) == 0 {
		_ = r.past.Save(r.lead) // the journals say it all again
	}
}

// mark adds to the run's marks.
func (r *fileRecord) mark(more record.Marks) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	marks := r.lead.Marks()
	marks.Cancelled, marks.Dropped = marks.Cancelled.Union(more.Cancelled), marks.Dropped.Union(more.Dropped)
	return r.lead.SaveMarks("", marks, nil)
}

// evict cancels tasks that jobs of earlier coordinators have, and waits until no attempt at them can write a file.
func (e *Engine) evict(ctx context.Context, tasks record.TaskSet) error {
	if len(tasks) == 0 {
		return nil
	}
	if err := e.files.mark(record.Marks{Cancelled: tasks}); err != nil {
		return err
	}
	if applied := e.steer(nil); applied != nil {
		select {
		case <-applied:
		case <-ctx.Done():
		}
	}
	for began := time.Now(); slices.ContainsFunc(slices.Collect(tasks.All()), e.Lead.Status().InJob) && len(e.Lead.Submissions()) > 0; {
		if err := clock.Sleep(ctx, clock.Pause(began, time.Second)); err != nil {
			return err
		}
	}
	e.files.pastMu.Lock()
	defer e.files.pastMu.Unlock()
	return errors.Join(ctx.Err(), e.files.past.CatchUp())
}

// keep remembers a dependent for a retry, until forget is called with its number.
func (r *fileRecord) keep(d *dependent) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.open[d.id] = d
	}
}

func (r *fileRecord) forget(id int) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.open, id)
	}
}

// noteRetry returns the dependent that a task was, or nil.
func (r *fileRecord) noteRetry(id int, future *executor.Future) *dependent {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retries[id] = future
	return r.open[id]
}

func (r *fileRecord) retryOf(id int) *executor.Future {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.retries[id]
}

func hasCheckpoint(e *Engine, id int) bool {
	return id != 0 && runner.HasCheckpoint(runner.CheckpointDir(e.Place.Checkpoints, id))
}
