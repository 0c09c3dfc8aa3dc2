package record

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/sys/atomicfile"
	"github.com/jobfan/jobfan/internal/sys/pipes"
)

// An Output is the stdout or stderr of an attempt. The zero Output is empty.
type Output struct {
	run     *Run
	segment string
	file    *os.File // of a temporary segment
	extents []Extent
}

// ErrOutputGone says that the record no longer holds an attempt's output.
var ErrOutputGone = errors.New("its output is no longer in the run's record")

// Outputs returns what an attempt printed to this temporary segment.
func (s *Segment) Outputs(p Printed) (stdout, stderr Output) {
	var handle *os.File
	if f := s.opened(); f != nil {
		handle = f.handle // it has no name to be opened anew by, so this never changes
	}
	return Output{file: handle, extents: p.Stdout}, Output{file: handle, extents: p.Stderr}
}

// Outputs returns what an attempt in this run printed.
func (r *Run) Outputs(p Printed) (stdout, stderr Output) {
	return Output{run: r, segment: p.Segment, extents: p.Stdout}, Output{run: r, segment: p.Segment, extents: p.Stderr}
}

// Size returns the bytes of both streams.
func (p Printed) Size() int64 {
	return Output{extents: p.Stdout}.Len() + Output{extents: p.Stderr}.Len()
}

// Locate undoes [Run.Outputs].
func Locate(stdout, stderr Output) Printed {
	return Printed{stdout.segment, stdout.extents, stderr.extents}
}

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

// A Sender is a writer that can take a piece of a file as [pipes.Send] does.
// Output that is to be freed must not be written to one.
type Sender interface {
	Send(from *os.File, offset, size int64) (sent int64)
}

// WriteTo implements io.WriterTo.
func (o Output) WriteTo(w io.Writer) (written int64, err error) {
	if len(o.extents) == 0 {
		return 0, nil
	} else if o.freed() {
		return 0, ErrOutputGone
	}
	// This host may remember a worker's segment as missing, or as shorter than it is.
	for began := time.Now(); ; {
		n, err := o.After(written).writeOnce(w)
		written += n
		if o.freed() { // what was read may have been zeros
			return written, ErrOutputGone
		}
		if !errors.Is(err, ErrOutputGone) || !o.mayYetShow() || !awaitVisible(o.run.path(outputDir, o.segment), began) {
			return written, err
		}
	}
}

// mayYetShow reports whether the output is that of a worker which has written
// lately. It allows as much again for the difference between two hosts' clocks.
func (o Output) mayYetShow() bool {
	if o.run == nil || IsCoordinator(o.segment) {
		return false
	}
	journal, err := os.Stat(o.run.journalPath(o.segment))
	return err == nil && time.Since(journal.ModTime()) < 2*VisibilityLag
}

func (o Output) writeOnce(w io.Writer) (written int64, err error) {
	from := &reader{file: o.file}
	if o.file == nil {
		if from, err = openReader(o.run.path(outputDir, o.segment)); errors.Is(err, fs.ErrNotExist) {
			return 0, ErrOutputGone
		} else if err != nil {
			return 0, err
		}
		defer from.close()
	}
	var source io.ReaderAt = from
	if o.file != nil { // which is shared, and must stay open
		source = o.file
	}
	buf := copyBuffers.Get().(*[128 << 10]byte)
	defer copyBuffers.Put(buf)
	for _, e := range o.extents {
		if sender, ok := w.(Sender); ok && e[1] >= pipes.Size {
			sent := sender.Send(from.file, e[0], e[1])
			written, e = written+sent, Extent{e[0] + sent, e[1] - sent}
		}
		// The wrapper hides w's ReadFrom, which would allocate a buffer for each task.
		n, err := io.CopyBuffer(struct{ io.Writer }{w}, io.NewSectionReader(source, e[0], e[1]), buf[:])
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

const freedFile = "output.freed"

// BeginFreeing tells other readers of the run that its output may be freed from now on.
// Through r, what has not been freed can still be read.
func (r *Run) BeginFreeing() error {
	r.frees = true
	return writeError(r.Path, retry(r.Path, func() error { return os.WriteFile(r.path(freedFile), nil, fileMode) }))
}

// OutputFreed reports whether BeginFreeing was called for the run.
func (r *Run) OutputFreed() bool {
	if !r.HasFormat2() {
		return false
	}
	_, err := os.Stat(r.path(freedFile))
	return err == nil
}

func (o Output) freed() bool { return o.run != nil && !o.run.frees && o.run.OutputFreed() }

// TrimOutput keeps only the first limit bytes of the run's output.
func (r *Run) TrimOutput(limit int64) error {
	segments, err := names(r.path(outputDir))
	for _, name := range segments {
		path := r.path(outputDir, name)
		if info, statErr := os.Stat(path); statErr == nil {
			if info.Size() > limit {
				err = errors.Join(err, keepFirst(path, limit))
			}
			limit = max(0, limit-info.Size())
		}
	}
	return err
}

// keepFirst replaces a file by its start. Truncating it would zero pages that
// may still be lent to the pipe that they were printed to.
func keepFirst(path string, size int64) error {
	whole, err := os.Open(path)
	if err != nil {
		return err
	}
	defer whole.Close()
	err = atomicfile.Write(path, fileMode, func(f *os.File) error {
		_, err := io.CopyN(f, whole, size)
		return err
	})
	if err != nil { // a disk with no room for the copy needs the space the most
		return os.Remove(path)
	}
	return nil
}
