package record

import (
	"fmt"
	"os"
	"sync"
)

// A Segment is the one file that holds the output of all of a writer's
// attempts. It is made on first use, and is safe for concurrent use.
type Segment struct {
	run  *Run // nil for a temporary segment
	name string

	mu    sync.Mutex
	file  *os.File
	end   int64 // of what has been handed out
	dirty bool
}

// TempSegment returns a segment that belongs to no run and vanishes when closed.
func TempSegment() *Segment { return &Segment{} }

// A stream is the stdout or stderr of one attempt.
type stream struct {
	extents []Extent
	size    int64
	room    int64 // set aside after the last extent
}

// write adds p to the stream. A stream that takes turns with others sets aside
// as much again as it holds, so its extents number only the logarithm of its
// size. Room that stays unused is a hole in the file.
func (s *Segment) write(to *stream, p []byte) error {
	for len(p) > 0 {
		f, err := s.reserve(to, int64(len(p)))
		if err != nil {
			return err
		}
		last, n := &to.extents[len(to.extents)-1], min(int64(len(p)), to.room)
		if _, err := f.WriteAt(p[:n], last[0]+last[1]); err != nil {
			return s.writeError(err)
		}
		last[1] += n
		to.size, to.room, p = to.size+n, to.room-n, p[n:]
	}
	s.mu.Lock()
	s.dirty = true
	s.mu.Unlock()
	return nil
}

// reserve gives the stream some room if it has none.
func (s *Segment) reserve(to *stream, want int64) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		if err := s.create(); err != nil {
			return nil, err
		}
	}
	if to.room == 0 {
		to.room = want
		if n := len(to.extents); n == 0 || to.extents[n-1][0]+to.extents[n-1][1] != s.end {
			to.extents, to.room = append(to.extents, Extent{s.end, 0}), max(want, to.size)
		}
		s.end += to.room
	}
	return s.file, nil
}

func (s *Segment) create() (err error) {
	if s.run == nil {
		if s.file, err = os.CreateTemp("", "jobfan-"); err == nil {
			err = os.Remove(s.file.Name())
		}
		return s.writeError(err)
	}
	if err := s.run.mkdir(outputDir); err != nil {
		return err
	}
	s.file, err = createNew(s.run.path(outputDir, s.name))
	return s.writeError(err)
}

func (s *Segment) writeError(err error) error {
	switch {
	case err == nil:
		return nil
	case s.run == nil:
		return fmt.Errorf("cannot keep the output of tasks (set TMPDIR to a place with room): %w", err)
	}
	return writeError(s.run.Path, err)
}

// Sync makes the output durable and visible to other hosts.
func (s *Segment) Sync() error {
	s.mu.Lock()
	f, dirty := s.file, s.dirty
	s.dirty = false
	s.mu.Unlock()
	if !dirty {
		return nil
	}
	return s.writeError(f.Sync())
}

// Close closes the file.
func (s *Segment) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		return nil
	}
	return s.writeError(s.file.Close())
}
