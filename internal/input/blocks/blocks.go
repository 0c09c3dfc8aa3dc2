// Package blocks cuts a file or a stream into blocks at the ends of records, for the stdin of tasks.
// Call [Open], and then [Input.Give].
package blocks

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/pipes"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// An Input is an open file or stream. It serves one goroutine.
type Input struct {
	// File is what a regular file was like when it was opened. It is nil for a stream, whose blocks must be kept.
	File *record.Source

	name string
	// start is where the input begins in the File.
	start  int64
	cutter *cutter
	begun  bool
	header []byte
	file   *os.File
	// later names the files that follow this one.
	later []string
	// hands holds the blocks that Rule.Hands has made, and dealt counts the bytes of those that were taken.
	hands []*os.File
	dealt int64
}

// Open opens a file, or stdin if path is "-". Nothing is read yet, and the file stays open.
func Open(path string, stdin *os.File, rule Rule) (_ *Input, err error) {
	in, f := &Input{name: path}, stdin
	if path == "-" {
		in.name, path = "stdin", "/dev/stdin"
	} else if f, err = os.Open(path); err != nil {
		return nil, in.unreadable(err)
	}
	info, err := f.Stat()
	if err != nil {
		return nil, in.unreadable(err)
	} else if info.IsDir() {
		return nil, in.unreadable(errors.New("it is a directory"))
	}
	in.file, in.cutter = f, newCutter(f, rule)
	if path = lastingPath(path, info); path == "" || rule.Bare || rule.Hands > 0 {
		if conn, err := f.SyscallConn(); err == nil {
			_ = conn.Control(func(fd uintptr) { pipes.Widen(int(fd)) })
		}
		return in, nil
	}
	if in.start, err = f.Seek(0, io.SeekCurrent); err == nil {
		in.File, err = record.SourceAt(path)
	}
	if err != nil {
		return nil, in.unreadable(err)
	}
	in.cutter.from = io.LimitReader(f, in.File.Size-in.start) // or tasks that add to it would never end
	return in, nil
}

// Then adds regular files that are cut after this one, each with its own header.
func (in *Input) Then(paths []string) { in.later = paths }

// openNext goes on to the next of those files.
func (in *Input) openNext() error {
	in.file.Close()
	next, err := Open(in.later[0], nil, in.cutter.Rule)
	if err != nil {
		return err
	} else if next.File == nil || in.File == nil {
		return next.unreadable(errors.New("it has been emptied or moved"))
	}
	next.File.Time = 0 // it says nothing of the other files
	next.later = in.later[1:]
	*in = *next
	return nil
}

// lastingPath returns the path by which another process finds an open file, or "" if it is no regular one that has a name.
func lastingPath(path string, info fs.FileInfo) string {
	// The files of /proc say that they are empty.
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return ""
	}
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if found, statErr := os.Stat(path); err != nil || statErr != nil || !os.SameFile(info, found) || filepath.Dir(path) == "/dev/fd" {
		return ""
	}
	return path
}

func (in *Input) unreadable(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return usage.Errorf("cannot read %s: %w", in.name, err)
}

// Give yields the tasks, which are endless, each with a block as its Input, until the input ends.
// By the rule [Whole], they come to an end instead. A task with no command is left out, with its block.
// Unless they are nil, cut stands in for Next, and ended is called after the last block.
func (in *Input) Give(tasks iter.Seq2[executor.Task, error], cut func() (*record.Block, error), ended func() error) iter.Seq2[executor.Task, error] {
	if cut == nil {
		cut = func() (*record.Block, error) { return in.Next(io.Discard) }
	}
	give := in.giveEach
	if in.cutter.shared {
		give = share
	}
	return func(yield func(executor.Task, error) bool) {
		whole, err := give(tasks, cut, func(t executor.Task) bool { return yield(t, nil) })
		if whole && ended != nil {
			err = ended()
		}
		if err != nil {
			yield(executor.Task{}, err)
		}
	}
}

// giveEach gives each task a block of its own, and reports whether it came to the end of the input.
func (in *Input) giveEach(tasks iter.Seq2[executor.Task, error], cut func() (*record.Block, error), yield func(executor.Task) bool) (bool, error) {
	next, stop := iter.Pull2(tasks)
	defer stop()
	for {
		if more, err := in.more(); !more {
			return err == nil, err
		}
		task, err, _ := next()
		if err == nil && len(task.Args) == 0 {
			if _, err = in.Skip(); err == nil {
				continue
			}
		} else if err == nil {
			var block *record.Block
			if block, err = cut(); err == nil && block.Size() == 0 { // Rule.Bare has left nothing of it
				continue
			}
			task.Input = block
		}
		if err != nil || !yield(task) {
			return false, err
		}
	}
}

