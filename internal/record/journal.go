package record

import (
	"errors"
	"io/fs"
	"sync"
)

const journalSuffix = ".jsonl"

// A Journal is one writer's entries and output. It is safe for concurrent use.
// After a failed write it refuses all others, so that no entry follows a torn one.
type Journal struct {
	// Segment holds the output that the entries point to.
	Segment *Segment

	run  *Run
	name string

	mu   sync.Mutex
	file *file
	buf  []byte
}

// ErrTaken says that a journal has a writer already.
var ErrTaken = errors.New("the journal exists already")

// NewJournal makes the named journal. Only one caller ever gets it; the others
// get ErrTaken.
func (r *Run) NewJournal(name string) (*Journal, error) { return r.newJournal(name, nil) }

// NewJournal is [Run.NewJournal] for a journal that takes nothing once the lead is lost.
func (l *Lead) NewJournal(name string) (*Journal, error) { return l.newJournal(name, l.mayWrite) }

func (r *Run) newJournal(name string, allowed func() error) (*Journal, error) {
	f, err := createFile(r.journalPath(name), allowed)
	if errors.Is(err, fs.ErrExist) {
		return nil, ErrTaken
	} else if err != nil {
		return nil, writeError(r.Path, err)
	}
	return &Journal{run: r, name: name, file: f, Segment: &Segment{run: r, name: name, allowed: allowed}}, nil
}

func (r *Run) journalPath(name string) string { return r.path(journalsDir, name+journalSuffix) }

// Append writes the entries in one piece.
func (j *Journal) Append(entries ...Entry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.buf = j.buf[:0]
	for _, e := range entries {
		if e.End != nil && e.End.Detail != "" {
			end := *e.End
			end.Detail = escape(end.Detail)
			e.End = &end
		}
		j.buf = appendEntry(j.buf, &e)
	}
	_, err := j.file.Write(j.buf)
	return writeError(j.run.Path, err)
}

// appendEntry is appendLine for an entry. An encoder is built at its first use, and one for all kinds of
// entry takes a twentieth of a short run's time. So the kinds that every run has are encoded by themselves.
func appendEntry(buf []byte, e *Entry) []byte {
	switch {
	case e.Start != nil:
		buf = appendLine(append(buf, `{"start":`...), e.Start)
	case e.End != nil:
		buf = appendLine(append(buf, `{"end":`...), e.End)
	case e.List != nil:
		buf = appendLine(append(buf, `{"list":`...), e.List)
	case e.Close != nil:
		buf = appendLine(append(buf, `{"close":`...), e.Close)
	default:
		return appendLine(buf, e)
	}
	return append(buf[:len(buf)-1], "}\n"...)
}

// BuildEncoders builds those that a run's first task needs, for a caller with time to spare.
func BuildEncoders() {
	appendLine(nil, &Task{})
	for _, e := range []Entry{{List: &Listing{}}, {Start: &Attempt{}}, {End: &End{}}, {Close: &Close{}}} {
		appendEntry(nil, &e)
	}
}

// Sync makes what was written durable and visible to other hosts: the output
// first, since entries point into it.
func (j *Journal) Sync() error {
	if err := j.Segment.Sync(); err != nil {
		return err
	}
	return writeError(j.run.Path, j.file.Sync())
}

// Close closes the files. It writes no Close entry.
func (j *Journal) Close() error {
	return errors.Join(j.Segment.Close(), writeError(j.run.Path, j.file.Close()))
}

// TimersPath returns what the paths begin with of the files in which this
// writer's attempts leave their timers. Their directory may not exist yet.
func (j *Journal) TimersPath() string { return j.run.timersPath(j.name) }

func (r *Run) timersPath(writer string) string { return r.path("timers", writer) }
