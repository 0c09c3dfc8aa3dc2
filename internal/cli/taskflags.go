package cli

import (
	"errors"
	"flag"
	"maps"
	"os"
	"strconv"

	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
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
	registerSurroundings(fs, &f.spec, "task")
}

// registerSurroundings defines the flags for the variables and the directory of each task, or member.
func registerSurroundings(fs *flag.FlagSet, spec *input.Spec, noun string) {
	fs.Var(options.Func(func(pair string) error {
		spec.Env = append(spec.Env, pair)
		return nil
	}), "env", "set `KEY=VALUE` for each "+noun+"; repeatable")
	fs.StringVar(&spec.Dir, "chdir", "", "run each "+noun+" in `DIR`")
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
	spec.Command, spec.Stdin, spec.Admit = command, os.Stdin, record.CheckCapacity
	for _, source := range f.sources {
		spec.Sources = append(spec.Sources, source())
	}
	spec.Sources = append(spec.Sources, lists...)
	spec.Resources = maps.Clone(resources)
	maps.DeleteFunc(spec.Resources, func(_, value string) bool { return !input.HasPlaceholder(value) })
	return spec
}
