package worker

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/reexec"
)

// The test binary is also the worker.
func TestMain(m *testing.M) {
	reexec.Main()
	os.Exit(m.Run())
}

// gated is a task that runs until its gate is opened.
const gated = `until [ -e open.$JOBFAN_TASK ]; do sleep 0.02; done`

// A rig stands in for the coordinator and for Slurm, around real workers and a real record.
type rig struct {
	t    *testing.T
	lead *record.Lead
	// dir is where the tasks run.
	dir  string
	last record.BatchID
}

// newRig makes a run whose tasks are these lines of shell. Each leaves a file began.N when it starts.
func newRig(t *testing.T, scripts ...string) *rig {
	t.Parallel()
	r := &rig{t: t, dir: t.TempDir()}
	run, err := record.Create(t.TempDir(), "")
	r.check(err)
	r.lead, err = run.Lead(t.Context())
	r.check(err)
	t.Cleanup(func() { _ = r.lead.Leave() })
	for _, script := range scripts {
		_, _, err := r.lead.Add(record.Task{Args: []string{"sh", "-c", "touch began.$JOBFAN_TASK; " + script}})
		r.check(err)
	}
	r.last = record.BatchID{Coordinator: r.lead.Number, Series: 1}
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// batch writes the next batch of the series, with a part for each list of tasks.
func (r *rig) batch(spec record.Worker, parts ...[]int) record.BatchID {
	spec.Steerable, spec.Slots, spec.Nodes, spec.WorkDir = true, max(1, spec.Slots), max(1, spec.Nodes), record.Text(r.dir)
	r.last = r.last.Next()
	b := record.Batch{ID: r.last, Worker: spec, Parts: make([][]record.Span, len(parts))}
	for i, tasks := range parts {
		for _, task := range tasks {
			b.Parts[i] = append(b.Parts[i], record.Span{First: task, Count: 1, Try: record.Try{Attempt: 1}})
		}
	}
	r.check(r.lead.WriteBatch(b))
	return b.ID
}

// order gives orders, and returns when no attempt can start by older ones.
func (r *rig) order(o record.Orders) {
	r.check(r.lead.WriteOrders(o))
	time.Sleep(OrdersLife)
}

// start starts the worker of a job, as the batch script would.
func (r *rig) start(batch record.BatchID, index int) *exec.Cmd {
	args := Command(os.Args[0], r.lead.Run, record.Submission{Name: "array", Batch: batch})
	cmd := exec.CommandContext(r.t.Context(), args[0], append(args[1:], strconv.Itoa(index), "41_"+strconv.Itoa(index))...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "SLURMD_NODENAME=n1", "GORACE=atexit_sleep_ms=0"}
	cmd.Stderr = new(strings.Builder)
	r.check(cmd.Start())
	return cmd
}

// exit returns how a worker exits, which it must do by itself.
func (r *rig) exit(cmd *exec.Cmd) error {
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	return cmd.Wait()
}

func (r *rig) wait(workers ...*exec.Cmd) {
	r.t.Helper()
	for _, cmd := range workers {
		if err := r.exit(cmd); err != nil {
			r.t.Fatalf("the worker ended with %v: %s", err, cmd.Stderr)
		}
	}
}

func (r *rig) open(tasks ...int) {
	for _, task := range tasks {
		r.check(os.WriteFile(filepath.Join(r.dir, "open."+strconv.Itoa(task)), nil, 0o600))
	}
}

func (r *rig) await(what string, condition func() bool) {
	r.t.Helper()
	for began := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			r.t.Fatalf("gave up waiting for %s; the record has %q", what, r.outcomes())
		}
	}
}

func (r *rig) awaitFiles(names ...string) {
	r.t.Helper()
	for _, name := range names {
		r.await(name, func() bool {
			_, err := os.Stat(filepath.Join(r.dir, name))
			return !errors.Is(err, os.ErrNotExist)
		})
	}
}

func (r *rig) awaitOutcome(outcome string) {
	r.t.Helper()
	r.await(outcome, func() bool { return slices.Contains(r.outcomes(), outcome) })
}

func (r *rig) entries() (entries []record.Entry) {
	r.check(r.lead.Follow().Poll(func(e record.Entry) {
		if !record.IsCoordinator(e.Writer) {
			entries = append(entries, e)
		}
	}))
	return entries
}

// outcomes describes each attempt that has started, as in "2.1 failed exit" for the first at task 2.
func (r *rig) outcomes() (outcomes []string) {
	name := func(a record.Attempt) string { return strconv.Itoa(a.Task) + "." + strconv.Itoa(a.Attempt) }
	for _, e := range r.entries() {
		if e.Start != nil {
			outcomes = append(outcomes, name(*e.Start))
		} else if e.End != nil {
			i := slices.Index(outcomes, name(e.End.Attempt))
			outcomes[i] = strings.TrimSpace(outcomes[i] + " " + string(e.End.State) + " " + string(e.End.Cause))
		}
	}
	slices.Sort(outcomes)
	return outcomes
}

func (r *rig) expect(want ...string) {
	r.t.Helper()
	if got := r.outcomes(); !slices.Equal(got, want) {
		r.t.Errorf("the record has %q, want %q", got, want)
	}
}

// closing returns the last entry of the only worker.
func (r *rig) closing() record.Close {
	r.t.Helper()
	entries := r.entries()
	if len(entries) == 0 || entries[len(entries)-1].Close == nil {
		r.t.Fatal("the journal was not closed")
	}
	return *entries[len(entries)-1].Close
}
