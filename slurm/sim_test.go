package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
	"github.com/jobfan/jobfan/slurm/internal/worker"
)

// A sim is a scheduler on synctest's clock, for what a real cluster cannot be
// made to show in a test's time: outages of hours, a minute's lag, reused ids.
// Its jobs write real records.
type sim struct {
	t      *testing.T
	limits slurmcmd.Limits
	// script is the life of each job, and returns the state that it ends in.
	script func(*simJob) slurmcmd.State
	// fault may fail a call, by the command's name. With " after", as in
	// "sbatch after", it fails a call that has had its effect.
	fault       func(command string) error
	clusterName string
	oldRows     []slurmcmd.Job
	dir         string

	mu      sync.Mutex
	jobs    []*simJob
	orders  []arraySpec
	batches map[record.BatchID]*simBatch
	calls   []simCall
	log     bytes.Buffer
	alive   sync.WaitGroup
	// bootedAt is when the controller last started.
	bootedAt time.Time
}

type simCall struct {
	command, cluster string
	at               time.Time
}

type simJob struct {
	slurmcmd.Job
	sim     *sim
	order   arraySpec
	ctx     context.Context
	cancel  context.CancelFunc
	journal *record.Journal
	// held and throttle are what scontrol has made them. Only awaitTurn heeds them.
	held     bool
	throttle int
	// forgotten hides it from sacct and squeue.
	forgotten bool
}

// simulate runs a test in a bubble. Jobs succeed at once unless it says otherwise.
func simulate(t *testing.T, test func(*testing.T, *sim)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &sim{t: t, batches: map[record.BatchID]*simBatch{}, dir: t.TempDir(), script: (*simJob).succeed, fault: func(string) error { return nil }}
		defer s.alive.Wait()
		test(t, s)
	})
}

func (s *sim) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(p)
}

func (s *sim) logged(text string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(s.log.String(), text)
}

func (s *sim) open(ctx context.Context, cfg executor.Config) executor.Executor {
	s.t.Helper()
	cfg.RunDir = s.dir
	if cfg.Resources == nil {
		cfg.Resources = map[string]string{"mem": "1G"}
	}
	simulated := strategy
	simulated.Probe = nil // it asks the real Slurm
	simulated.Open = func(host engine.Host) (engine.Backend, error) { return newDispatcher(host, s) }
	ex, err := coordinator.NewExecutor(zerolog.New(s).WithContext(ctx), simulated, cfg)
	if err != nil {
		s.t.Fatal(err)
	}
	return ex
}

func numbered(n int) func(func(executor.Task, error) bool) {
	return func(yield func(executor.Task, error) bool) {
		for i := 0; i < n && yield(executor.Command("work", strconv.Itoa(i)), nil); i++ {
		}
	}
}

// run streams n tasks, and returns their results in order.
func (s *sim) run(cfg executor.Config, n int) ([]executor.Result, error) {
	ex := s.open(s.t.Context(), cfg)
	results := make([]executor.Result, n)
	var runErr error
	for r, err := range ex.Stream(s.t.Context(), numbered(n)) {
		if runErr = err; err == nil {
			results[r.Index] = r
		}
	}
	return results, cmp.Or(runErr, ex.Close())
}

// mustSucceed runs n tasks that must all succeed at the given attempt.
func (s *sim) mustSucceed(cfg executor.Config, n, attempts int) {
	s.t.Helper()
	results, err := s.run(cfg, n)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, r := range results {
		if r.Err != nil || r.Attempts != attempts {
			s.t.Fatalf("task %d: error %v at attempt %d, want success at %d", r.Number, r.Err, r.Attempts, attempts)
		}
	}
}

// failure runs one task that must fail.
func (s *sim) failure(cfg executor.Config) (executor.Result, *executor.TaskError) {
	s.t.Helper()
	results, err := s.run(cfg, 1)
	failure, ok := errors.AsType[*executor.TaskError](results[0].Err)
	if err != nil || !ok {
		s.t.Fatalf("got the result %v and the error %v, want a failed task", results[0].Err, err)
	}
	return results[0], failure
}

func (s *sim) called(command, cluster string) error {
	s.mu.Lock()
	s.calls = append(s.calls, simCall{command, cluster, time.Now()})
	s.mu.Unlock()
	return s.fault(command)
}

