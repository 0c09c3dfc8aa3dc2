package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/input/blocks"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file gives the tasks of a run their blocks. Those of a stream wait in the run's
// directory, so it is read only as fast as they are used up.

const (
	// A stream is read on while it has fewer than blocksPerSlot blocks open, or while those are small.
	blocksPerSlot  = 4
	smallHere      = 32 << 20
	smallOnCluster = 1 << 30 // a batch is cut every few seconds, and must last until the next
	mostSmall      = 1000
	// manySlots stands for a number of slots that has no limit.
	manySlots = 32
	// keptFailures is the size of failed blocks from which on no more are kept.
	keptFailures = 256 << 20
	// Ctrl-C also ends the program that writes a stream, so an end that comes within suspectEnd before it may be none.
	suspectEnd = 2 * time.Second
)

// withBlocks gives the stage's tasks their blocks, if it has any. The window is nil unless they are a stream's.
func (s *stage) withBlocks(ctx context.Context, tasks Tasks, w *window) Tasks {
	in := s.Blocks
	switch {
	case in == nil:
		return tasks
	case w != nil:
		return in.Give(tasks, func() (*record.Block, error) { return w.cut(ctx, in) }, w.noteEnd)
	}
	return in.Give(tasks, nil, func() error { return s.lead.SaveSource(in.File) })
}

// finishBlocks frees those that are of no more use. Its error says that the results are not those of the file.
func (s *stage) finishBlocks(ctx context.Context) error {
	if s.Name != "" || !s.lead.HasFormat2() {
		return nil
	}
	s.lead.SweepBlocks()
	if _, complete := s.lead.Counts(); !complete || ctx.Err() != nil {
		return nil
	}
	return s.lead.CheckSource(ctx)
}

// A window is the blocks of a stream that are open: their tasks have no result, or one that waits to be printed.
// It stands before the stage's Watcher.
type window struct {
	Watcher
	lead *record.Lead
	// slots may change while the run goes on.
	slots   func() int
	small   int64
	ordered bool
	room    chan struct{}

	mu sync.Mutex
	// open holds the blocks by their index. With ordered, first is the lowest.
	open         map[int]openBlock
	first, next  int
	size, failed int64
	ended        time.Time
}

type openBlock struct {
	size  int64
	ended bool
}

// openWindow returns the window of a stage that reads a stream. Call done after its last result.
func (c *Coordinator) openWindow(ctx context.Context, s *stage, watcher Watcher) (w *window, done func()) {
	w = &window{Watcher: watcher, lead: s.lead, small: smallHere, ordered: s.Ordered, room: make(chan struct{}, 1), open: map[int]openBlock{}}
	if s.onCluster() {
		w.small = smallOnCluster
	}
	cpus := machine.CPUs()
	w.slots = func() int {
		c.mu.Lock()
		defer c.mu.Unlock()
		switch cfg := c.steering.Of(s.Name).Apply(s.Config); {
		case cfg.Jobs > 0:
			return cfg.Jobs
		case s.onCluster():
			return max(manySlots, cfg.Pack*resource.Set(cfg.Resources).Nodes())
		case cfg.Jobs < 0:
			return max(manySlots, cpus)
		}
		return cpus
	}
	s.lead.Holding.Store(s.Config.Pack > 0) // so that jobs wait for the next blocks
	doubt := sync.OnceFunc(w.doubtEnd)
	stop := context.AfterFunc(ctx, doubt)
	return w, func() {
		if !stop() {
			doubt()
		}
	}
}

func (w *window) noteEnd() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = time.Now()
	return nil
}

func (w *window) doubtEnd() {
	w.mu.Lock()
	suspect := w.ended.IsZero() || time.Since(w.ended) < suspectEnd
	w.mu.Unlock()
	if suspect {
		w.lead.DoubtEnd()
	}
}

func (w *window) full() bool {
	slots := w.slots()
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.open) >= blocksPerSlot*slots && (w.size >= w.small || len(w.open) >= mostSmall)
}

// cut waits for room, and then stores the next block.
func (w *window) cut(ctx context.Context, in *blocks.Input) (*record.Block, error) {
	for w.full() {
		select {
		case <-w.room:
		case <-time.After(time.Second): // there may be more slots by now
		case <-ctx.Done():
			return nil, record.Cancellation(context.Cause(ctx))
		}
	}
	file, err := w.lead.NewBlock()
	if err != nil {
		return nil, err
	}
	block, err := in.Next(file)
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err != nil || block.Size() == 0 { // no task gets an empty one
		return block, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open[w.next] = openBlock{size: block.Size()}
	w.next, w.size = w.next+1, w.size+block.Size()
	return block, nil
}

// Result implements Watcher.
func (w *window) Result(r executor.Result) error {
	if r.Err == nil {
		w.lead.RemoveBlock(r.Number, false)
	}
	err := w.Watcher.Result(r) // a reader that is slow holds the stream back too
	w.mu.Lock()
	defer w.mu.Unlock()
	b, open := w.open[r.Index]
	if !open || b.ended { // it was retried
		return err
	}
	if _, failed := errors.AsType[*executor.TaskError](r.Err); failed && w.failed >= keptFailures {
		w.lead.RemoveBlock(r.Number, true)
	} else if failed {
		w.failed += max(b.size, keptFailures/100_000) // a file takes room however small it is
	}
	w.open[r.Index] = openBlock{b.size, true}
	if !w.ordered {
		w.first = r.Index
	}
	for ; w.open[w.first].ended; w.first++ {
		w.size -= w.open[w.first].size
		delete(w.open, w.first)
	}
	clock.Wake(w.room)
	return err
}

// ReadsStream reports whether the stage's blocks come from anything but a regular file.
func (s Stage) ReadsStream() bool { return s.Blocks != nil && s.Blocks.File == nil }

// checkStoredBlocks returns a usage error if going on from the stored list could not give a whole, fresh result.
func (c *Coordinator) checkStoredBlocks(ctx context.Context) error {
	if c.isPipeline() || c.stages[0].List != nil || c.stages[0].Plan != nil || c.spec.Mode != Resume {
		return nil
	}
	if c.run.OutputFreed() {
		return usage.Errorf("the run %s has read a long stream and has no name, so it has not kept its output: "+
			"run its command again; with --name, it keeps all", c.run.ID())
	}
	return c.lead.CheckSource(ctx)
}