// share gives one block to all the tasks, and reports whether it came to their end.
func share(tasks iter.Seq2[executor.Task, error], cut func() (*record.Block, error), yield func(executor.Task) bool) (bool, error) {
	block, err := cut()
	if err != nil {
		return false, err
	}
	block.Shared = true
	for task, err := range tasks {
		if block.Size() > 0 {
			task.Input = block
		}
		if err != nil || !yield(task) {
			return false, err
		}
	}
	return true, nil
}

// Skip passes over a block, and reports whether there was one.
func (in *Input) Skip() (bool, error) {
	if more, err := in.more(); !more {
		return false, err
	}
	_, err := in.take(io.Discard)
	return true, in.explain(err)
}

// more waits until it is known whether there is another block.
func (in *Input) more() (bool, error) {
	empty, err := in.cutter.exhausted()
	if !in.begun && err == nil {
		in.begun = true
		if err := in.checkKind(); err != nil {
			return false, err
		}
		if in.header, err = in.cutter.header(); err == nil {
			empty, err = in.cutter.exhausted()
		}
	}
	if in.cutter.Hands > 0 && err == nil {
		err = in.deal()
		return len(in.hands) > 0 && err == nil, err
	}
	if empty && err == nil && len(in.later) > 0 {
		if err := in.openNext(); err != nil {
			return false, err
		}
		return in.more()
	}
	return !empty && err == nil, in.explain(err)
}

// checkKind looks at the first bytes.
func (in *Input) checkKind() error {
	if !in.cutter.Strict {
		return nil
	}
	for _, kind := range [...]struct{ mark, name, program string }{
		{"\x1f\x8b", "compressed", "zcat"}, {"\x28\xb5\x2f\xfd", "compressed", "zstdcat"}, {"\xfd7zXZ\x00", "compressed", "xzcat"},
		{"BZh91AY&SY", "compressed", "bzcat"}, {"PK\x03\x04", "an archive", "funzip"},
		{"\xff\xfe", "UTF-16", "iconv -f UTF-16 -t UTF-8"}, {"\xfe\xff", "UTF-16", "iconv -f UTF-16 -t UTF-8"},
	} {
		if bytes.HasPrefix(in.cutter.held, []byte(kind.mark)) {
			return usage.Errorf("%s is %s, so a block of it would be of no use: pipe it in through %s", in.name, kind.name, kind.program)
		}
	}
	return nil
}

// Next cuts a block, and writes it to keep, header and all.
func (in *Input) Next(keep io.Writer) (*record.Block, error) {
	sink := &sink{to: keep, digest: xxhash.New()}
	var from int64
	_, err := sink.Write(in.header)
	if err == nil {
		from, err = in.take(sink)
	}
	if sink.err != nil {
		return nil, sink.err
	} else if err != nil {
		return nil, in.explain(err)
	}
	b := &record.Block{Header: record.Extent{in.start, int64(len(in.header))}, Body: record.Extent{in.start + from, sink.size - int64(len(in.header))}, Hash: sink.digest.Sum64()}
	if in.File != nil {
		b.Path = in.File.Path
	}
	return b, nil
}

type sink struct {
	to     io.Writer
	digest *xxhash.Digest
	size   int64
	err    error
}

func (s *sink) Write(p []byte) (n int, _ error) {
	if len(p) > 0 {
		if s.digest != nil {
			_, _ = s.digest.Write(p)
		}
		n, s.err = s.to.Write(p)
		s.size += int64(n)
	}
	return n, s.err
}

func (in *Input) explain(err error) error {
	c := in.cutter
	where := fmt.Sprintf("the record after byte %d of %s", in.start+c.offset, in.name)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errLongRecord) && (c.Patterns != nil || c.HeaderPattern != nil && in.header == nil):
		return usage.Errorf("%s is longer than the %d MiB that one may take: check the regular expression", where, c.longest>>20)
	case errors.Is(err, errLongRecord):
		return usage.Errorf("%s is longer than the %d MiB that one may take: see that it is text, and that its lines end in %q", where, c.longest>>20, c.joint)
	case errors.Is(err, errCutRecord):
		return usage.Errorf("%s is the last, and has %s of %d: the input was cut short, or a line was lost or added; check it, and --record-lines",
			where, units.Count(c.linesHeld(), "line"), c.Lines)
	}
	return in.unreadable(err)
}
