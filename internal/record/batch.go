package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"time"
)

// A BatchID names a batch. A series is the batches of one coordinator that
// need the same kind of job; they count from 1.
type BatchID struct {
	Coordinator int `json:"coordinator"`
	Series      int `json:"series"`
	Number      int `json:"number"`
}

func (id BatchID) String() string {
	return fmt.Sprintf("%d-%d-%d", id.Coordinator, id.Series, id.Number)
}

// ParseBatchID reads what String wrote.
func ParseBatchID(text string) (id BatchID, err error) {
	_, err = fmt.Sscanf(text, "%d-%d-%d", &id.Coordinator, &id.Series, &id.Number)
	return id, err
}

// Next returns the id of the batch that follows in the series.
func (id BatchID) Next() BatchID {
	id.Number++
	return id
}

// Origin returns batch 0, which names the series.
func (id BatchID) Origin() BatchID {
	id.Number = 0
	return id
}

// A Batch is a fixed list of attempts for Slurm jobs to make.
type Batch struct {
	ID     BatchID `json:"id"`
	Worker Worker  `json:"worker"`
	// Parts are what is taken at a time: by the job with that index in its
	// array, or, if the jobs are packed, by whichever claims it first.
	Parts [][]Span `json:"parts"`
	// Briefings are by the tasks' numbers.
	Briefings map[int]*Briefing `json:"briefings,omitempty"`
	// Linger is how long a worker with nothing to do waits for the next batch.
	Linger Micros `json:"linger,omitempty"`
	// Workers is the most that may be waiting so. The more they are, the less often each looks.
	Workers int `json:"workers,omitempty"`
}

// Worker is how the jobs of a series run their tasks.
type Worker struct {
	Packed bool `json:"packed,omitempty"`
	// Steerable says that it obeys all Orders. Those of the first release knew only Drain, Retired and Cancel.
	Steerable bool `json:"steerable,omitempty"`
	// Slots is the number on each node. With Fill it is only a limit, if not 0,
	// and there are as many as fit.
	Slots int  `json:"slots"`
	Fill  bool `json:"fill,omitempty"`
	Nodes int  `json:"nodes"`
	// Resources are those of one task.
	Resources map[string]string `json:"resources,omitempty"`
	// Hold says that Slurm's TERM can reach a task before its worker.
	Hold bool `json:"hold,omitempty"`

	WorkDir     Text   `json:"work_dir"`
	Setup       []Text `json:"setup,omitempty"`
	Timeout     Micros `json:"timeout,omitempty"`
	LoadTimeout Micros `json:"load_timeout,omitempty"`
	Grace       Micros `json:"grace,omitempty"`
	Delay       Micros `json:"delay,omitempty"`
	Retries     int    `json:"retries,omitempty"`
	RetryDelay  Micros `json:"retry_delay,omitempty"`
	MaxFailures int    `json:"max_failures,omitempty"`

	CheckpointSignal int    `json:"checkpoint_signal,omitempty"`
	CheckpointLead   Micros `json:"checkpoint_lead,omitempty"`
	// Checkpoints holds the directory of each task.
	Checkpoints Text `json:"checkpoints,omitempty"`
}

func (r *Run) batchPath(id BatchID) string { return r.path(batchesDir, id.String()+".json") }

func (r *Run) claimPath(c Claim) string {
	return r.path(batchesDir, c.Batch.String()+".claim."+strconv.Itoa(c.Part))
}

// SlurmDir returns the directory for the jobs' own output.
func (r *Run) SlurmDir() string { return r.path(slurmDir) }

