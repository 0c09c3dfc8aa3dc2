// Package worker is the side of the slurm strategy that runs inside a job. It
// takes tasks from the batches in the run directory, and records what they do.
// The job's script starts it with [Command].
package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/sys/reexec"
)

var role = reexec.Role("slurm", namingOutage(work))

// NothingToDo is what a worker writes in its job's output if its journal exists already.
const NothingToDo = "jobfan: this job's work was taken before it started"

// Command returns the command of an array's workers. The job's index and id must follow it.
func Command(binary string, run *record.Run, s record.Submission) []string {
	return []string{binary, role, run.Path, s.Batch.String(), s.Name}
}

// JobName names one job of an array, before Slurm has given it an id.
func JobName(array string, index int) string { return array + "_" + strconv.Itoa(index) }

// JournalName names the journal of the worker on one node of a job. Making that
// journal is the worker's claim to the job's work.
func JournalName(job string, node int) string { return job + "_" + strconv.Itoa(node) }

// A worker runs tasks on one node of a job, and records all that they do.
type worker struct {
	run *record.Run
	// first is the job's first batch, and batch the one that it takes parts from.
	first, batch record.Batch
	journal      *record.Journal
	runner       *runner.Runner
	// ctx ends when Slurm ends the job, or when the record cannot be written.
	ctx  context.Context
	stop context.CancelCauseFunc

	// tasks counts the calls of Run.
	tasks     sync.WaitGroup
	taskEnded chan struct{}
	// orders are the latest that were read. reading lets one goroutine at a time do that.
	orders     atomic.Pointer[record.Orders]
	reading    sync.Mutex
	ordersRead time.Time
	pastPauses int // in a job of several nodes
	// noticed says that tasks have had the option signal. One that started now would miss it.
	noticed atomic.Bool
	// coordinatorSeen is when the goroutine that takes parts last looked for the coordinator.
	began, coordinatorSeen time.Time

	mu sync.Mutex
	// taken holds the batch of each task that has been taken up, and has not ended.
	taken     map[int]record.BatchID
	lastBusy  time.Time // when the last of them ended, or the worker began
	failures  int
	longest   time.Duration // of the attempts so far
	timeLeft  *clock.Timer  // runs out with the job's time, once that is known
	timeInAll time.Duration // what the worker had of it
}

// work is the main function of a worker process. Its arguments are those of
// Command, then the job's index and id.
func work(args []string) error {
	if len(args) != 5 {
		return errors.New("a worker is started only by the slurm strategy")
	}
	runDir, array, jobID := args[0], args[2], args[4]
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	defer rideOut(ctx, runDir)()
	batchID, idErr := record.ParseBatchID(args[1])
	index, indexErr := strconv.Atoi(args[3])
	run, runErr := record.Open(runDir)
	if err := errors.Join(idErr, indexErr, runErr); err != nil {
		return err
	}
	w := &worker{run: run, taken: map[int]record.BatchID{}, taskEnded: make(chan struct{}, 1)}
	w.ctx, w.stop, w.began, w.lastBusy = ctx, stop, time.Now(), time.Now()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		<-signals
		w.stop(runner.ErrInterrupted)
	}()

	nodeIndex, _ := strconv.Atoi(os.Getenv("SLURM_NODEID"))
	journal, err := run.NewJournal(JournalName(JobName(array, index), nodeIndex))
	if errors.Is(err, record.ErrTaken) {
		// A twin has this job's work, or the coordinator has taken it back, or Slurm has started the job a second time.
		fmt.Fprintln(os.Stderr, NothingToDo)
		return nil
	} else if err != nil {
		return err
	}
	w.journal = journal
	node := os.Getenv("SLURMD_NODENAME")
	// With no entry, the journal of a worker that dies at once would look like one that NFS still hides.
	if err := journal.Append(record.Entry{Enter: &record.Enter{Job: jobID, Node: node, At: record.Now()}}); err != nil {
		return err
	}
	err = w.serve(batchID, index, runner.Place{RunID: run.ID(), Job: jobID, Host: node, Segment: journal.Segment, Timers: journal.TimersPath()})
	return w.leave(record.Close{Job: jobID, Node: node}, err)
}

