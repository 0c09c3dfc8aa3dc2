package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"sort"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/entry"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/slurmcmd"
)

var workerRole = entry.Role("slurm", work)

// A worker runs tasks on one node of a job, and records all that they do.
type worker struct {
	run     *record.Run
	batch   record.Batch
	journal *record.Journal
	runner  *runner.Runner
	// ctx ends when Slurm ends the job, or when the record cannot be written.
	ctx  context.Context
	stop context.CancelCauseFunc

	tasks    sync.WaitGroup
	failures atomic.Int64
	longest  atomic.Int64 // of the attempts so far, as a time.Duration
	deadline atomic.Pointer[time.Time]

	mu         sync.Mutex
	orders     record.Orders
	ordersRead time.Time
	running    map[int]context.CancelFunc
}

// work is the main function of a worker process.
func work(args []string) error {
	if len(args) != 5 {
		return errors.New("a worker is started only by the slurm strategy")
	}
	runDir, array, jobID := args[0], args[2], args[4]
	batchID, idErr := record.ParseBatchID(args[1])
	index, indexErr := strconv.Atoi(args[3])
	run, runErr := record.Open(runDir)
	if err := cmp.Or(idErr, indexErr, runErr); err != nil {
		return err
	}
	w := &worker{run: run, running: map[int]context.CancelFunc{}}
	w.ctx, w.stop = context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		<-signals
		w.stop(runner.ErrInterrupted)
	}()

	node, _ := strconv.Atoi(os.Getenv("SLURM_NODEID"))
	var err error
	if w.journal, err = run.NewJournal(writerName(jobName(array, index), node)); errors.Is(err, record.ErrTaken) {
		return nil // a twin has this job's work, or the coordinator has taken it back
	} else if err != nil {
		return err
	}
	last := record.Close{Job: jobID, Node: os.Getenv("SLURMD_NODENAME")}
	// With no entry, the journal of a worker that dies at once would look like one that NFS still hides.
	if err := w.journal.Append(record.Entry{Enter: &record.Enter{Job: last.Job, Node: last.Node, At: record.Now()}}); err != nil {
		return err
	}
	err = w.serve(batchID, index, runner.Place{RunID: run.ID(), Job: last.Job, Host: last.Node, Segment: w.journal.Segment, Timers: w.journal.TimersPath()})
	if last.Signalled = errors.Is(context.Cause(w.ctx), runner.ErrInterrupted); last.Signalled || (w.ranAny() && errors.Is(context.Cause(w.ctx), runner.ErrOutOfTime)) {
		err = nil
	} else if err = cmp.Or(err, context.Cause(w.ctx)); err != nil {
		last.Error = err.Error()
		if failure, ok := errors.AsType[*record.WriteError](err); ok {
			last.Error, last.Unwritable = failure.Err.Error(), true
		}
	}
	return cmp.Or(err, w.journal.Append(record.Entry{Close: &last}), w.journal.Sync(), w.journal.Close())
}

func (w *worker) serve(id record.BatchID, index int, place runner.Place) (err error) {
	if w.batch, err = w.readFirstBatch(id); err != nil {
		return err
	}
	spec := w.batch.Worker
	if err := os.Chdir(string(spec.WorkDir)); err != nil {
		return fmt.Errorf("the run's working directory is not on this node: %w", err)
	}
	if err := os.Setenv("PWD", string(spec.WorkDir)); err != nil {
		return err
	}
	writer := newHoldingWriter(w.ctx, w.journal, spec.Hold, w.stop)
	defer writer.close()
	place.Slots, place.Packed, place.Record = slotsFor(spec), spec.Packed, writer.record
	place.Checkpoints = string(spec.Checkpoints)
	if spec.CheckpointSignal != 0 {
		go w.noticeTimeLimit(spec)
	}
	if w.runner, err = runner.New(w.ctx, configFor(spec), place); err != nil {
		return err
	}
	defer w.runner.Close()
	defer w.tasks.Wait()

	if !spec.Packed {
		if index >= len(w.batch.Parts) {
			return fmt.Errorf("batch %s has no part %d", id, index)
		}
		_, err := w.runPart(w.batch.Parts[index])
		return err
	}
	go w.keepInformed(id)
	return w.runClaims()
}

// readFirstBatch allows for a node that looked for this batch before it existed,
// as the worker of an earlier job does, and still remembers it as missing.
func (w *worker) readFirstBatch(id record.BatchID) (record.Batch, error) {
	for began := time.Now(); ; time.Sleep(time.Second) {
		b, err := w.run.Batch(id)
		if !errors.Is(err, fs.ErrNotExist) || time.Since(began) > recordLag || w.ctx.Err() != nil {
			return b, err
		}
	}
}

func configFor(spec record.Worker) executor.Config {
	cfg := executor.Config{
		Resources: spec.Resources, Timeout: spec.Timeout.Duration(), Grace: spec.Grace.Duration(), Delay: spec.Delay.Duration(),
		Retries: spec.Retries, RetryDelay: spec.RetryDelay.Duration(), CheckpointSignal: syscall.Signal(spec.CheckpointSignal),
	}
	for _, line := range spec.Setup {
		cfg.Setup = append(cfg.Setup, string(line))
	}
	return cfg
}