func (s *sim) callsOf(command string) []simCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c simCall) bool { return c.command != command })
}

func (s *sim) sizes() (sizes []int) {
	for _, o := range s.orders {
		sizes = append(sizes, o.Jobs)
	}
	return sizes
}

func (s *sim) prepare(context.Context, *record.Run, resource.Set) (slurmcmd.Limits, string, error) {
	return s.limits, "worker", s.called("scontrol", "")
}

func (s *sim) submit(_ context.Context, o arraySpec) (slurmcmd.Submitted, error) {
	if err := s.called("sbatch", ""); err != nil {
		return slurmcmd.Submitted{}, err
	}
	s.mu.Lock()
	id := strconv.Itoa(41 + len(s.orders))
	s.orders = append(s.orders, o)
	for i := range o.Jobs {
		j := &simJob{sim: s, order: o, throttle: o.Throttle, Job: slurmcmd.Job{Array: id, Index: i, Name: o.Name, State: slurmcmd.Pending, CancelledBy: -1}}
		j.ctx, j.cancel = context.WithCancel(context.Background())
		s.jobs = append(s.jobs, j)
		s.alive.Go(func() {
			state := s.script(j)
			if j.journal != nil {
				_ = j.journal.Close()
			}
			j.set(func() {
				if j.State = state; j.ctx.Err() != nil {
					j.State = slurmcmd.Cancelled
				}
			})
		})
	}
	s.mu.Unlock()
	return slurmcmd.Submitted{ID: id, Cluster: s.clusterName}, s.fault("sbatch after")
}

func (s *sim) rows(keep func(*simJob) bool) (rows []slurmcmd.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		if keep(j) {
			rows = append(rows, j.Job)
		}
	}
	return rows
}

func (s *sim) account(_ context.Context, site record.Site, ids []string) ([]slurmcmd.Job, error) {
	if err := s.called("sacct", site.Cluster); err != nil {
		return nil, err
	}
	return append(s.rows(func(j *simJob) bool { return slices.Contains(ids, j.Array) && !j.forgotten }), s.oldRows...), nil
}

// queue forgets a job as soon as it has ended, as a real one does in time.
func (s *sim) queue(_ context.Context, site record.Site, arrays []slurmcmd.Array) ([]slurmcmd.Job, error) {
	if err := s.called("squeue", site.Cluster); err != nil {
		return nil, err
	}
	if s.fault("squeue misses") != nil {
		return nil, nil
	}
	names := namesOf(arrays)
	return s.rows(func(j *simJob) bool { return !j.State.Ended() && !j.forgotten && slices.Contains(names, j.Name) }), nil
}

func (s *sim) cancel(_ context.Context, site record.Site, targets []target) error {
	if err := s.called("scancel", site.Cluster); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		if slices.ContainsFunc(targets, func(t target) bool {
			return t.Name == j.Name && (len(t.indices) == 0 || slices.Contains(t.indices, j.Index))
		}) {
			j.cancel()
		}
	}
	return nil
}

func (s *sim) booted(_ context.Context, cluster string) (time.Time, error) {
	err := s.called("boot time", cluster)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bootedAt, err
}

func (s *sim) throttle(_ context.Context, cluster, id string, running int) error {
	return s.update("throttle", cluster, []string{id}, func(j *simJob) { j.throttle = running })
}

func (s *sim) hold(_ context.Context, cluster string, ids []string, hold bool) error {
	return s.update(map[bool]string{true: "hold", false: "release"}[hold], cluster, ids, func(j *simJob) { j.held = hold })
}

func (s *sim) update(command, cluster string, ids []string, change func(*simJob)) error {
	if err := s.called(command, cluster); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		if slices.Contains(ids, j.Array) {
			change(j)
		}
	}
	return s.fault(command + " after")
}

func (s *sim) notify(_ context.Context, cluster string, _ []string) error {
	return s.called("scancel", cluster)
}

// ID reads only what never changes; Job's own would copy the state as well, without the lock.
func (j *simJob) ID() string { return slurmcmd.Job{Array: j.Array, Index: j.Index}.ID() }

func (j *simJob) set(change func()) {
	j.sim.mu.Lock()
	defer j.sim.mu.Unlock()
	change()
}

