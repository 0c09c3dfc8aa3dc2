package executor

import (
	"errors"
	"flag"
	"io"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/units"
)

// RegisterFlags defines the flags of `jobfan run` that set c's fields, from
// --distribution-strategy on. The fields' present values are the defaults.
// All spellings of one flag share one flag.Value. What is left out of a job
// script is said on fs.Output().
func (c *Config) RegisterFlags(fs *flag.FlagSet) {
	define := func(names string, value flag.Value, help string) {
		for name := range strings.FieldsSeq(names) {
			fs.Var(value, name, help)
		}
	}
	fs.StringVar(&c.Strategy, "distribution-strategy", c.Strategy,
		"where tasks run: the `STRATEGY` local (default), sequential, multiprocessing or slurm")
	strategy := fs.Lookup("distribution-strategy")
	define("s distribution_strategy", strategy.Value, strategy.Usage)
	define("jobs j processes", count(&c.Jobs, zeroIsNone),
		"run at most `N` tasks at once; 0 is as many as can be (default: the usable CPUs, or no limit on Slurm)")
	define("job-resources job_resources", &resourcesFlag{&c.Resources, fs},
		"`RESOURCES` of one task, as sbatch options: JSON, key=value,... or @FILE, which may be a job script")
	define("setup", &linesFlag{&c.Setup}, "bash `LINE` to run once before the tasks, such as 'module load x'; repeatable")
	define("delay", duration(&c.Delay, zeroIsDefault), "least `TIME` between two starts in one place")
	define("load", &amountFlag[float64]{&c.Load, zeroIsDefault, parseLoad, func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }},
		"start no task here while the machine's load is `N` or more; 80% is of its CPUs")
	define("memfree", &amountFlag[int64]{&c.MemFree, zeroIsDefault, units.ParseSize, func(n int64) string { return strconv.FormatInt(n, 10) + "B" }},
		"start no task here while less than this `SIZE` of memory is free, such as 4G")

	define("timeout", duration(&c.Timeout, zeroIsDefault), "stop an attempt after this `TIME`, such as 90, 15m or 2h")
	define("load-timeout", duration(&c.LoadTimeout, zeroIsDefault), "stop a warm worker that is not ready after this `TIME` (default: no limit)")
	define("grace", duration(&c.Grace, zeroIsNone), "`TIME` between TERM and KILL (default 10s)")
	define("retries", count(&c.Retries, zeroIsDefault), "try a failed task up to `N` more times")
	define("retry-delay", duration(&c.RetryDelay, zeroIsDefault), "`TIME` before the first retry; it doubles for each next one")
	fs.BoolVar(&c.FailFast, "fail-fast", c.FailFast, "cancel everything at the first failure")
	define("max-failures", count(&c.MaxFailures, zeroIsDefault), "start nothing new after `N` failures")

	define("checkpoint-signal", &signalFlag{&c.CheckpointSignal},
		"send tasks this `SIGNAL` before preemption or the time limit, and continue them in a new job")
	define("checkpoint-lead", duration(&c.CheckpointLead, zeroIsDefault), "`TIME` before the limit at which to send it (default 2m)")
	fs.StringVar(&c.CheckpointDir, "checkpoint-dir", c.CheckpointDir, "make each task's JOBFAN_CHECKPOINT_DIR in `DIR` (default: in the run's directory)")

	define("pack", count(&c.Pack, zeroIsDefault), "run all tasks inside `N` Slurm jobs (default: one job per task)")
	define("linger", duration(&c.Linger, zeroIsNone), "keep an idle packed job, and its warm workers, for this `TIME` in case more tasks come")
	fs.BoolVar(&c.UseAllocation, "use-allocation", c.UseAllocation, "share the tasks over the nodes of the Slurm job you are in")
	define("max-requeues", count(&c.MaxRequeues, zeroIsNone), "restart a task up to `N` times after preemption or node failure (default 3)")
	define("max-queued", count(&c.MaxQueued, zeroIsDefault), "keep at most `N` jobs in Slurm's queue (default 1000)")
	define("max-poll", duration(&c.MaxPoll, zeroIsDefault), "`TIME` between polls of Slurm once they have backed off (default 30s)")
}

// What a typed 0 is stored as. In a Config 0 selects the default, so a field
// whose default is not 0 spells "none" as a negative number.
const (
	zeroIsDefault = 0
	zeroIsNone    = -1
)

// An amountFlag is a number that cannot be negative.
type amountFlag[T int | int64 | float64 | time.Duration] struct {
	field  *T
	zero   T
	parse  func(string) (T, error)
	format func(T) string
}

func (f *amountFlag[T]) Set(text string) error {
	value, err := f.parse(strings.TrimSpace(text))
	if err != nil {
		return err
	}
	if value == 0 {
		value = f.zero
	}
	*f.field = value
	return nil
}

func (f *amountFlag[T]) String() string {
	if f.field == nil || *f.field == 0 {
		return ""
	}
	return f.format(max(*f.field, 0))
}

// count reads decimal numbers only; flag.IntVar takes 010 for 8.
func count(field *int, zero int) flag.Value {
	return &amountFlag[int]{field, zero, func(text string) (int, error) {
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return 0, errors.New("want a whole number, 0 or more")
		}
		return int(n), nil
	}, strconv.Itoa}
}

func duration(field *time.Duration, zero time.Duration) flag.Value {
	return &amountFlag[time.Duration]{field, zero, units.ParseDuration, time.Duration.String}
}

func parseLoad(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || strings.Trim(number, "0123456789.") != "" {
		return 0, errors.New("want a number such as 8, a share of the CPUs such as 80%, or 0 for no limit")
	}
	if percent {
		n = n * float64(runtime.NumCPU()) / 100
	}
	return n, nil
}

// A resourcesFlag merges each value over the ones before it.
type resourcesFlag struct {
	field *map[string]string
	set   *flag.FlagSet
}

func (f *resourcesFlag) Set(text string) error {
	set, notice, err := resource.ParseWithNotice(text)
	if notice != "" {
		_, _ = io.WriteString(f.set.Output(), notice+"\n") // as the flag package does with its own words
	}
	if err == nil {
		*f.field = resource.Merge(*f.field, set)
	}
	return err
}

func (f *resourcesFlag) String() string {
	if f.field == nil {
		return ""
	}
	return resource.Set(*f.field).String()
}

type linesFlag struct{ field *[]string }

func (f *linesFlag) Set(line string) error {
	*f.field = append(*f.field, line)
	return nil
}

func (f *linesFlag) String() string {
	if f.field == nil {
		return ""
	}
	return strings.Join(*f.field, "\n")
}

type signalFlag struct{ field *syscall.Signal }

func (f *signalFlag) Set(text string) (err error) {
	*f.field, err = units.ParseSignal(text)
	return err
}

func (f *signalFlag) String() string {
	if f.field == nil {
		return ""
	}
	return units.SignalName(*f.field)
}
