package cli

import (
	"flag"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// runFlags say how tasks are run and printed.
type runFlags struct {
	common
	cfg              executor.Config
	print            printer.Options
	stream, noRecord bool
	detach           bool
}

var runGroups = []options.Group{
	{Title: "Where and how many", Names: "distribution-strategy jobs job-resources setup delay", Standing: true},
	{Title: "Failures", Names: "timeout grace retries retry-delay fail-fast max-failures", Standing: true},
	{Title: "Output", Names: "keep-order tag stream quiet json no-record", Standing: true},
	{Title: "Checkpoints", Names: "checkpoint-signal checkpoint-lead checkpoint-dir", Standing: true, NoVariables: true},
	{Title: "Slurm", Names: "pack use-allocation max-requeues max-queued max-poll", Standing: true},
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
	return fs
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
	}
	return nil
}