// WriteBatch shows a batch to the workers. It fills in where the tasks of its
// spans lie, and splits a span that crosses from one file into the next.
func (l *Lead) WriteBatch(b Batch) error {
	if err := l.Sync(); err != nil {
		return err
	}
	// Workers make none of these: each would ask the file server for it again.
	for _, dir := range []string{batchesDir, slurmDir, outputDir} {
		if err := l.mkdir(dir); err != nil {
			return err
		}
	}
	parts := make([][]Span, len(b.Parts))
	for i, spans := range b.Parts {
		for _, s := range spans {
			for id, end := s.First, s.First+s.Count; id < end; {
				at, ok := l.Past.tasks.find(id)
				if !ok {
					return fmt.Errorf("task %d %w", id, ErrTaskGone)
				}
				count := min(end, at.first+at.count) - id
				if n := len(parts[i]); id > s.First && parts[i][n-1].File == at.file {
					parts[i][n-1].Count += count
				} else {
					parts[i] = append(parts[i], Span{id, count, s.Try, at.file, at.offset})
				}
				id += count
			}
		}
	}
	b.Parts, b.Briefings = parts, l.briefingsOf(parts)
	return l.replace(l.batchPath(b.ID), appendLine(nil, &b))
}

func (l *Lead) briefingsOf(parts [][]Span) map[int]*Briefing {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.briefings) == 0 {
		return nil
	}
	briefings := map[int]*Briefing{}
	for _, s := range slices.Concat(parts...) {
		for id := s.First; id < s.First+s.Count; id++ {
			if b := l.briefings[id]; b != nil {
				briefings[id] = b
			}
		}
	}
	return briefings
}

// Batch reads a batch. The error is fs.ErrNotExist if there is none by that id.
func (r *Run) Batch(id BatchID) (b Batch, err error) {
	err = readJSON(r.batchPath(id), &b)
	return b, err
}

// UncacheBatches makes this host forget that it has found a batch missing.
func (r *Run) UncacheBatches() { relearnSize(r.path(batchesDir)) }

// HandedOut returns the tasks in the batches that the run's live jobs can reach.
func (h *History) HandedOut() TaskSet {
	var tasks [][2]int
	seen := map[BatchID]bool{}
	for _, s := range h.Submissions() {
		for id := s.Batch; !seen[id]; id = id.Next() {
			b, err := h.run.Batch(id)
			if errors.Is(err, fs.ErrNotExist) && id != s.Batch {
				break
			} else if err != nil { // a worker may have read it
				return h.Listed()
			}
			for _, span := range slices.Concat(b.Parts...) {
				tasks = append(tasks, [2]int{span.First, span.First + span.Count - 1})
			}
			if seen[id] = true; !b.Worker.Packed {
				break
			}
		}
	}
	return TaskSet{}.Union(tasks)
}

type claimant struct {
	Writer string `json:"writer"`
}

// Claim takes a part of a batch for the journal's worker, unless another has it.
func (j *Journal) Claim(c Claim) (won bool, err error) {
	if won, err = createJSON(j.run.claimPath(c), &claimant{j.name}); !won || err != nil {
		return false, writeError(j.run.Path, err)
	}
	return true, j.Append(Entry{Claim: &c})
}

// Claim takes a part of a batch away from the workers, unless one has it.
func (l *Lead) Claim(c Claim) (won bool, err error) {
	if err := l.mayWrite(); err != nil {
		return false, err
	}
	if won, err = createJSON(l.claimPath(c), &claimant{l.journal.name}); !won || err != nil {
		return false, writeError(l.Path, err)
	}
	return true, l.Append(Entry{Claim: &c})
}

// Taken reports whether a part is known to be taken.
func (r *Run) Taken(c Claim) bool {
	_, err := os.Lstat(r.claimPath(c))
	return err == nil
}

// Claimed reports whether a part is taken, and by which writer. The writer is
// empty if it died between making the claim and signing it.
func (r *Run) Claimed(c Claim) (writer string, taken bool) {
	var by claimant
	err := readJSON(r.claimPath(c), &by)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		time.Sleep(100 * time.Millisecond) // a live writer signs at once
		err = readJSON(r.claimPath(c), &by)
	}
	return by.Writer, !errors.Is(err, fs.ErrNotExist)
}
