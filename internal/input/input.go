// Package input turns a command template and its input sources into a lazy
// stream of tasks. Fill in a [Spec] and call [Spec.Open]. [TaskLine] writes a
// task as a line that a person could type.
//
// An input is data: any bytes but NUL reach the task unchanged, with or
// without a shell, and a template that cannot keep that promise is refused.
//
// # Placeholders
//
// Several sources make their product, and the last varies fastest. One input
// then has several values: one for each source, or each cell of a table's row.
//
//	{}         every value of the input
//	{2}        the value or the cells of the second source; with no header, each column is a source
//	{column}   one cell of a table
//	{#} {%}    the numbers of the task and of its slot
//	{a:-b}     the cell a, or b if that is empty
//	{%cpus}    the task's CPUs, and {%mem} its memory in MiB
//	{out}      the files that it writes, and {out.NAME} one of them
//	{from}     those of the task that it is made from, which {} then means too
//	{{}}       what is inside the outer braces, literally
//
// Those for inputs and files take an ending: {.} drops the extension, {/} the directory,
// {/.} both, and {//} keeps only the directory.
//
// A word that is just a placeholder gives one argument for each value. Inside a
// longer word the values are joined by spaces.
//
// With several inputs to a task, a word that holds a placeholder is repeated for
// each input, so in/{}.txt gives in/a.txt in/b.txt. The value of a variable is
// repeated likewise, with spaces between. A place with room for only one word
// (a directory, a resource, a redirection) is then refused.
//
// The input is appended to a command that holds no placeholder, unless the
// environment or the directory passes it on.
//
// # Warm workers
//
// With [Spec.Warm] the input is not placed in the command. It is the task's
// Input, as JSON: a string, an object for a table's row, a list of those for
// several sources, and a list of inputs if PerTask is set.
package input

import (
	"iter"
	"maps"
	"os"
	"slices"

	"golang.org/x/term"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/input/snapshot"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A Spec describes a set of tasks.
type Spec struct {
	// Command is the template of the program and its arguments.
	Command []string
	// Shell makes Command, joined by spaces, text for bash. With no Command,
	// each input is such a text.
	Shell bool
	// Warm makes Command a worker, and each task a request to it.
	Warm bool
	// Env holds KEY=VALUE pairs, and each value is a template.
	Env []string
	// Dir is the template of the working directory.
	Dir string
	// Resources holds templates. Only those with a placeholder reach the tasks.
	Resources map[string]string
	// Container is the template of the image.
	Container string
	// Label is the template of the tasks' labels. It has no bearing on anything else.
	Label string
	// Reads and Writes hold templates of paths. They, Params, From and Gather are for [Spec.Form].
	Reads  []string
	Writes []Output
	// Params are placeholders with one value for all tasks.
	Params  map[string]string
	Dialect Dialect
	// Snapshot, unless it is nil, has the copy that the templates are pointed to. That
	// must have its place before [Spec.Form], or before the first task of [Spec.Open] is asked for.
	Snapshot *snapshot.Snapshot

	// From is the form whose tasks are the first source.
	From *Form
	// GroupBy gives one task all inputs that agree in these columns, and Gather gives one task all.
	GroupBy []string
	Gather  bool
	// Sources defaults to the lines of Stdin. If that is a terminal or /dev/null
	// and there is no placeholder, Command is one task.
	Sources []Source
	// Nul makes NUL the separator of the default source.
	Nul bool
	// Reading is for the sources that are files.
	Reading Reading
	// PerTask is the most inputs that one task takes, or FillLine. The default is 1.
	PerTask int
	// Relayed says that the command will be passed on by another program, as a gang's is, which leaves FillLine less room.
	Relayed bool
	// Stdin may be nil, and with no source Command is then one task.
	Stdin *os.File
	// Warn, if set, is told of guesses made about the input.
	Warn func(message string)
	// Admit, if set, is told how many tasks there will be at least, as far as
	// that is known before any runs. Its error refuses them.
	Admit func(tasks int) error
	// Named, if set, is told by Open what the Labels of one input are called.
	Named func(names []string)
}

// Open checks all that can be checked before a task runs, which includes every
// line of a regular file. A fault in a pipe comes later, as the last element.
//
// The sequence can be ranged over once, and closes its files when it ends.
func (s Spec) Open() (tasks iter.Seq2[executor.Task, error], err error) {
	if len(s.GroupBy) > 0 {
		return s.groupedTasks()
	}
	inputs, err := s.openSources()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			inputs.close()
		}
	}()
	p, err := newPlan(s, s.scope(inputs))
	if err != nil {
		return nil, err
	}
	if err := inputs.check(func() error { return s.admit(inputs) }); err != nil {
		return nil, err
	}
	if err := inputs.measure(newGauge(p, s.PerTask)); err != nil {
		return nil, err
	}
	if s.Named != nil {
		s.Named(inputs.cellNames())
	}
	return func(yield func(executor.Task, error) bool) {
		defer inputs.close()
		if s.Snapshot != nil { // only now is it known where its copy lies
			if p, err = newPlan(s, s.scope(inputs)); err != nil {
				yield(executor.Task{}, err)
				return
			}
		}
		for values, err := range inputs.batches(newGauge(p, s.PerTask), newFiller(s, p)) {
			var task executor.Task
			if err == nil && s.Warm {
				task, err = p.request(inputs, values, s.PerTask > 0)
			} else if err == nil {
				task, err = p.task(values)
			}
			if !yield(task, err) || err != nil {
				return
			}
		}
	}, nil
}