// sleep reports false if the job was cancelled meanwhile.
func (j *simJob) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-j.ctx.Done():
		return false
	}
}

// awaitTurn waits as long as a hold or the array's throttle says. It reports false if the job was cancelled meanwhile.
func (j *simJob) awaitTurn() (started bool) {
	for !started && j.sleep(time.Second) {
		j.set(func() {
			ahead := 0
			for _, other := range j.sim.jobs {
				if other.Array == j.Array && (other.State == slurmcmd.Running || (other.State == slurmcmd.Pending && other.Index < j.Index)) {
					ahead++
				}
			}
			if started = !j.held && (j.throttle == 0 || ahead < j.throttle); started {
				j.State = slurmcmd.Running
			}
		})
	}
	return started
}

func (j *simJob) check(err error) {
	if err != nil {
		j.sim.t.Error(err)
	}
}

// enter makes the job's journal. It reports false if another has.
func (j *simJob) enter() bool {
	j.set(func() { j.State = slurmcmd.Running })
	journal, err := j.order.run.NewJournal(worker.JournalName(worker.JobName(j.Name, j.Index), 0))
	if !errors.Is(err, record.ErrTaken) {
		j.check(err)
	}
	if j.journal = journal; err == nil {
		j.check(journal.Append(record.Entry{Enter: &record.Enter{Job: j.ID()}}))
	}
	return err == nil
}

// attempts yields the job's attempts as a worker would take them, each recorded as started.
func (j *simJob) attempts(yield func(record.Attempt) bool) {
	for id := j.order.Batch; ; id = id.Next() {
		b := j.sim.batch(j.order.run, id)
		if b == nil {
			return
		}
		for i := range j.parts(b) {
			for task, try := range spans(b.Parts[i]).all() {
				a := record.Attempt{Task: task, Try: try, At: record.Now(), Host: "n1", Job: j.ID(), Slot: 1}
				if j.check(j.journal.Append(record.Entry{Start: &a})); !yield(a) {
					return
				}
			}
		}
		if !b.Worker.Packed {
			return
		}
	}
}

// A simBatch is read once for all jobs, and knows its first free part, which real workers search for.
type simBatch struct {
	record.Batch
	free atomic.Int64
}

func (s *sim) batch(run *record.Run, id record.BatchID) *simBatch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.batches[id] == nil {
		if b, err := run.Batch(id); err == nil {
			s.batches[id] = &simBatch{Batch: b}
		}
	}
	return s.batches[id]
}

func (j *simJob) parts(b *simBatch) iter.Seq[int] {
	return func(yield func(int) bool) {
		if !b.Worker.Packed {
			yield(j.Index)
			return
		}
		for i := int(b.free.Add(1)) - 1; i < len(b.Parts); i = int(b.free.Add(1)) - 1 {
			won, err := j.journal.Claim(record.Claim{Batch: b.ID, Part: i})
			if j.check(err); won && !yield(i) {
				return
			}
		}
	}
}

// work makes the job's attempts succeed, each after the given time.
func (j *simJob) work(each time.Duration) slurmcmd.State {
	if !j.enter() {
		return slurmcmd.Completed
	}
	for a := range j.attempts {
		if each > 0 && !j.sleep(each) {
			return slurmcmd.Cancelled
		}
		j.check(j.journal.Append(record.Entry{End: &record.End{Attempt: a, State: record.Succeeded}}))
	}
	j.check(j.journal.Append(record.Entry{Close: &record.Close{Job: j.ID()}}))
	return slurmcmd.Completed
}

func (j *simJob) succeed() slurmcmd.State { return j.work(0) }

// die starts the job's first attempt, and ends in a state without another word.
func (j *simJob) die(after time.Duration, state slurmcmd.State) slurmcmd.State {
	if j.enter() {
		j.attempts(func(record.Attempt) bool { return false })
		j.sleep(after)
	}
	return state
}

// between returns a fault that fails the commands from one time until another.
func between(from, until time.Duration, kind slurmcmd.Kind, commands ...string) func(string) error {
	began := time.Now()
	return func(command string) error {
		if age := time.Since(began); from <= age && age < until && slices.Contains(commands, command) {
			return &slurmcmd.Error{Kind: kind, Text: command + " is " + kind.String()}
		}
		return nil
	}
}
