package record

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

// ErrCancelRequested is a reason for which a lead's context ends.
var ErrCancelRequested = errors.New("jobfan cancel was called")

// A Lead is the right to add to a run, which one process holds at a time. It
// is safe for concurrent use.
type Lead struct {
	*Run
	// Number is this coordinator's.
	Number int
	// Job is the Slurm job that was submitted to run it, if one was.
	Job string
	// Previous is the coordinator before it, as it was last seen.
	Previous Coordinator
	// Past is the record as it stood when the lead was taken.
	Past *History
	// KeepFailures lets failed and cancelled tasks stand as well as successes:
	// the run goes on, and nothing is tried anew. Set it before the first Add.
	KeepFailures bool
	// OneList says that the first input to end is the whole list, so that Slurm
	// jobs need not go on with tasks that it lacks.
	OneList bool
	// Resize is laid over the own resources of the tasks that are added by id.
	Resize map[string]string
	// Discarded says that the run is removed at its end, so no successor could take it up.
	Discarded bool
	// Casual lets results on a local disk count without a sync. It is for a run
	// that nobody is likely to come back to.
	Casual bool
	// Holding says that tasks on the list wait for others, so that workers should expect more.
	Holding atomic.Bool

	journal *Journal
	ctx     context.Context
	end     context.CancelCauseFunc
	stop    func() // ends the upkeep, and waits for it

	hasRequests chan struct{}
	waits       waitsNote
	// checked is when the lead was last seen to be ours, as Micros, and replaced says that it is not.
	checked  atomic.Int64
	replaced atomic.Bool
	pipeline atomic.Pointer[Lead]
	// stopRidingOut ends its patience with the file system.
	stopRidingOut func()

	mu       sync.Mutex
	state    *state
	unsaved  int // entries since the last summary
	released bool
	intake
}

// Lead makes this process the run's coordinator. The error is a *LedError if
// another is at work.
func (r *Run) Lead(ctx context.Context) (*Lead, error) { return r.LeadAs(ctx, Candidate{}) }

// LeadAs is Lead for a process that knows of Slurm's jobs.
func (r *Run) LeadAs(ctx context.Context, as Candidate) (*Lead, error) {
	if r.only != nil {
		r = &Run{Path: r.Path, Info: r.Info}
	}
	previous, err := r.takeNumber(ctx, as)
	if err != nil {
		return nil, err
	}
	number := previous.Number + 1
	l := &Lead{Run: r, Number: number, Job: as.Job, Previous: previous, hasRequests: make(chan struct{}, 1)}
	l.retried, l.grown, l.briefings = map[int]Try{}, map[int]map[string]string{}, map[int]*Briefing{}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	l.checked.Store(int64(Now()))
	l.stopRidingOut = (&patience{dir: r.Path, ctx: ctx, lead: l}).begin()
	if err = l.Refresh(); err == nil {
		l.journal, err = l.NewJournal(coordinatorName(number))
	}
	if err != nil {
		l.stopRidingOut()
		_ = r.writeBeat(number, true) // it would mostly fail for the same reason
		return nil, err
	}
	l.state, l.unsaved = l.Past.state.clone(), len(l.Past.state.cells)

	quit := make(chan struct{})
	var upkeep sync.WaitGroup
	upkeep.Go(func() { l.keepUp(quit) })
	l.stop = sync.OnceFunc(func() { close(quit); upkeep.Wait() })
	return l, nil
}

// Context ends when the coordinator must stop: on ErrCancelRequested, on
// ErrReplaced, or when the record cannot be read or written.
func (l *Lead) Context() context.Context { return l.ctx }

// Segment returns the segment for the output of tasks that this process runs.
func (l *Lead) Segment() *Segment { return l.journal.Segment }

// Append writes entries to the coordinator's journal.
func (l *Lead) Append(entries ...Entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.append(entries)
}

func (l *Lead) append(entries []Entry) error {
	if l.released {
		return os.ErrClosed
	}
	if err := l.journal.Append(entries...); err != nil {
		return err
	}
	for _, e := range entries {
		e.Writer = l.journal.name
		l.apply(e)
	}
	l.state.Read[l.journal.name] = position{Offset: l.journal.file.size}
	return nil
}

func (l *Lead) apply(e Entry) {
	l.state.apply(e)
	l.unsaved++
	if e.End != nil && e.End.State != Succeeded && len(e.End.Grown) > 0 {
		l.grown[e.End.Task] = e.End.Grown
	}
}

