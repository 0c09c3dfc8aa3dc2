package record

import (
	"slices"
	"strconv"
)

// A JobFinder says which Slurm job a task is in, before the task has ended.
// Its zero value is ready for use, by one goroutine.
type JobFinder struct {
	// parts holds, for each batch that was read, the part of each task. A packed batch has none.
	parts map[BatchID]map[int]int
}

// Find returns the job in which a task runs, or else the latest in the queue that is for it alone, or "".
func (f *JobFinder) Find(l *Lead, id int) string {
	if job := l.jobRunning(id); job != "" {
		return job
	}
	for _, s := range slices.Backward(l.Submissions()) {
		if s.ID == "" || s.Allocation != "" {
			continue
		}
		if part, found := f.partsOf(l.Run, s.Batch)[id]; found {
			return s.ID + "_" + strconv.Itoa(part)
		}
	}
	return ""
}

func (f *JobFinder) partsOf(run *Run, id BatchID) map[int]int {
	if parts, known := f.parts[id]; known {
		return parts
	}
	batch, err := run.Batch(id)
	if err != nil {
		return nil // the next question may do better
	}
	parts := map[int]int{}
	if batch.Worker.Packed {
		batch.Parts = nil
	}
	for part, spans := range batch.Parts {
		for _, span := range spans {
			for i := range span.Count {
				parts[span.First+i] = part
			}
		}
	}
	if f.parts == nil {
		f.parts = map[BatchID]map[int]int{}
	}
	f.parts[id] = parts
	return parts
}