func slotsFor(spec record.Worker) int {
	if !spec.Fill {
		return spec.Slots
	}
	room := runner.RoomHere()
	if cpus, err := strconv.Atoi(os.Getenv("SLURM_CPUS_ON_NODE")); err == nil && cpus > 0 {
		room.CPUs = cpus
	}
	slots, _ := room.Fit(resource.Set(spec.Resources).Share(), 0)
	return min(slots, cmp.Or(spec.Slots, slots))
}

// runClaims takes part after part, and batch after batch, while there are any.
func (w *worker) runClaims() error {
	for next := 0; ; next++ {
		// Claiming only with a slot to spare leaves the work to workers that have one.
		if w.runner.AwaitRoom(w.ctx) != nil || !w.takesMore() {
			return nil
		}
		for next >= len(w.batch.Parts) {
			b, err := w.run.Batch(w.batch.ID.Next())
			if errors.Is(err, fs.ErrNotExist) {
				if !w.awaitTask() {
					return nil
				}
				continue // a batch may have come meanwhile
			} else if err != nil {
				return err
			}
			w.batch, next = b, 0
		}
		won, err := w.journal.Claim(record.Claim{Batch: w.batch.ID, Part: next})
		if err != nil {
			return err
		}
		if !won { // parts are claimed in order, so the first free one can be searched for
			next += sort.Search(len(w.batch.Parts)-next-1, func(i int) bool {
				_, taken := w.run.Claimed(record.Claim{Batch: w.batch.ID, Part: next + 1 + i})
				return !taken
			})
		} else if more, err := w.runPart(w.batch.Parts[next]); !more {
			return err
		}
	}
}

// awaitTask waits a while, or until no task runs. It reports whether one does.
func (w *worker) awaitTask() bool {
	for range 200 {
		w.mu.Lock()
		idle := len(w.running) == 0
		w.mu.Unlock()
		if idle || !w.takesMore() {
			return false
		}
		time.Sleep(10 * time.Millisecond)
	}
	return true
}

// runPart starts the part's tasks as slots come free. It reports whether the worker takes more.
func (w *worker) runPart(part []record.Span) (more bool, err error) {
	more = true
	for _, span := range part {
		if err := w.run.EachTask(span, func(t record.Task) bool { more = w.start(t); return more }); err != nil || !more {
			return false, err
		}
	}
	return true, nil
}

func (w *worker) start(t record.Task) (more bool) {
	slot, err := w.runner.Acquire(w.ctx)
	if err != nil {
		return false
	}
	more = w.takesMore()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !more || w.orders.Cancel.Has(t.ID) {
		w.runner.Release(slot)
		return more
	}
	ctx, cancel := context.WithCancel(w.ctx)
	w.running[t.ID] = cancel
	w.tasks.Go(func() {
		defer w.runner.Release(slot)
		defer cancel()
		end, err := w.runner.Run(ctx, slot, t)
		if err != nil {
			w.stop(err)
		}
		if end.State == record.Failed {
			w.failures.Add(1)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.longest.Store(max(w.longest.Load(), int64(end.Elapsed.Duration())))
		delete(w.running, t.ID)
	})
	return true
}

func (w *worker) ranAny() bool { return w.longest.Load() > 0 }

// takesMore reports whether another task should start in this job.
func (w *worker) takesMore() bool {
	// The coordinator counts the failures of all jobs, but hears of them late.
	if most := w.batch.Worker.MaxFailures; w.ctx.Err() != nil || (most > 0 && int(w.failures.Load()) >= most) {
		return false
	}
	// A task that can save its work may start at any time.
	if end, longest := w.deadline.Load(), time.Duration(w.longest.Load()); end != nil && longest > 0 &&
		w.batch.Worker.CheckpointSignal == 0 && time.Until(*end) < longest+time.Second {
		return false
	}
	w.readOrders(w.batch.ID)
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.orders.Drain
}

// keepInformed follows the coordinator's orders, and learns when the job ends.
func (w *worker) keepInformed(id record.BatchID) {
	// A job that is over in seconds need not trouble the controller.
	ask := time.AfterFunc(10*time.Second, func() {
		if end, ok := slurmcmd.EndTime(w.ctx); ok {
			w.deadline.Store(&end)
		}
	})
	defer ask.Stop()
	for range time.Tick(time.Second) {
		w.readOrders(id)
	}
}

// readOrders reads the orders, unless it has just done so.
func (w *worker) readOrders(id record.BatchID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.ordersRead) < 250*time.Millisecond {
		return
	}
	w.orders, w.ordersRead = w.run.Orders(id), time.Now()
	for id, cancel := range w.running {
		if w.orders.Cancel.Has(id) {
			cancel()
		}
	}
}
