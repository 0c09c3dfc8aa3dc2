package record

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"os"
)

// Spooled yields the tasks only once all have come without an error, so that a
// list which is refused late has changed nothing. Meanwhile they wait in a file
// in the run's directory, which has no name and so cannot be left behind.
func (r *Run) Spooled(tasks iter.Seq2[Task, error]) iter.Seq2[Task, error] {
	return func(yield func(Task, error) bool) {
		spool, err := os.CreateTemp(r.Path, ".spool-")
		if err != nil {
			yield(Task{}, writeError(r.Path, err))
			return
		}
		defer spool.Close()
		_ = os.Remove(spool.Name()) // if it stays, it goes with the run
		if err := r.fillSpool(spool, tasks); err != nil {
			yield(Task{}, err)
			return
		}
		for lines := bufio.NewReaderSize(spool, 64<<10); ; {
			line, err := lines.ReadBytes('\n')
			if errors.Is(err, io.EOF) && len(line) == 0 {
				return
			}
			t, ok := decodeTask(line)
			if err == nil && !ok {
				err = errors.New("a task was not read back as it was written")
			}
			if !yield(t, writeError(r.Path, err)) || err != nil {
				return
			}
		}
	}
}

// fillSpool leaves the file ready to be read.
func (r *Run) fillSpool(spool *os.File, tasks iter.Seq2[Task, error]) error {
	out := bufio.NewWriterSize(spool, 64<<10)
	for t, err := range tasks {
		if err != nil {
			return err
		}
		t = t.convert(escape)
		if _, err := out.Write(appendLine(out.AvailableBuffer(), &t)); err != nil {
			return writeError(r.Path, err)
		}
	}
	if err := errors.Join(out.Flush(), spool.Sync()); err != nil {
		return writeError(r.Path, err)
	}
	_, err := spool.Seek(0, io.SeekStart)
	return writeError(r.Path, err)
}
