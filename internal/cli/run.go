package cli

import (
	"context"
	"errors"
	"iter"
	"os"
	"slices"

	"golang.org/x/term"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/shape"
)

type taskSeq = iter.Seq2[executor.Task, error]

const (
	// keptOutput is how much of its printed output a local run keeps if all went well.
	keptOutput = 16_000_000

	emptyInput = "the input is empty, so there is nothing to run"
)

func runCommand(con *console.Console) *command {
	var (
		how    = runFlags{common: common{con: con}}
		what   = taskFlags{spec: input.Spec{Warn: con.Warn}}
		dryRun bool
	)
	fs := how.flagSet()
	what.register(fs)
	fs.BoolVar(&dryRun, "dry-run", false, "print the commands, and on Slurm the sbatch call; run nothing")
	flags := options.New(fs, slices.Concat(taskGroups, runGroups)...)
	return &command{
		name: "run", summary: "run a command once for each input",
		synopsis: "[flags] [--] COMMAND [ARG...] [::: INPUT...]...",
		about: `Runs COMMAND once for each input, several at a time. The input goes where {} is,
or else at the end. {.} is the input without its extension, {/} without its
directory, {/.} without both, and {//} is the directory. {#} numbers the task.
Several sources make their product, in which {1} and {2} name each; :::+ pairs.`,
		examples: [2]string{
			`jobfan run -- gzip -9 {} ::: *.csv`,
			`jobfan run -s slurm --job-resources mem=4G,time=1:00:00 --table samples.csv \
      --shell -- 'align {reads} > out/{sample}.bam'`,
		},
		verbatim: true, foreign: foreignFlags, common: &how.common, flags: flags,
		action: func(ctx context.Context, operands []string) error {
			words, lists, err := input.Split(operands, func(name string) bool { return len(name) > 1 && flags.Has(name) })
			if err != nil {
				return err
			}
			if err := how.check(); err != nil {
				return err
			}
			spec := what.specFor(words, lists, how.cfg.Resources)
			tasks, err := spec.Open()
			switch {
			case err != nil:
				return err
			case dryRun:
				return how.dryRun(tasks)
			}
			typing := len(spec.Sources) == 0 && term.IsTerminal(int(spec.Stdin.Fd()))
			return how.runNew(ctx, &coordinator{runFlags: &how, command: how.saved(words), typing: typing}, tasks)
		},
	}
}

// runNew has c lead a new run, and keeps as much of its record as is of use.
func (f *runFlags) runNew(ctx context.Context, c *coordinator, tasks taskSeq) error {
	ctx, stop := handleSignals(ctx, f.con)
	defer stop()
	run, remove, err := f.newRun()
	if err != nil {
		return err
	}
	err = c.lead(ctx, run, tasks)
	if err == nil && c.tally.total() == 0 {
		f.con.Warn(emptyInput)
	}
	var tidyErr error
	switch {
	case f.noRecord || c.tally.total() == 0:
		tidyErr = remove()
	case err == nil && !f.print.Quiet && !shape.OnSlurm(f.cfg):
		tidyErr = run.TrimOutput(keptOutput)
	}
	if tidyErr != nil {
		f.con.Warn("cannot tidy the run's record: " + tidyErr.Error())
	}
	return err
}

// newRun returns a run with no name, and the way to remove it.
func (f *runFlags) newRun() (run *record.Run, remove func() error, err error) {
	// Slurm's nodes do not share this machine's temporary directory.
	if f.noRecord && f.dir == "" && !shape.OnSlurm(f.cfg) {
		dir, err := os.MkdirTemp("", "jobfan-")
		if err != nil {
			return nil, nil, &record.WriteError{Dir: os.TempDir(), Err: err}
		}
		remove = func() error { return os.RemoveAll(dir) }
		if run, err = record.Root(dir).New(); err != nil {
			return nil, nil, errors.Join(err, remove())
		}
		return run, remove, nil
	}
	root, err := f.root()
	if err != nil {
		return nil, nil, err
	}
	run, err = root.New()
	return run, run.Remove, err
}
