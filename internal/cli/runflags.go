package cli

import (
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/parallel"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/input/blocks"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// runFlags say how tasks are run and printed.
type runFlags struct {
	common
	cfg              executor.Config
	print            printer.Options
	stream, noRecord bool
	detach           bool
	// blocks, unless it is nil, is cut for the stdin of a new run's tasks.
	blocks *blocks.Input
	// moved says that a stored run goes on here though it was on a cluster, or the other way round.
	moved bool
	// inJob says that the coordinator runs in a job, with jobResources, and leaveOnTerm that TERM leaves jobs running.
	inJob, leaveOnTerm bool
	jobResources       resource.Set
	// gnu is set for a run of jobfan parallel, which shows progress on this machine only if that is asked for.
	gnu                       *parallel.Report
	noProgress, askedProgress bool
}

const coordinatorNames = "coordinator coordinator-resources on-term"

var runGroups = []options.Group{
	{Title: "Where and how many", Names: "distribution-strategy jobs job-resources setup delay load memfree", Standing: true},
	{Title: "Failures", Names: "timeout load-timeout grace retries retry-delay fail-fast max-failures", Standing: true},
	{Title: "Output", Names: "keep-order tag stream quiet json no-record", Standing: true},
	{Title: "Checkpoints", Names: "checkpoint-signal checkpoint-lead checkpoint-dir", Standing: true, NoVariables: true},
	{Title: "Slurm", Names: "pack linger use-allocation max-requeues max-queued max-poll", Standing: true},
	{Title: "The coordinator", Names: coordinatorNames, Standing: true},
	{Title: "Background", Names: "detach"},
	commonGroup,
}

// newRunFlags returns flags that are not set yet, and their table.
func newRunFlags(con *console.Console) (*runFlags, *options.Table) {
	f := &runFlags{common: common{con: con}}
	return f, options.New(f.flagSet(), runGroups...)
}

func (f *runFlags) flagSet() *flag.FlagSet {
	fs := f.common.flagSet()
	f.cfg.RegisterFlags(fs)
	fs.BoolVar(&f.print.KeepOrder, "keep-order", false, "print in the order of the input")
	options.Alias(fs, "k", "keep-order")
	f.registerPrinting(fs)
	fs.BoolVar(&f.stream, "stream", false, "print whole lines as they come")
	fs.BoolVar(&f.noRecord, "no-record", false, "keep nothing of the run once it has ended")
	fs.BoolVar(&f.detach, "detach", false, "go on in the background, and print the run's id")
	fs.Var(either(&f.inJob, "local", engine.ClusterStrategy().Name), "coordinator",
		"`WHERE` the run is led: local (default), or slurm, in a job of its own; that prints the run's id and returns")
	fs.Var(options.Func(func(text string) error {
		set, notice, err := resource.ParseWithNotice(text)
		if notice != "" {
			f.con.Notice(notice)
		}
		if f.jobResources = resource.Layer(f.jobResources, set); err != nil {
			return err
		}
		return f.jobResources.Check()
	}), "coordinator-resources", "`RESOURCES` of that job (default: 1 CPU, 512M and 12 hours, in the tasks' account and partition)")
	fs.Var(either(&f.leaveOnTerm, "cancel", "leave"), "on-term", "the `ACTION` on TERM: cancel (default) the run, or leave its Slurm jobs running")
	return fs
}

// either returns a flag that takes one of two words, and says whether it was the second.
func either(second *bool, first, other string) flag.Value {
	return options.Func(func(text string) error {
		if *second = text == other; !*second && text != first {
			return fmt.Errorf("want %s or %s", first, other)
		}
		return nil
	})
}

func (f *runFlags) registerPrinting(fs *flag.FlagSet) {
	fs.BoolVar(&f.print.Tag, "tag", false, tagHelp)
	fs.BoolVar(&f.print.Quiet, "quiet", false, "print no output of tasks; jobfan logs has it")
	fs.BoolVar(&f.print.JSON, "json", false, "print a line of JSON for each task")
}

const tagHelp = "start each line with the task's input and a tab"

// check finds the flags that cannot work, alone or together.
func (f *runFlags) check() error {
	if err := f.checkOutput(); err != nil {
		return err
	}
	_, err := engine.StrategyOf(f.cfg).Check(f.cfg)
	return err
}

// onCluster reports whether the tasks run in jobs on other hosts.
func (f *runFlags) onCluster() bool { return engine.StrategyOf(f.cfg).Cluster != nil }

func (f *runFlags) checkOutput() error {
	switch {
	case f.stream && f.print.KeepOrder:
		return usage.Errorf("--stream prints lines as they come, so it cannot --keep-order: use --tag to tell them apart")
	case f.stream && (f.print.JSON || f.print.Quiet):
		return usage.Errorf("--stream goes with neither --json nor --quiet: leave one out")
	case f.detach && f.noRecord:
		return usage.Errorf("a run in the background can be seen only through its record: leave out --detach or --no-record")
	case (f.inJob || f.leaveOnTerm) && f.noRecord:
		return usage.Errorf("a run passes from one coordinator to the next through its record: leave out --no-record, or --coordinator and --on-term")
	case f.inJob && f.cfg.UseAllocation:
		return usage.Errorf("--use-allocation needs the coordinator in the job that you hold: leave out --coordinator, or --use-allocation")
	case !f.inJob && slices.ContainsFunc(f.typed, func(s options.Setting) bool { return s.Name == "coordinator-resources" }):
		return usage.Errorf("--coordinator-resources is for a coordinator in a job: add --coordinator %s", engine.ClusterStrategy().Name)
	}
	return nil
}

// registerSome defines the named flags of a Config, in all their spellings.
func registerSome(fs *flag.FlagSet, cfg *executor.Config, names string) {
	all := flag.NewFlagSet("", flag.ContinueOnError)
	all.SetOutput(fs.Output())
	cfg.RegisterFlags(all)
	for name := range strings.FieldsSeq(names) {
		wanted := all.Lookup(name)
		all.VisitAll(func(spelling *flag.Flag) {
			if spelling.Value == wanted.Value {
				fs.Var(spelling.Value, spelling.Name, spelling.Usage)
			}
		})
	}
}
