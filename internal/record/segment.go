package record

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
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

// Outputs returns what an attempt printed to this temporary segment.
func (s *Segment) Outputs(p Printed) (stdout, stderr Output) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Output{file: s.file, extents: p.Stdout}, Output{file: s.file, extents: p.Stderr}
}

// Outputs returns what an attempt in this run printed.
func (r *Run) Outputs(p Printed) (stdout, stderr Output) {
	return Output{run: r, segment: p.Segment, extents: p.Stdout}, Output{run: r, segment: p.Segment, extents: p.Stderr}
}

// Locate undoes [Run.Outputs].
func Locate(stdout, stderr Output) Printed {
	return Printed{stdout.segment, stdout.extents, stderr.extents}
}

// An Output is the stdout or stderr of an attempt. The zero Output is empty.
type Output struct {
	run     *Run
	segment string
	file    *os.File // of a temporary segment
	extents []Extent
}

// ErrOutputGone says that the record no longer holds an attempt's output.
var ErrOutputGone = errors.New("its output is no longer in the run's record")

// Len returns the size in bytes.
func (o Output) Len() (size int64) {
	for _, e := range o.extents {
		size += e[1]
	}
	return size
}

// After returns the output without its first n bytes.
func (o Output) After(n int64) Output {
	for len(o.extents) > 0 && n >= o.extents[0][1] {
		n, o.extents = n-o.extents[0][1], o.extents[1:]
	}
	if n > 0 && len(o.extents) > 0 {
		o.extents = append([]Extent{{o.extents[0][0] + n, o.extents[0][1] - n}}, o.extents[1:]...)
	}
	return o
}

// First returns the first n bytes of the output.
func (o Output) First(n int64) Output {
	for i, e := range o.extents {
		if n <= e[1] {
			o.extents = append(o.extents[:i:i], Extent{e[0], n})
			break
		}
		n -= e[1]
	}
	return o
}

var copyBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// WriteTo implements io.WriterTo.
func (o Output) WriteTo(w io.Writer) (written int64, err error) {
	if len(o.extents) == 0 {
		return 0, nil
	}
	f := o.file
	if f == nil {
		if f, err = os.Open(o.run.path(outputDir, o.segment)); errors.Is(err, fs.ErrNotExist) {
			return 0, ErrOutputGone
		} else if err != nil {
			return 0, err
		}
		defer f.Close()
	}
	buf := copyBuffers.Get().(*[128 << 10]byte)
	defer copyBuffers.Put(buf)
	for _, e := range o.extents {
		// The wrapper hides w's ReadFrom, which would allocate a buffer for each task.
		n, err := io.CopyBuffer(struct{ io.Writer }{w}, io.NewSectionReader(f, e[0], e[1]), buf[:])
		if written += n; err != nil {
			return written, err
		} else if n < e[1] {
			return written, ErrOutputGone
		}
	}
	return written, nil
}

// Free gives the output's disk space back, where the file system can. It reads
// as zeros afterwards.
func (o Output) Free() {
	if o.run == nil || o.Len() < 4096 { // less than a block frees nothing
		return
	}
	if f, err := os.OpenFile(o.run.path(outputDir, o.segment), os.O_WRONLY, 0); err == nil {
		defer f.Close()
		for _, e := range o.extents {
			punchHole(f, e)
		}
	}
}

// TrimOutput keeps only the first limit bytes of the run's output.
func (r *Run) TrimOutput(limit int64) error {
	segments, err := names(r.path(outputDir))
	for _, name := range segments {
		path := r.path(outputDir, name)
		if info, statErr := os.Stat(path); statErr == nil {
			if info.Size() > limit {
				err = errors.Join(err, os.Truncate(path, limit))
			}
			limit = max(0, limit-info.Size())
		}
	}
	return err
}
