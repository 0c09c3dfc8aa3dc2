package engine

import (
	"context"
	"errors"
	"iter"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// How far each stage of a Stream may run ahead of the next.
const (
	// A recorded run reads far ahead, so that it knows all its tasks if it is
	// interrupted; but an endless input must not fill the disk.
	recordedLead      = 2_000_000
	recordedLeadBytes = 512 << 20
	unrecordedLead    = 256
	resultsLead       = 256
	// Tasks that wait for others are held in memory.
	dependentsLead = 10_000
)

var errLoopLeft = errors.New("the loop over the results was left")

// Stream implements executor.Executor.
func (e *Engine) Stream(ctx context.Context, tasks iter.Seq2[executor.Task, error]) iter.Seq2[executor.Result, error] {
	return e.stream(ctx, nil, func(c *call) error { return c.admitAll(tasks) })
}

// Resume is Stream for the stored list of tasks of a recorded run. It starts on a
// large run at once, as it need not read the tasks that are done to know them.
func (e *Engine) Resume(ctx context.Context) iter.Seq2[executor.Result, error] {
	return e.stream(ctx, nil, func(c *call) error { return c.admitStored() })
}

// Checked yields the tasks as the record takes them, up to the first that is not valid.
func Checked(cfg executor.Config, tasks iter.Seq2[executor.Task, error]) iter.Seq2[record.Task, error] {
	return func(yield func(record.Task, error) bool) {
		index := 0
		for task, err := range tasks {
			var t record.Task
			if err == nil {
				t, err = Check(cfg, index, task)
			}
			if index++; !yield(t, err) || err != nil {
				return
			}
		}
	}
}

// stream yields the results of the tasks that admit takes in. ended may be nil.
func (e *Engine) stream(ctx context.Context, ended Ended, admit func(*call) error) iter.Seq2[executor.Result, error] {
	return func(yield func(executor.Result, error) bool) {
		noResult := executor.Result{Stdout: record.Output{}, Stderr: record.Output{}}
		c, err := e.newCall(ctx, nil)
		if err != nil {
			yield(noResult, err)
			return
		}
		c.mu.Lock()
		c.ended = ended
		c.mu.Unlock()
		if e.Lead != nil && e.Lead.OneList {
			e.list.Store(c)
		}
		go c.intake(admit)
		defer c.abandon()

		stored, cancelled := e.reader(), false
		for {
			r, ok := c.nextResult(stored)
			if !ok {
				break
			}
			cancelled = cancelled || errors.Is(r.Err, executor.ErrCancelled)
			if !yield(r, nil) {
				return
			}
		}
		if err := c.outcome(cancelled); err != nil {
			yield(noResult, err)
		}
	}
}

// intake pulls the tasks. It may be left blocked in the caller's sequence.
func (c *call) intake(admit func(*call) error) {
	err := admit(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inputOver {
		return
	}
	if err == nil && c.e.Lead != nil {
		c.e.Lead.Complete()
		err = c.e.Lead.Flush()
	}
	switch c.endInput(err); {
	case err == nil:
		c.wantTurn() // for the Flush that follows the last task
	case c.ctx.Err() == nil && c.endsRun(err):
		c.e.broke(err)
	default:
		c.cancel(err)
	}
}

// endsRun reports whether an error of the intake is the end of more than this call.
// Then the jobs of the tasks that came before it are not cancelled.
func (c *call) endsRun(err error) bool {
	_, unwritable := errors.AsType[*record.WriteError](err)
	return unwritable || (c.e.Lead != nil && c.e.Lead.OneList && len(c.e.Lead.Submissions()) > 0)
}

func (c *call) admitAll(tasks iter.Seq2[executor.Task, error]) error {
	index, bytes := 0, 0
	for task, err := range tasks {
		if err != nil {
			return err
		}
		t, err := checkWithFiles(c.e.Config, index, task)
		if err != nil {
			return err
		}
		if bytes += t.Size(); t.Files == nil {
			err = c.admitNext(index, t, bytes/(index+1))
		} else {
			c.awaitRoomForDependent(bytes / (index + 1))
			err = c.admitDependent(index, t, task.After)
		}
		if index++; err != nil {
			return err
		}
	}
	return nil
}

func (c *call) admitStored() error {
	index := 0
	for t := range c.e.Lead.Past.Stored() {
		if err := c.admitNext(index, t, t.Size()); err != nil {
			return err
		}
		index++
	}
	return nil
}

func (c *call) admitNext(index int, t record.Task, meanSize int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.inputOver && c.tooFarAhead(meanSize) {
		c.room.Wait()
	}
	_, err := c.admitNow(index, t)
	return err
}

// admitNow needs c.mu.
func (c *call) admitNow(index int, t record.Task) (id int, err error) {
	if c.inputOver {
		return 0, c.inputErr
	}
	id, stands, err := c.admit(index, t)
	if err != nil {
		return 0, err
	}
	if c.open++; stands {
		c.standing.add(stretch{id: id, index: index, count: 1})
		c.changed.Broadcast()
	}
	return id, nil
}

func (c *call) awaitRoomForDependent(meanSize int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.inputOver {
		if held := len(c.dependents) + c.results.len(); held < dependentsLead && (held < unrecordedLead || held*meanSize < recordedLeadBytes) {
			return
		}
		c.room.Wait()
	}
}

func (c *call) tooFarAhead(meanSize int) bool {
	if c.e.Lead == nil {
		return c.waiting.len() >= unrecordedLead
	}
	return c.open >= recordedLead || (c.open > unrecordedLead && c.open*meanSize >= recordedLeadBytes)
}

// nextResult waits for a result. It reports false when there will be no more.
func (c *call) nextResult(stored *record.TaskReader) (executor.Result, bool) {
	c.mu.Lock()
	for c.results.empty() && c.standing.empty() {
		if c.over = c.inputOver && c.open == 0; c.over {
			c.mu.Unlock()
			return executor.Result{}, false
		}
		c.changed.Wait()
	}
	c.startNap()
	// Waking the others for every result would cost more than a small function does.
	if c.open--; c.results.len() >= resultsLead {
		c.changed.Broadcast()
	}
	if c.e.Lead != nil || c.dependents != nil {
		c.room.Signal()
	}
	if old, ok := c.standing.take(); ok {
		c.mu.Unlock()
		r := c.standingResult(stored, old.id, old.index)
		c.warnOfEdits(r)
		return r, true
	}
	defer c.mu.Unlock()
	return c.results.pop()
}

// outcome returns the error that follows the last result. cancelled says that
// some task was cancelled.
func (c *call) outcome(cancelled bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.e.Broken(); err != nil {
		return err
	}
	if c.inputErr != nil {
		return c.inputErr
	}
	cause := context.Cause(c.ctx)
	if _, halted := errors.AsType[*halt](cause); cause == nil || halted || !cancelled {
		return nil
	}
	return record.Cancellation(cause)
}

// abandon cancels what is left of a Stream. Nobody waits for those results, but
// they must be taken, or the backend would wait to deliver them.
func (c *call) abandon() {
	c.cancel(errLoopLeft)
	go func() {
		defer c.finish()
		c.mu.Lock()
		defer c.mu.Unlock()
		for !c.inputOver || c.open > 0 {
			if _, ok := c.standing.take(); ok {
				c.open--
			} else if _, ok := c.results.pop(); ok {
				c.open--
				c.changed.Broadcast()
			} else {
				c.changed.Wait()
			}
		}
	}()
}
