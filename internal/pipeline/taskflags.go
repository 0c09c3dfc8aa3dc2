package pipeline

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/units"
)

// The flags in this file are the keys of a stage, and those of the commands run and gang too.

// TaskFlags say what the tasks are.
type TaskFlags struct {
	Spec input.Spec
	// sources are made late, since -0 may follow the --input that it is for.
	sources []func() input.Source
}

// TaskGroups hold the TaskFlags.
var TaskGroups = []options.Group{
	{Title: "Inputs", Names: "input null range table no-header section comment max-args group-by"},
	{Title: "Tasks", Names: "shell warm env chdir container label"},
}

// Register defines the flags.
func (f *TaskFlags) Register(fs *flag.FlagSet) {
	f.RegisterInputs(fs)
	fs.BoolVar(&f.Spec.Shell, "shell", false, "COMMAND is text for bash, with pipefail; with no COMMAND, each input is")
	fs.BoolVar(&f.Spec.Warm, "warm", false, "COMMAND is a worker: it starts once in each slot, and gets each input as a request")
	RegisterSurroundings(fs, &f.Spec, "task")
	f.RegisterLabel(fs, "task")
}

// RegisterLabel defines the flag that names each task, or gang.
func (f *TaskFlags) RegisterLabel(fs *flag.FlagSet, noun string) {
	fs.StringVar(&f.Spec.Label, "label", "", "call each "+noun+" `TEXT`, such as {sample} (default: what tells the inputs apart)")
}

// RegisterInputs defines only those of the first group.
func (f *TaskFlags) RegisterInputs(fs *flag.FlagSet) {
	fs.Var(options.Func(func(path string) error {
		f.sources = append(f.sources, func() input.Source { return input.Lines(path, f.Spec.Nul) })
		return nil
	}), "input", "take inputs from the lines of `FILE`; - is stdin, the default")
	options.Alias(fs, "a", "input")
	fs.BoolVar(&f.Spec.Nul, "null", false, "inputs end in NUL, as from find -print0")
	options.Alias(fs, "0", "null")
	fs.Var(options.Func(func(text string) error {
		source, err := input.Range(text)
		f.sources = append(f.sources, func() input.Source { return source })
		return err
	}), "range", "take inputs from a `RANGE`: 1-100, 0-100:10, 001-100")
	fs.Var(options.Func(func(path string) error {
		f.sources = append(f.sources, func() input.Source { return input.Table(path) })
		return nil
	}), "table", "take inputs from the rows of a CSV, TSV, JSON Lines or .xlsx `FILE`; {column} is a cell")
	reading := &f.Spec.Reading
	fs.BoolVar(&reading.NoHeader, "no-header", false, "the table's first line is a row; {1} and {2} are its columns")
	fs.Var(options.Func(func(name string) error {
		reading.Sections = append(reading.Sections, name)
		return nil
	}), "section", "read the table's [section] or sheet of this `NAME`")
	fs.Var(options.Func(func(sign string) error {
		reading.Comment = &sign
		return nil
	}), "comment", "skip the lines of a table or a list that start with `SIGN`, such as '#'")
	fs.Var(options.Func(func(text string) error {
		if text == "max" {
			f.Spec.PerTask = input.FillLine
		} else if err := options.Positive(&f.Spec.PerTask).Set(text); err != nil {
			return fmt.Errorf("%w, or max", err)
		}
		return nil
	}), "max-args", "give each task up to `N` inputs; max fills its command line")
	options.Alias(fs, "n", "max-args")
	fs.Var(options.Func(func(text string) error {
		for column := range strings.SplitSeq(text, ",") {
			f.Spec.GroupBy = append(f.Spec.GroupBy, strings.TrimSpace(column))
		}
		return nil
	}), "group-by", "give one task all inputs that agree in these `COLUMNS`")
}

// RegisterSurroundings defines the flags for the variables, the directory and the image of each task, or member.
func RegisterSurroundings(fs *flag.FlagSet, spec *input.Spec, noun string) {
	fs.Var(options.Func(func(pair string) error {
		spec.Env = append(spec.Env, pair)
		return nil
	}), "env", "set `KEY=VALUE` for each "+noun+"; repeatable")
	fs.StringVar(&spec.Dir, "chdir", "", "run each "+noun+" in `DIR`")
	fs.StringVar(&spec.Container, "container", "", "run each "+noun+" in this Apptainer `IMAGE`")
}

// SpecFor returns the tasks of a command, whose ::: lists follow the sources in flags.
func (f *TaskFlags) SpecFor(command []string, lists []input.Source, resources map[string]string) input.Spec {
	spec := f.Spec
	spec.Command, spec.Stdin, spec.Admit = command, os.Stdin, record.CheckCapacity
	for _, source := range f.sources {
		spec.Sources = append(spec.Sources, source())
	}
	spec.Sources = append(spec.Sources, lists...)
	spec.Resources = maps.Clone(resources)
	maps.DeleteFunc(spec.Resources, func(_, value string) bool { return !input.HasPlaceholder(value) })
	return spec
}

// GangGroup holds the flags of RegisterGang.
var GangGroup = options.Group{Title: "The gang", Names: "role framework until heartbeat-timeout"}

// RegisterGang defines the flags that say who the members of a gang are.
func RegisterGang(fs *flag.FlagSet, gang *roster.Gang) {
	fs.Var(options.Func(func(text string) error {
		role, err := roster.ParseRole(text)
		gang.Roles = append(gang.Roles, role)
		return err
	}), "role", "add members as `NAME=COUNT`; repeatable, and ranks follow this order")
	fs.Var(options.Func(func(text string) (err error) {
		gang.Framework, err = roster.ParseFramework(text)
		return err
	}), "framework", "set the variables of a `FRAMEWORK`: torch, tensorflow, jax or dmlc")
	fs.Var(options.Func(func(text string) error {
		gang.Until = append(gang.Until, strings.Split(text, ",")...)
		return nil
	}), "until", "stop the rest once these `ROLES` have exited 0 (default: chief, or else all but ps, server and scheduler)")
	gang.HeartbeatTimeout = time.Minute
	fs.Var(options.Func(func(text string) (err error) {
		gang.HeartbeatTimeout, err = units.ParseDuration(text)
		return err
	}), "heartbeat-timeout", "take a member for dead after this `TIME` of silence (default: 1m; 0 is never)")
}
