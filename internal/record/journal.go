package record

import (
	"errors"
	"io/fs"
	"os"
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

	mu     sync.Mutex
	file   *os.File
	buf    []byte
	size   int64
	synced int64
	err    error
}

// ErrTaken says that a journal has a writer already.
var ErrTaken = errors.New("the journal exists already")

// NewJournal makes the named journal. Only one caller ever gets it; the others
// get ErrTaken.
func (r *Run) NewJournal(name string) (*Journal, error) {
	f, err := createNew(r.journalPath(name))
	if errors.Is(err, fs.ErrExist) {
		return nil, ErrTaken
	} else if err != nil {
		return nil, writeError(r.Path, err)
	}
	return &Journal{run: r, name: name, file: f, Segment: &Segment{run: r, name: name}}, nil
}

func (r *Run) journalPath(name string) string { return r.path(journalsDir, name+journalSuffix) }

// Append writes the entries in one piece.
func (j *Journal) Append(entries ...Entry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil {
		return j.err
	}
	j.buf = j.buf[:0]
	for _, e := range entries {
		if e.End != nil && e.End.Detail != "" {
			end := *e.End
			end.Detail = escape(end.Detail)
			e.End = &end
		}
		j.buf = appendLine(j.buf, &e)
	}
	n, err := j.file.Write(j.buf)
	j.size += int64(n)
	j.err = writeError(j.run.Path, err)
	return j.err
}

// Sync makes what was written durable and visible to other hosts: the output
// first, since entries point into it.
func (j *Journal) Sync() error {
	if err := j.Segment.Sync(); err != nil {
		return err
	}
	j.mu.Lock()
	clean := j.synced == j.size
	j.synced = j.size
	j.mu.Unlock()
	if clean {
		return nil
	}
	return writeError(j.run.Path, j.file.Sync())
}

// Close closes the files. It writes no Close entry.
func (j *Journal) Close() error {
	return errors.Join(j.Segment.Close(), writeError(j.run.Path, j.file.Close()))
}

// TimersPath returns what the paths begin with of the files in which this
// writer's attempts leave their timers. Their directory may not exist yet.
func (j *Journal) TimersPath() string { return j.run.path("timers", j.name) }
