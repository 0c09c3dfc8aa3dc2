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
	// allowed is that of its file.
	allowed func() error

	mu   sync.Mutex
	file *file
	end  int64 // of what has been handed out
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
		if err := f.writeAt(p[:n], last[0]+last[1]); err != nil {
			return s.writeError(err)
		}
		last[1] += n
		to.size, to.room, p = to.size+n, to.room-n, p[n:]
	}
	return nil
}

// reserve gives the stream some room if it has none.
func (s *Segment) reserve(to *stream, want int64) (*file, error) {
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
		temp, err := os.CreateTemp("", "jobfan-")
		if err == nil {
			s.file, err = &file{path: temp.Name(), handle: temp, local: onLocalDisk(temp)}, os.Remove(temp.Name())
		}
		return s.writeError(err)
	}
	if s.allowed != nil {
		if err := s.allowed(); err != nil {
			return err
		}
	}
	if err = makeDir(s.run.path(outputDir)); err == nil {
		s.file, err = createFile(s.run.path(outputDir, s.name), s.allowed)
	}
	return s.writeError(err)
}

// opened returns nil if nothing was ever written.
func (s *Segment) opened() *file {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.file
}

// OnLocalDisk reports whether the output lies where a write is refused at once or not at all.
func (s *Segment) OnLocalDisk() bool {
	f := s.opened()
	return f != nil && f.local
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
	if f := s.opened(); f != nil {
		return s.writeError(f.Sync())
	}
	return nil
}

// Close closes the file.
func (s *Segment) Close() error {
	if f := s.opened(); f != nil {
		return s.writeError(f.Close())
	}
	return nil
}
