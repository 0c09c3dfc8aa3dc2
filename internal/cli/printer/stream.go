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
	ended []int32          // by task, the last attempt whose result was printed
	err   error
}

// An attempt is the latest of a task that has printed something.
type attempt struct {
	page
	number         int
	stdout, stderr cursor
}

// A cursor is how far one output has been searched for lines, and printed.
type cursor struct {
	lineFinder
	printed int64
}

// NewStream returns a printer of lines as they come, which looks for them at
// the given interval. Of the options, Tag and Free apply. If a write fails
// between two results, it calls broke.
func NewStream(con *console.Console, view record.View, opts Options, every time.Duration, broke func(error)) Printer {
	s := &stream{
		writer: newWriter(con, view.Run, opts), follower: view.Entries, tasks: view.Tasks,
		quit: make(chan struct{}), open: map[int]*attempt{},
	}
	s.byLine = true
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
		s.flush(a, false)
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
	stdout, stderr = a.stdout.advance(stdout, over), a.stderr.advance(stderr, over)
	if stdout.Len()+stderr.Len() == 0 {
		return
	}
	if s.Tag && a.Lead == nil {
		task, _ := s.tasks.Task(a.Task) // without its inputs, the tag is its number
		a.Lead = s.tag(a.Task, task.Label, task.Labels)
	}
	s.err = printError(a.Task, s.con.Print(func(toStdout, toStderr io.Writer) error {
		return s.copyBoth(toStdout, toStderr, stdout, stderr, a.Lead)
	}))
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
	if r.Skipped {
		return s.writer.Print(r)
	}
	if r.Attempts > 1 {
		s.poll() // for the attempts before the last
	}
	p := s.page(r)
	s.grow(p.Task, r.Attempts, p.Printed)
	if a := s.open[p.Task]; a != nil {
		a.Lead = s.tag(p.Task, r.Task.Label, r.Task.Labels)
		s.finish(a)
	}
	s.ended = append(s.ended, make([]int32, max(0, p.Task+1-len(s.ended)))...)
	s.ended[p.Task] = int32(r.Attempts)
	return s.err
}

func (s *stream) Close() error {
	close(s.quit)
	s.polling.Wait()
	return errors.Join(s.finishAll(), s.writer.Close())
}

func (s *stream) finishAll() error {
	for _, a := range s.open {
		s.finish(a)
	}
	return s.err
}
