package record

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/segmentio/encoding/json"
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

func decodeEntry(line []byte) (e Entry, ok bool) {
	if json.Unmarshal(line, &e) != nil {
		return Entry{}, false
	}
	if e.End != nil {
		e.End.Detail = unescape(e.End.Detail)
	}
	return e, true
}

// A Follower reads each entry of a run's journals once, as they appear. The
// entries of one journal come in order; those of two may not.
type Follower struct {
	run    *Run
	read   map[string]position
	decode func(line []byte) (Entry, bool)
}

// A position is how far a journal has been read.
type position struct {
	Offset int64 `json:"offset"`
	Closed bool  `json:"closed,omitempty"`
}

// Follow returns a follower that starts at the beginning.
func (r *Run) Follow() *Follower { return &Follower{r, map[string]position{}, decodeEntry} }

// Poll calls fn for the entries that have appeared since the last call.
func (f *Follower) Poll(fn func(Entry)) error {
	writers, err := f.run.writers()
	for _, name := range writers {
		if f.read[name], err = f.run.readJournal(name, f.read[name], f.decode, fn); err != nil {
			break
		}
	}
	return err
}

// writers lists the journals. A listing shows a new file on NFS sooner than a
// look-up of its name would, once that has failed.
func (r *Run) writers() ([]string, error) {
	files, err := names(r.path(journalsDir))
	writers := files[:0]
	for _, file := range files {
		if name, ok := strings.CutSuffix(file, journalSuffix); ok {
			writers = append(writers, name)
		}
	}
	return writers, err
}

func (r *Run) readJournal(name string, at position, decode func([]byte) (Entry, bool), fn func(Entry)) (position, error) {
	if at.Closed {
		return at, nil
	}
	var err error
	at.Offset, err = eachLine(r.journalPath(name), at.Offset, func(line []byte, offset int64) bool {
		// A damaged entry is passed over: at worst its task runs again.
		if e, ok := decode(line); ok {
			e.Writer, e.offset = name, offset
			at.Closed = e.Close != nil
			fn(e)
		}
		return true
	})
	if errors.Is(err, fs.ErrNotExist) { // listed, but this host still remembers it as missing
		err = nil
	}
	return at, err
}