// openSources also fills in the defaults of s.
func (s *Spec) openSources() (_ product, err error) {
	if s.Warn == nil {
		s.Warn = func(string) {}
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	s.warnOfShellWords()
	if len(s.Sources) == 0 && s.From == nil {
		if s.Sources, err = s.defaultSources(); err != nil {
			return nil, err
		}
	}
	if err := s.Reading.Check(s.Sources); err != nil {
		return nil, err
	}
	return openProduct(*s)
}

// paths returns the templates of the files.
func (s Spec) paths() []string {
	paths := slices.Clone(s.Reads)
	for _, w := range s.Writes {
		paths = append(paths, w.Path)
	}
	return paths
}

// templates returns every text in which placeholders work.
func (s Spec) templates() []string {
	return slices.Concat(s.Command, s.Env, []string{s.Dir, s.Container}, s.paths(), slices.Sorted(maps.Values(s.Resources)))
}

// NamesInput reports whether a placeholder stands for an input.
func (s Spec) NamesInput() bool {
	p, err := parsePlan(s, s.scope(oneValue))
	return err == nil && (slices.ContainsFunc(append(p.command, p.dir, p.container, p.label), template.takesInput) || p.resourcesVary() ||
		slices.ContainsFunc(p.env, func(v variable) bool { return v.value.takesInput() }))
}

// defaultSources returns stdin, or nothing if Command is one task.
func (s Spec) defaultSources() ([]Source, error) {
	if s.Stdin == nil {
		if s.Warm {
			return nil, usage.Errorf("there is no input to ask the warm worker about: give one, or leave out warm")
		}
		if len(s.Command) == 0 {
			return nil, usage.Errorf("there is no command and no input to read commands from")
		}
		if slices.ContainsFunc(s.templates(), holdsAllValues) && s.Dialect == Strict {
			return nil, usage.Errorf("{} stands for an input, and there is none: add glob, inputs or from, or write the path; for the text itself write {{}}")
		} else if slices.ContainsFunc(s.templates(), holdsAllValues) {
			s.Warn("there is no input source, so placeholders such as {} stay as written")
		}
		return nil, nil
	}
	terminal := term.IsTerminal(int(s.Stdin.Fd()))
	// A task that writes one fixed path cannot be meant for many inputs, so a script need not redirect stdin.
	if !s.Warm && (terminal || len(s.Writes) > 0 || isDevNull(s.Stdin)) {
		// An error in the templates is ignored here, as newPlan reports it later.
		p, err := parsePlan(s, s.scope(oneValue))
		if err == nil && len(s.Command) > 0 && !p.placesInput() && !p.resourcesVary() && !slices.ContainsFunc(s.paths(), HasPlaceholder) {
			return nil, nil
		}
	}
	if terminal {
		s.Warn("reading inputs from the terminal, one to a line; end with Ctrl-D")
	}
	return []Source{Lines("-", s.Nul)}, nil
}

func isDevNull(f *os.File) bool {
	info, err := f.Stat()
	null, nullErr := os.Stat(os.DevNull)
	return err == nil && nullErr == nil && os.SameFile(info, null)
}
