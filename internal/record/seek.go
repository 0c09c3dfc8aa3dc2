package record

import (
	"bufio"
	"errors"
	"io"
	"math"
	"slices"
)

// SeekTasks returns a reader that needs no index, and finds each task by bisecting
// the files. It suits a few tasks of a large run, and sees those that are stored
// later. It knows nothing of resources that have changed.
func (r *Run) SeekTasks() *TaskReader {
	return &TaskReader{index: &taskIndex{run: r, sparse: true}}
}

// seek returns a block that begins with a task's line. It is as long as an index would make it.
func (x *taskIndex) seek(id int) (block, error) {
	files, err := x.run.numbered("tasks.", ".jsonl")
	if err == nil {
		err = x.labels.read(x.run)
	}
	if err != nil {
		return block{}, err
	}
	for _, file := range slices.Backward(files) {
		path := x.run.tasksPath(file)
		from, found, err := bisect(path, id)
		if err != nil {
			return block{}, err
		} else if !found {
			continue
		}
		b := block{first: id, file: file}
		_, err = eachLine(path, from, func(line []byte, offset int64) bool {
			own, _ := numberAfter(line, `{"task":`)
			if b.count == 0 && own != id {
				return own < id
			} else if b.count == 0 {
				b.offset = offset
			} else if own != id+b.count || b.size+int64(len(line)) > blockSize {
				return false
			}
			b.count, b.size = b.count+1, b.size+int64(len(line))
			return true
		})
		if err != nil || b.count > 0 {
			return b, err
		}
	}
	return block{}, ErrTaskGone
}

// bisect returns the offset of a line at or shortly before a task's, unless the file begins after that.
func bisect(path string, id int) (from int64, found bool, err error) {
	f := &reader{path: path}
	defer f.close()
	lines := bufio.NewReaderSize(nil, 1<<10)
	// probe returns the first task whose line begins after an offset, or at 0. Past the end it is the greatest.
	probe := func(offset int64) (id int, at int64, err error) {
		lines.Reset(io.NewSectionReader(f, offset, math.MaxInt64-offset))
		for begins := offset == 0; ; {
			piece, err := lines.ReadSlice('\n')
			if errors.Is(err, io.EOF) {
				return math.MaxInt, 0, nil
			} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				return 0, 0, err
			}
			if id, _ := numberAfter(piece, `{"task":`); begins && id > 0 {
				return id, offset, nil
			}
			offset, begins = offset+int64(len(piece)), err == nil
		}
	}
	first, _, err := probe(0)
	if err != nil || first > id {
		return 0, false, err
	}
	// The file grows, so its end is found as the task is: by doubling the step, and then halving it.
	for step, growing := int64(blockSize), true; step >= blockSize; {
		own, at, err := probe(from + step)
		if err != nil {
			return 0, false, err
		}
		if own <= id {
			from = at
		}
		if growing = growing && own <= id; growing {
			step *= 2
		} else {
			step /= 2
		}
	}
	return from, true, nil
}
