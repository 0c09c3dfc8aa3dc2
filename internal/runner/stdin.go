package runner

import (
	"context"
	"errors"
	"os"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/pipes"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// mostWidePipes keeps well below the pages that Linux gives to the pipes of one user.
const mostWidePipes = 16

// A feeder writes a task's block to its stdin. It does nothing if it is nil.
type feeder struct {
	// theirs and ours are the ends of the pipe. A file in its place would let the task read beyond its block, and unchecked.
	theirs, ours *os.File
	stop         context.CancelFunc
	fed          chan error
}

// feed gives the command its stdin, if the task has a block.
func (r *Runner) feed(s *Slot, t record.Task, command *process.Command) (*feeder, error) {
	if t.Stdin == nil {
		return nil, nil
	}
	block, err := r.place.Segment.OpenBlock(t.ID, t.Stdin)
	if err != nil {
		return nil, err
	}
	f := &feeder{fed: make(chan error, 1)}
	if f.theirs, f.ours, err = os.Pipe(); err != nil {
		block.Close()
		return nil, err
	}
	if command.Stdin = f.theirs; s.number <= mostWidePipes {
		pipes.Widen(int(f.theirs.Fd()))
	}
	ctx, stop := context.WithCancel(context.Background()) // a success is checked to the end, whatever comes
	f.stop = stop
	go func() {
		defer block.Close()
		f.fed <- block.Feed(ctx, f.ours)
		f.ours.Close()
	}()
	return f, nil
}

// started says that the task has its end of the pipe, or never will.
func (f *feeder) started() {
	if f != nil {
		f.theirs.Close()
	}
}

// finish ends the feeding. It takes the success from a task that may have read other bytes than its block.
func (f *feeder) finish(end *record.End) {
	if f == nil {
		return
	}
	defer f.stop()
	f.ours.Close() // a daemon may hold the other end
	succeeded := end.State == record.Succeeded
	if !succeeded {
		f.stop()
	}
	if err := <-f.fed; err != nil && !errors.Is(err, context.Canceled) && (succeeded || end.Cause == executor.CauseExit) {
		end.State, end.Cause, end.ExitCode, end.Detail, end.Stdout = record.Failed, executor.CauseNotStarted, 0, err.Error(), nil
	}
}
