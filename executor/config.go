package executor

import (
	"cmp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// Config says how an executor runs tasks. Zero is the default in every field,
// so the zero Config is a local pool with a slot for each usable CPU. A field
// that is meant for another strategy is ignored.
type Config struct {
	// Strategy is "local" (the default), "sequential", "multiprocessing",
	// "slurm", or a name given to Register.
	Strategy string
	// RunDir is the directory of the run's record. With the same directory
	// again, tasks that succeeded are skipped and live Slurm jobs are adopted.
	// If it is empty, a local run keeps no record and a Slurm run makes a new
	// one where the jobfan command looks for runs.
	RunDir string

	// Jobs is the most tasks that run at once; negative is as many as can be.
	// The default is what fits this machine, or no limit on Slurm.
	Jobs int
	// Resources are sbatch's long options, with "" for one that takes no value.
	// cpus-per-task, mem and gpus describe one task, and size local slots too.
	Resources map[string]string
	// Setup holds bash lines that run once before the tasks, here or in each
	// Slurm job. Tasks get the environment that they leave.
	Setup []string
	// Warm is a command that starts once in each slot, and then serves the tasks
	// that have only an Input. docs/warm.md has the protocol.
	Warm []string
	// LoadTimeout limits how long a warm worker, or the copy of the program that
	// runs functions, may take to be ready. The default is no limit.
	LoadTimeout time.Duration
	// Delay is the least time between two starts in one place.
	Delay time.Duration
	// Load starts no task on this machine while so many of its threads want a CPU, and
	// MemFree none while fewer bytes of its memory are free. Tasks that run go on.
	Load    float64
	MemFree int64

	// Timeout limits each attempt: TERM first, then KILL after Grace.
	Timeout time.Duration
	// Grace is 10 s by default; negative is none.
	Grace time.Duration
	// Retries is the number of further attempts after a failure.
	Retries int
	// RetryDelay is the wait before the first retry. It doubles for each next one.
	RetryDelay time.Duration
	// FailFast cancels all of the executor's tasks at the first failure.
	FailFast bool
	// MaxFailures starts nothing new after so many failures, and lets the rest finish.
	MaxFailures int

	// CheckpointSignal is sent to a command's first process when its job is
	// preempted or near its time limit. It should save and exit, and then
	// continues in a new job. Here, a task gets it when it is cancelled.
	CheckpointSignal syscall.Signal
	// CheckpointLead is how long before the time limit that is. The default is
	// 2 minutes, or a quarter of the limit if that is less.
	CheckpointLead time.Duration
	// CheckpointDir is where each task's JOBFAN_CHECKPOINT_DIR is made. The
	// default, with a CheckpointSignal, is in the run's directory.
	CheckpointDir string

	// Pack runs all tasks in so many Slurm jobs. The default is a job per task.
	Pack int
	// Linger is how long a packed job with nothing to do waits for more tasks, with
	// its warm workers loaded. The default is 10 s while tasks wait for others, and
	// otherwise none; negative is none at all.
	Linger time.Duration
	// UseAllocation submits nothing, and shares the tasks over the nodes of
	// the Slurm job that this process runs in.
	UseAllocation bool
	// MaxRequeues limits the restarts after preemption or node failure, or after a
	// checkpoint signal, that followed no new checkpoint. They use no retry. The default is 3; negative is none.
	MaxRequeues int
	// MaxQueued is the most jobs kept in Slurm's queue. The default is 1,000.
	MaxQueued int
	// MaxPoll is the interval that polls of Slurm back off to. The default is 30 s.
	MaxPoll time.Duration
}

// Validate returns an error that wraps ErrInvalid if a field is out of range
// or the strategy is unknown. New calls it.
func (c Config) Validate() error {
	if _, err := lookUp(c.Strategy); err != nil {
		return err
	}
	for _, field := range []struct {
		name  string
		value int64
	}{
		{"Delay", int64(c.Delay)}, {"Timeout", int64(c.Timeout)}, {"Retries", int64(c.Retries)},
		{"RetryDelay", int64(c.RetryDelay)}, {"MaxFailures", int64(c.MaxFailures)}, {"Pack", int64(c.Pack)},
		{"MaxQueued", int64(c.MaxQueued)}, {"MaxPoll", int64(c.MaxPoll)}, {"CheckpointLead", int64(c.CheckpointLead)},
		{"LoadTimeout", int64(c.LoadTimeout)}, {"MemFree", c.MemFree}, {"Load", int64(cmp.Compare(c.Load, 0))},
	} {
		if field.value < 0 {
			return usage.Errorf("Config.%s is negative; 0 selects the default", field.name)
		}
	}
	if _, err := units.ParseSignal(strconv.Itoa(int(c.CheckpointSignal))); err != nil && c.CheckpointSignal != 0 {
		return usage.Errorf("Config.CheckpointSignal: %w", err)
	}
	if c.CheckpointLead > 0 && c.CheckpointSignal == 0 {
		return usage.Errorf("--checkpoint-lead says when to send a signal: name it with --checkpoint-signal")
	}
	if strings.Contains(strings.Join(c.Setup, ""), "\x00") {
		return usage.Errorf("a set-up line holds a NUL byte, which bash cannot read")
	}
	return resource.Merge(nil, c.Resources).Check()
}