// leave ends the journal with how serving ended, and returns the worker's error.
func (w *worker) leave(last record.Close, err error) error {
	switch cause := context.Cause(w.ctx); {
	case errors.Is(cause, runner.ErrInterrupted):
		last.Signalled, err = true, nil
	case errors.Is(cause, errPaused):
	case errors.Is(cause, runner.ErrOutOfTime) && w.longest > 0:
		err = nil // but a job whose time is up before any task has run would only be repeated
	case err == nil:
		err = cause
	}
	if failure, ok := errors.AsType[*record.WriteError](err); ok {
		last.Error, last.Unwritable = failure.Err.Error(), true
	} else if failure, ok := errors.AsType[*record.ReadError](err); ok {
		last.Error, last.Unwritable = failure.Err.Error(), true
	} else if err != nil {
		last.Error, last.Cause = err.Error(), runner.CauseOf(err)
	}
	return errors.Join(err, w.journal.Append(record.Entry{Close: &last}), w.journal.Sync(), w.journal.Close())
}

// serve runs the job's tasks, and returns when all are recorded.
func (w *worker) serve(id record.BatchID, index int, place runner.Place) (err error) {
	if w.first, err = w.readFirstBatch(id); err != nil {
		return err
	}
	w.batch = w.first
	spec := w.first.Worker
	if err := process.Chdir(string(spec.WorkDir)); err != nil {
		return fmt.Errorf("the run's working directory is not on this node: %w", err)
	}
	if place.Slots, err = slotsFor(spec); err != nil {
		return err
	}
	writer := newHoldingWriter(w.ctx, w.journal, spec.Hold, w.stop)
	defer writer.close()
	place.Packed, place.Record = spec.Packed, writer.record
	place.Checkpoints, place.Broke, place.Stopped, place.Refresh = string(spec.Checkpoints), w.stop, w.stopped, w.readOrders
	w.orders.Store(new(record.Orders))
	if spec.Nodes > 1 {
		w.pastPauses = w.countPastPauses()
	}
	if spec.CheckpointSignal != 0 {
		go w.noticeTimeLimit(spec)
	}
	if w.runner, err = runner.New(w.ctx, runner.Controls{Config: configFor(spec)}, place); err != nil {
		return err
	}
	w.readOrders()
	informing, stopInforming := context.WithCancel(w.ctx)
	defer stopInforming()
	go w.keepInformed(informing)
	w.passSignals(informing, spec)
	defer w.runner.Close()
	defer w.tasks.Wait()

	if !spec.Packed {
		if index >= len(w.batch.Parts) {
			return fmt.Errorf("batch %s has no part %d", id, index)
		}
		_, err := w.runPart(w.batch.Parts[index])
		return err
	}
	return w.runClaims()
}

// readFirstBatch allows for a node that looked for this batch before it existed,
// as the worker of an earlier job does, and still remembers it as missing.
func (w *worker) readFirstBatch(id record.BatchID) (record.Batch, error) {
	for began := time.Now(); ; time.Sleep(time.Second) {
		b, err := w.run.Batch(id)
		if !errors.Is(err, fs.ErrNotExist) || time.Since(began) > record.VisibilityLag || w.ctx.Err() != nil {
			return b, err
		}
	}
}

func configFor(spec record.Worker) executor.Config {
	cfg := executor.Config{
		Resources: spec.Resources, Timeout: spec.Timeout.Duration(), Grace: spec.Grace.Duration(), Delay: spec.Delay.Duration(),
		Retries: spec.Retries, RetryDelay: spec.RetryDelay.Duration(), CheckpointSignal: syscall.Signal(spec.CheckpointSignal),
		LoadTimeout: spec.LoadTimeout.Duration(),
	}
	for _, line := range spec.Setup {
		cfg.Setup = append(cfg.Setup, string(line))
	}
	return cfg
}
