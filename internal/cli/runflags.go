package cli

import (
	"cmp"
	"errors"
	"flag"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/shape"
	"github.com/jobfan/jobfan/internal/usage"
)

// taskFlags say what the tasks are.
type taskFlags struct {
	spec input.Spec
	// sources are made late, since -0 may follow the --input that it is for.
	sources []func() input.Source
}

var taskGroups = []options.Group{
	{Title: "Inputs", Names: "input null range table max-args"},
	{Title: "Tasks", Names: "shell warm env chdir dry-run"},
}

func (f *taskFlags) register(fs *flag.FlagSet) {
	fs.Var(options.Func(func(path string) error {
		f.sources = append(f.sources, func() input.Source { return input.Lines(path, f.spec.Nul) })
		return nil
	}), "input", "take inputs from the lines of `FILE`; - is stdin, the default")
	options.Alias(fs, "a", "input")
	fs.BoolVar(&f.spec.Nul, "null", false, "inputs end in NUL, as from find -print0")
	options.Alias(fs, "0", "null")
	fs.Var(options.Func(func(text string) error {
		source, err := input.Range(text)
		f.sources = append(f.sources, func() input.Source { return source })
		return err
	}), "range", "take inputs from a `RANGE`: 1-100, 0-100:10, 001-100")
	fs.Var(options.Func(func(path string) error {
		f.sources = append(f.sources, func() input.Source { return input.Table(path) })
		return nil
	}), "table", "take inputs from the rows of a CSV, TSV or JSON Lines `FILE`; {column} is a cell")
	fs.Var(positive(&f.spec.PerTask), "max-args", "give each task up to `N` inputs")
	options.Alias(fs, "n", "max-args")

	fs.BoolVar(&f.spec.Shell, "shell", false, "COMMAND is text for bash, with pipefail; with no COMMAND, each input is")
	fs.BoolVar(&f.spec.Warm, "warm", false, "COMMAND is a worker: it starts once in each slot, and gets each input as a request")
	fs.Var(options.Func(func(pair string) error {
		f.spec.Env = append(f.spec.Env, pair)
		return nil
	}), "env", "set `KEY=VALUE` for each task; repeatable")
	fs.StringVar(&f.spec.Dir, "chdir", "", "run each task in `DIR`")
}

func positive(field *int) flag.Value {
	return options.Func(func(text string) (err error) {
		if *field, err = strconv.Atoi(text); err != nil || *field < 1 {
			return errors.New("want a whole number, 1 or more")
		}
		return nil
	})
}

// specFor returns the tasks of a command, whose ::: lists follow the sources in flags.
func (f *taskFlags) specFor(command []string, lists []input.Source, resources map[string]string) input.Spec {
	spec := f.spec
	spec.Command, spec.Stdin = command, os.Stdin
	for _, source := range f.sources {
		spec.Sources = append(spec.Sources, source())
	}
	spec.Sources = append(spec.Sources, lists...)
	spec.Resources = maps.Clone(resources)
	maps.DeleteFunc(spec.Resources, func(_, value string) bool { return !input.HasPlaceholder(value) })
	return spec
}

// runFlags say how tasks are run and printed.
type runFlags struct {
	common
	cfg              executor.Config
	print            printer.Options
	stream, noRecord bool
	// anySlurm says that some stage of a pipeline runs on Slurm.
	anySlurm bool
	detach   bool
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
	if err := cmp.Or(f.checkOutput(), f.cfg.Validate()); err != nil || !shape.OnSlurm(f.cfg) {
		return err
	}
	_, err := shape.Settle(f.cfg)
	return err
}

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

// saved returns the command as a run keeps it.
func (f *runFlags) saved(words []string) *record.Command {
	c := &record.Command{Flags: f.savedFlags()}
	for _, word := range words {
		c.Words = append(c.Words, record.Text(word))
	}
	return c
}

// savedFlags returns the flags that a later coordinator starts from.
func (f *runFlags) savedFlags() (flags [][2]record.Text) {
	_, table := newRunFlags(f.con)
	for _, s := range table.Own(f.settings) {
		// An @FILE may change or vanish, and the general flags belong to one call.
		if s.Name != "job-resources" && !slices.Contains(strings.Fields(commonGroup.Names), s.Name) {
			flags = append(flags, [2]record.Text{record.Text(s.Name), record.Text(s.Text)})
		}
	}
	if len(f.cfg.Resources) > 0 {
		flags = append(flags, [2]record.Text{"job-resources", record.Text(resource.Set(f.cfg.Resources).String())})
	}
	return flags
}

// settingsOf is the reverse of savedFlags.
func settingsOf(flags [][2]record.Text) (settings []options.Setting) {
	for _, pair := range flags {
		settings = append(settings, options.Setting{Name: string(pair[0]), Text: string(pair[1]), Origin: "the run's --" + string(pair[0])})
	}
	return settings
}

// foreignFlags are those of GNU parallel and xargs that people bring along.
var foreignFlags = map[string]string{
	"--pipe":        "a task's stdin is empty, so cut the data into files (split -l 1000 data part.) and give those as inputs",
	"--pipepart":    "a task's stdin is empty, so cut the data into files (split -l 1000 data part.) and give those as inputs",
	"--colsep":      "use --table FILE, which finds the separator itself",
	"--header":      "use --table FILE, whose columns are placeholders",
	"--halt":        "use --fail-fast or --max-failures N",
	"--joblog":      "every run is recorded; see jobfan status --tasks",
	"--results":     "every run is recorded; see jobfan logs",
	"--line-buffer": "use --stream",
	"--ungroup":     "use --stream",
	"--workdir":     "use --chdir DIR",
	"--bar":         "a terminal gets a progress bar without asking",
	"--eta":         "a terminal gets a progress bar without asking",
	"--progress":    "a terminal gets a progress bar without asking",
	"-P":            "use -j N",
	"-I":            "write {} where the input goes",
}
