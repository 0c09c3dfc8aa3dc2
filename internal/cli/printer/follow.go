package printer

import (
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/record"
)

// A Follower prints the lines of a run that another process leads.
type Follower struct {
	*stream
	want func(task, attempt int) bool
	// over holds the last attempt of each task that is printed whole. A verdict repeats an end.
	over []int32
}

// NewFollower returns a follower of the attempts that want chooses. Of the options, Tag and Echoed apply.
func NewFollower(con *console.Console, run *record.Run, tasks *record.TaskReader, opts Options, want func(task, attempt int) bool) *Follower {
	s := &stream{writer: newWriter(con, run, opts), follower: run.Follow(), tasks: tasks, open: map[int]*attempt{}}
	s.byLine = opts.Tag
	return &Follower{stream: s, want: want}
}

// Poll prints the lines that have come since the last call.
func (f *Follower) Poll() error {
	fresh := func(task, attempt int) bool {
		return f.want(task, attempt) && (task >= len(f.over) || int(f.over[task]) < attempt)
	}
	err := f.follower.Poll(func(e record.Entry) {
		switch {
		case e.Output != nil && fresh(e.Output.Task, e.Output.Attempt):
			f.grow(e.Output.Task, e.Output.Attempt, e.Output.Printed)
		case e.End != nil && fresh(e.End.Task, e.End.Try.Attempt):
			task, number := e.End.Task, e.End.Try.Attempt
			if f.grow(task, number, e.End.Printed); f.open[task] != nil && f.open[task].number == number {
				f.finish(f.open[task])
			}
			f.over = append(f.over, make([]int32, max(0, task+1-len(f.over)))...)
			f.over[task] = int32(number)
		}
	})
	for _, a := range f.open {
		f.flush(a, false)
	}
	if f.err != nil {
		return f.err
	}
	return err
}

// Close prints the lines that are not finished.
func (f *Follower) Close() error { return f.finishAll() }
