package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"

	"golang.org/x/term"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/input/blocks"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// pipeFlags say how the input is cut into blocks for the tasks' stdin.
type pipeFlags struct {
	on   bool
	rule blocks.Rule
}

const (
	ruleFlagNames = "block records record-lines header-lines"
	// keptStream is how much of what it has printed a run keeps that reads a stream and has no name.
	keptStream = 256 << 20
)

var pipeGroup = options.Group{Title: "Streams", Names: "pipe " + ruleFlagNames}

func (p *pipeFlags) register(fs *flag.FlagSet) {
	fs.BoolVar(&p.on, "pipe", false, "cut stdin, or the file of --input, into blocks of whole records; each is one task's stdin")
	fs.Var(options.Func(func(text string) (err error) {
		if p.rule.Size, err = units.ParseSize(text); err != nil || p.rule.Size == 0 {
			return errors.New("want a size with its unit, such as 500K, 10M or 1G")
		}
		return nil
	}), "block", "a block has at most this `SIZE`, or else one record (default 1M)")
	fs.Var(options.Positive(&p.rule.Records), "records", "a block has `N` records")
	fs.Var(options.Positive(&p.rule.Lines), "record-lines", "a record has `N` lines, such as 4 in FASTQ (default 1)")
	fs.Var(options.Positive(&p.rule.Header), "header-lines", "begin every block with the first `N` lines of the input")
}

// check finds the flags that cannot go with those of p.
func (p *pipeFlags) check(how *runFlags, spec input.Spec) error {
	if !p.on {
		if flag := how.typedAny(ruleFlagNames); flag != "" {
			return usage.Errorf("--%s says how the input is cut for the stdin of tasks: add --pipe", flag)
		}
		return nil
	}
	switch flag := how.typedAny("range table no-header comment section max-args group-by warm reads writes " + fileFlagNames); {
	case flag == "max-args":
		return usage.Errorf("--max-args is for inputs that are arguments: with --pipe, use --records N")
	case flag == "table":
		return usage.Errorf("--pipe passes a table on as it is, and knows no columns: use --input FILE with --header-lines 1")
	case flag != "":
		return usage.Errorf("--%s does not go with --pipe: leave one out, or cut the data into files with split, and give those as inputs", flag)
	case len(spec.Sources) > 1, len(spec.Sources) == 1 && !spec.Sources[0].IsFile():
		return usage.Errorf("--pipe cuts one input: give one --input FILE, or pipe several in through cat")
	case p.rule.Size > 0 && p.rule.Records > 0:
		return usage.Errorf("--block and --records both say how large a block is: leave one out")
	case p.rule.Header > 0 && spec.Nul:
		return usage.Errorf("with --null the input has no lines to make a header of: leave out --header-lines, or --null")
	case len(spec.Command) == 0:
		return usage.Errorf("there is no command: give the one that is to read each block, as in: --pipe -- wc -l")
	case spec.NamesInput():
		return usage.Errorf("with --pipe a task has its input on stdin, so {} stands for nothing: write - or /dev/stdin for a file name, {#} for the task's number, or {{}} for the text")
	}
	return nil
}

// run leads a run of one task for each block, or only prints them.
func (p *pipeFlags) run(ctx context.Context, how *runFlags, n naming, spec input.Spec, dryRun bool) error {
	rule, path, stdin := p.rule, "-", spec.Stdin
	if rule.End, rule.Size, rule.Strict = "\n", cmp.Or(rule.Size, 1<<20), true; spec.Nul {
		rule.End = "\x00"
	}
	if len(spec.Sources) > 0 {
		path = spec.Sources[0].Path()
	}
	spec.Sources, spec.Stdin = nil, nil
	one, err := spec.Open()
	if err != nil {
		return err
	}
	in, err := blocks.Open(path, stdin, rule)
	if err != nil {
		return err
	}
	tasks := func(yield func(executor.Task, error) bool) {
		for task, err := range one {
			for yield(task, err) {
			}
		}
	}
	typing := path == "-" && term.IsTerminal(int(stdin.Fd()))
	if typing {
		how.con.Warn("reading the input from the terminal; end with Ctrl-D")
	}
	if dryRun {
		if err := how.foreseeCopy(ctx, spec.Snapshot); err != nil {
			return err
		}
		return how.dryRun(in.Give(tasks, nil, nil))
	}
	how.blocks = in
	return how.leadNew(ctx, n, spec.Command, tasks, nil, typing)
}
