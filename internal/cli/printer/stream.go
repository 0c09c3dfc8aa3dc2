package printer

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/record"
)

// A stream prints whole lines while tasks run, by following the run's record.
// A task's result has the last word: whatever was not printed by then, is.
type stream struct {
	*writer
	follower *record.Follower
	tasks    *record.TaskReader
	quit     chan struct{}
	polling  sync.WaitGroup

	mu    sync.Mutex
	open  map[int]*attempt // by task
	slots map[int]int      // of the running tasks, for a Form
	ended []int32          // by task, the last attempt whose result was printed
	err   error
	// order, unless it is nil, holds back all tasks but the one whose turn it is.
	order *ordered
}

// An attempt is the latest of a task that has printed something.
type attempt struct {
	page
	number         int
	stdout, stderr cursor
	// begun says that some of it has been printed.
	begun bool
}

// A cursor is how far one output has been searched for lines, and printed.
type cursor struct {
	lineFinder
	printed int64
}

// NewStream returns a printer of lines as they come, which looks for them at
// the given interval. Of the options, Tag, Free, Unbuffered and Form apply, and
// KeepOrder if the tasks are numbered as they are listed and have one attempt each. If a write fails
// between two results, it calls broke.
func NewStream(con *console.Console, view record.View, opts Options, every time.Duration, broke func(error)) Printer {
	s := &stream{
		writer: newWriter(con, view.Run, opts), follower: view.Entries, tasks: view.Tasks,
		quit: make(chan struct{}), open: map[int]*attempt{}, slots: map[int]int{},
	}
	if s.byLine = true; opts.KeepOrder {
		s.order = &ordered{writer: s.writer, emit: s.conclude, held: shelf{dir: view.Run.Path}}
	}
	s.polling.Go(func() {
		for {
			select {
			case <-s.quit:
				return
			case <-time.After(every):
			}
			s.mu.Lock()
			s.poll()
			err := s.err
			s.mu.Unlock()
			if err != nil {
				broke(err)
				return
			}
		}
	})
	return s
}

func (s *stream) poll() {
	var news []record.Progress
	// What cannot be read now is read at the next poll, or printed with the result.
	_ = s.follower.Poll(func(e record.Entry) {
		switch {
		case e.Start != nil && s.Form != nil && (e.Start.Task >= len(s.ended) || e.Start.Attempt > int(s.ended[e.Start.Task])):
			s.slots[e.Start.Task] = e.Start.Slot
		case e.Output != nil:
			news = append(news, *e.Output)
		case e.End != nil && e.End.Next != nil:
			news = append(news, record.Progress{Task: e.End.Task, Attempt: e.End.Try.Attempt, Printed: e.End.Printed})
		}
	})
	// On Slurm each attempt is in another journal, and those come in no order.
	slices.SortStableFunc(news, func(a, b record.Progress) int { return cmp.Compare(a.Attempt, b.Attempt) })
	for _, p := range news {
		s.grow(p.Task, p.Attempt, p.Printed)
	}
	for _, a := range s.open {
		if s.order == nil || a.Task == s.order.next+1 {
			s.flush(a, false)
		}
	}
}

// grow takes note of all that an attempt has printed so far.
func (s *stream) grow(task, number int, printed record.Printed) {
	if !s.Echoed {
		_, printed = printed.SplitEchoed()
	}
	if printed.Segment == "" || task < len(s.ended) && number <= int(s.ended[task]) {
		return
	}
	a := s.open[task]
	if a != nil && a.number < number {
		s.finish(a)
		a = nil
	}
	if a == nil {
		a = &attempt{page: page{Task: task}, number: number}
		s.open[task] = a
	}
	if a.number == number && printed.Size() > a.Size() { // its end may be read before its progress
		a.Printed = printed
	}
}

func (s *stream) finish(a *attempt) {
	s.flush(a, true)
	s.free(a.Printed)
	delete(s.open, a.Task)
}

// flush prints an attempt's new lines, and if it is over, the rest too.
func (s *stream) flush(a *attempt, over bool) {
	if s.err != nil {
		return
	}
	stdout, stderr := s.run.Outputs(a.Printed)
	before, all := a.stdout.printed, over || s.Unbuffered
	stdout, stderr = a.stdout.advance(stdout, all), a.stderr.advance(stderr, all)
	if stdout.Len()+stderr.Len() == 0 && (s.Form == nil || !over) {
		return
	}
	if s.Form != nil && a.Lead == nil {
		task, _ := s.tasks.Task(a.Task) // without it, the output is printed bare
		a.Lead = s.Form.Lead(executor.Result{Number: a.Task, Task: task.Filled(s.slots[a.Task]).Public()}, false)
	} else if s.Tag && a.Lead == nil {
		task, _ := s.tasks.Task(a.Task) // without its inputs, the tag is its number
		a.Lead = s.tag(a.Task, task.Label, task.Labels)
	}
	s.err = printError(a.Task, s.con.Print(func(toStdout, toStderr io.Writer) error {
		if s.Form != nil {
			return s.writePiece(toStdout, toStderr, Piece{a.Lead, stdout, stderr, !a.begun, before})
		}
		return s.copyBoth(toStdout, toStderr, stdout, stderr, a.Lead)
	}))
	a.begun = true
}

// advance returns the part of the output that is ready and was not printed.
func (c *cursor) advance(o record.Output, over bool) record.Output {
	end := o.Len()
	if !over {
		// Output that this host cannot see yet is searched at the next poll.
		_, _ = o.After(c.seen).WriteTo(&c.lineFinder)
		end = c.whole
	}
	if end <= c.printed {
		return record.Output{}
	}
	o, c.printed = o.First(end).After(c.printed), end
	return o
}

func (s *stream) Print(r executor.Result) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	if r.Attempts > 1 && !r.Skipped {
		s.poll() // for the attempts before the last
	}
	if s.order != nil {
		return s.order.Print(r)
	}
	return s.conclude(s.page(r))
}

// conclude prints what is left of a task that has ended.
func (s *stream) conclude(p page) error {
	if p.Skipped {
		return s.write(p)
	}
	s.grow(p.Task, p.Attempts, p.Printed)
	if a := s.open[p.Task]; a != nil {
		a.Lead = p.Lead
		s.finish(a)
	} else if s.Form != nil && p.Lead != nil {
		s.finish(&attempt{page: p})
	}
	delete(s.slots, p.Task)
	s.ended = append(s.ended, make([]int32, max(0, p.Task+1-len(s.ended)))...)
	s.ended[p.Task] = int32(p.Attempts)
	return s.err
}

func (s *stream) Close() error {
	close(s.quit)
	s.polling.Wait()
	if s.order != nil {
		return errors.Join(s.order.Close(), s.finishAll())
	}
	return errors.Join(s.finishAll(), s.writer.Close())
}

func (s *stream) finishAll() error {
	for _, a := range s.open {
		s.finish(a)
	}
	return s.err
}
