package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
)

// A reporter prints the results of one stage, or of a run that is no pipeline,
// and sums them up. It is a coordinator.Watcher.
type reporter struct {
	*runFlags
	leader *leader
	// run is the one that the user knows: for a stage, its pipeline.
	run *record.Run
	// own is the one that holds its tasks.
	own   *record.Run
	out   printer.Printer
	tally tally
	// timeout is the one that attempts had, if all had the same.
	timeout time.Duration
	// spoilt holds the tasks that printed to stdout and did not succeed. reprinted says that one came again.
	spoilt    map[int]bool
	reprinted bool
	// droppedLate says that one of them was dropped, after its output had been printed.
	droppedLate bool
	// printErr ended the printing. unprinted says that the run was told to end
	// before all its output was taken, and readerLeft that nobody reads it any more.
	printErr              error
	unprinted, readerLeft bool
	unhurry               func() bool
}

// maxSpoilt bounds the memory that a remark costs in a run of many failures.
const maxSpoilt = 10_000

func (r *reporter) watch(ctx context.Context, view record.View, stop func(error)) coordinator.Watcher {
	r.own, r.unhurry = view.Run, context.AfterFunc(ctx, r.con.Hurry)
	opts, every := r.print, 50*time.Millisecond
	opts.Free = r.noRecord
	if r.onCluster() { // each look reads a shared file system
		every = time.Second
	}
	stream := r.stream
	if r.gnu != nil {
		opts, stream = r.gnu.Printing(opts, r.leader.spec.Target.Name == "" && r.leader.spec.Run == nil && !r.onCluster(), r.cfg.Retries > 0)
	}
	if stream {
		r.out = printer.NewStream(r.con, view, opts, every, func(err error) { stop(r.leader.heed(err)) })
	} else {
		r.out = printer.New(r.con, view.Run, opts)
	}
	return r
}

func (r *reporter) Result(result executor.Result) error {
	r.tally.add(result)
	r.reprinted = r.reprinted || r.spoilt[result.Number]
	shown := !r.print.Quiet && !r.print.JSON && (r.stream || !errors.Is(result.Err, executor.ErrDropped))
	if stdout, _ := result.Stdout.(record.Output); result.Err != nil && stdout.Len() > 0 && shown && len(r.spoilt) < maxSpoilt {
		r.spoilt[result.Number] = true
	}
	if r.printErr != nil {
		return nil
	}
	return r.noteError(r.out.Print(result))
}

func (r *reporter) Flush() error {
	defer r.unhurry()
	return r.noteError(r.out.Close())
}

func (r *reporter) noteError(err error) error {
	if err == nil {
		return nil
	}
	r.printErr = err
	r.unprinted = r.unprinted || errors.Is(err, console.ErrGivenUp)
	r.readerLeft = r.readerLeft || errors.Is(err, syscall.EPIPE)
	return r.leader.heed(err)
}

func (r *reporter) Ended(outcome coordinator.Outcome) {
	if r.readerLeft {
		return
	}
	if r.own = cmp.Or(outcome.Run, r.own); !outcome.Steered {
		r.tally.unreported = outcome.Unreported
	}
	if r.tally.ofFiles = outcome.Planned; outcome.Steered {
		if err := r.tally.recount(r.own); err != nil {
			r.con.Warn("this summary may count retried tasks twice: " + err.Error())
		}
		if status, err := r.own.Status(); err == nil {
			for task := range r.spoilt {
				r.droppedLate = r.droppedLate || status.Standing(task).Dropped
			}
		}
	}
	r.summarise(outcome)
}

// heed acts on an error of printing, and returns it as the coordinator is to take it.
func (l *leader) heed(err error) error {
	switch {
	case terminalIsGone(err): // its HUP may not have come yet
		l.hangUp()
	case errors.Is(err, syscall.EPIPE):
		l.cancel(err)
		return record.Cancellation(err)
	case errors.Is(err, console.ErrGivenUp):
		return record.Cancellation(err)
	}
	return err
}

// terminalIsGone tells that EIO from a disk's, whether of the record or of a file that is printed to.
func terminalIsGone(err error) bool {
	failure, ok := errors.AsType[*fs.PathError](err)
	if !ok || failure.Op != "write" || !errors.Is(err, syscall.EIO) {
		return false
	}
	file := os.Stdout
	if failure.Path == os.Stderr.Name() {
		file = os.Stderr
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice != 0
}