// Poll calls fn for the entries that other writers have added since Past, or
// since the last call.
func (l *Lead) Poll(fn func(Entry)) error {
	writers, err := l.writers()
	for _, name := range writers {
		l.mu.Lock()
		at := l.state.Read[name]
		l.mu.Unlock()
		if name == l.journal.name || at.Closed {
			continue
		}
		at, readErr := l.readJournal(name, at, decodeEntry, func(e Entry) {
			l.mu.Lock()
			l.apply(e)
			l.mu.Unlock()
			fn(e)
		})
		l.mu.Lock()
		l.state.Read[name] = at
		l.mu.Unlock()
		err = errors.Join(err, readErr)
	}
	return err
}

// Uncache makes the next Poll see all that a writer has added, where this host
// would go by a size that it remembers. It costs a call to the file server.
func (l *Lead) Uncache(writer string) { relearnSize(l.journalPath(writer)) }

// Counts counts the tasks that were added so far, and says whether that is all of them.
func (l *Lead) Counts() (c Counts, complete bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.present().Counts(), l.complete
}

// present returns a status of the tasks that were added so far. It is valid while l.mu is held.
func (l *Lead) present() *Status {
	s := *l.state
	s.List.Tasks = l.listed
	return &Status{Coordinator: Coordinator{Number: l.Number, Alive: true}, state: &s}
}

// Status returns where the tasks stand that were added so far.
func (l *Lead) Status() *Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.state.clone()
	s.List = Listing{Coordinator: l.Number, Tasks: slices.Clone(l.listed), Complete: l.complete}
	return &Status{Coordinator: Coordinator{Number: l.Number, Alive: true}, state: s}
}

// Index returns a task's position on the list, from 0.
func (l *Lead) Index(id int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.listed.Index(id)
}

// Attempts returns a number that rises whenever one of the run's tasks is run.
func (l *Lead) Attempts() (sum int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.state.cells {
		if sum += c.attempt(); c.phase() == queued { // that one may never be made
			sum--
		}
	}
	return sum
}

// Close records that the run has ended, and gives up the lead. Tasks that have
// not ended count as cancelled from then on.
// A run whose jobs may still be in Slurm's queue has not ended.
func (l *Lead) Close() error { return l.Fail(nil) }

// Fail is Close for a run that ends because jobfan could not do its part, if why is not nil.
func (l *Lead) Fail(why error) error {
	if len(l.Submissions()) > 0 {
		return l.Leave()
	}
	last := Close{Coordinator: l.Number}
	if why != nil {
		last.Error = why.Error()
	}
	return l.release(Entry{Close: &last})
}

// Refresh reads Past again, so that it has what Slurm jobs did since the lead
// was taken. Call it before the first Add.
func (l *Lead) Refresh() error {
	past, err := l.History()
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	past.Coordinator = Coordinator{Number: l.Number - 1}
	clear(l.retried)
	l.Past, l.known, l.stored, l.lastID = past, nil, past.Reader(), past.lastID
	return nil
}

// A View lets a reader keep up with a run that this process leads.
type View struct {
	Run *Run
	// Entries starts at those which the lead had not seen yet.
	Entries *Follower
	Tasks   *TaskReader
}

// View returns a new view of the run.
func (l *Lead) View() View {
	l.mu.Lock()
	defer l.mu.Unlock()
	return View{l.Run, &Follower{l.Run, maps.Clone(l.state.Read), decodeEntry}, l.Past.Reader()}
}

// Restore gives up the lead, and leaves the run ended or not as it found it.
func (l *Lead) Restore() error {
	if l.Past.Ended() {
		return l.release(Entry{Close: &Close{Coordinator: l.Number, Error: l.Past.Fatal()}})
	}
	return l.Leave()
}

// Leave gives up the lead of a run that goes on, for the next coordinator.
func (l *Lead) Leave() error { return l.release() }

func (l *Lead) release(last ...Entry) error {
	l.stop()
	l.mu.Lock()
	if l.released {
		l.mu.Unlock()
		return nil
	}
	err := l.flush()
	if err == nil {
		err = l.append(last)
	}
	l.released = true
	l.mu.Unlock()
	defer l.stopRidingOut()
	defer l.end(os.ErrClosed)
	errs := []error{err}
	if !l.Casual {
		errs = append(errs, l.Sync())
	}
	errs = append(errs, l.closeTasks(), l.saveSummary(), l.journal.Close())
	if l.Replaced() {
		return ErrReplaced
	}
	for _, err := range append(errs, l.writeBeat(l.Number, true)) {
		if err != nil {
			return err // on a full disk the others only repeat it
		}
	}
	return nil
}

// Submissions returns the arrays whose jobs may still be in Slurm's queue, oldest first.
func (l *Lead) Submissions() []Submission {
	l.mu.Lock()
	defer l.mu.Unlock()
	return (&Status{state: l.state}).Submissions()
}

// TimersPath is [Journal.TimersPath] for the tasks that this process runs.
func (l *Lead) TimersPath() string { return l.journal.TimersPath() }
