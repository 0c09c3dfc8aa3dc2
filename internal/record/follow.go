package record

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/segmentio/encoding/json"
)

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

// A Bookmark is how far a follower has read, in a form that can be stored.
type Bookmark string

// FollowFrom returns a follower that goes on where another stood.
func (r *Run) FollowFrom(b Bookmark) *Follower {
	f := r.Follow()
	if b != "" && json.Unmarshal([]byte(b), &f.read) != nil {
		return r.Follow()
	}
	return f
}

// Bookmark returns where the follower stands.
func (f *Follower) Bookmark() Bookmark { return Bookmark(appendLine(nil, &f.read)) }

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
	// What a coordinator last wrote decides what its successor and a request's sender do. A worker's record is waited for.
	if IsCoordinator(name) {
		relearnSize(r.journalPath(name))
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

func decodeEntry(line []byte) (e Entry, ok bool) {
	if json.Unmarshal(line, &e) != nil {
		return Entry{}, false
	}
	if e.End != nil {
		e.End.Detail = unescape(e.End.Detail)
	}
	return e, true
}
