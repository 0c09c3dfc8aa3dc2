package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/pipeline"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

const (
	// keptOutput is how much of its printed output a local run keeps if all went well.
	keptOutput = 16_000_000

	emptyInput = "the input is empty, so there is nothing to run"
)

func runCommand(con *console.Console) *command {
	var (
		how    = runFlags{common: common{con: con}}
		what   = pipeline.TaskFlags{Spec: input.Spec{Warn: con.Warn}}
		files  fileFlags
		pipe   pipeFlags
		naming naming
		dryRun bool
	)
	fs := how.flagSet()
	what.Register(fs)
	pipe.register(fs)
	files.register(fs)
	fs.Var(options.Func(func(path string) error {
		what.Spec.Reads = append(what.Spec.Reads, path)
		return nil
	}), "reads", "each task reads this `PATH`, and runs again if it changes; repeatable")
	fs.Var(options.Func(func(path string) error {
		what.Spec.Writes = append(what.Spec.Writes, input.Output{Path: path})
		return nil
	}), "writes", "each task writes this `PATH`, which is {out}, and runs only if that is out of date; repeatable")
	naming.register(fs)
	fs.BoolVar(&dryRun, "dry-run", false, "print the commands, and on Slurm the sbatch call; run nothing")
	groups := append(slices.Clone(pipeline.TaskGroups), pipeGroup, options.Group{Title: "Files", Names: "reads writes " + fileFlagNames})
	groups[1].Names += " dry-run"
	flags := options.New(fs, slices.Concat(groups, namingGroups, runGroups)...)
	return &command{
		name: "run", summary: "run a command once for each input",
		synopsis: "[flags] [--] COMMAND [ARG...] [::: INPUT...]...",
		about: `Runs COMMAND once for each input, several at a time. The input goes where {} is,
or else at the end. {.} is the input without its extension, {/} without its
directory, {/.} without both, and {//} is the directory. {#} numbers the task.
Several sources make their product, in which {1} and {2} name each; :::+ pairs.`,
		examples: [2]string{
			`jobfan run -- gzip -9 {} ::: *.csv`,
			`jobfan run -s slurm --job-resources mem=1G,time=1:00:00 --table samples.csv \
      --shell -- 'align {reads} > out/{sample}.bam'`,
		},
		verbatim: true, foreign: foreignCure, common: &how.common, flags: flags,
		action: func(ctx context.Context, operands []string) error {
			words, lists, err := input.Split(operands, func(name string) bool { return len(name) > 1 && flags.Has(name) })
			if err != nil {
				return err
			}
			if err := errors.Join(how.check(), naming.check(&how)); err != nil {
				return err
			}
			spec := what.SpecFor(words, lists, how.cfg.Resources)
			if err := pipe.check(&how, spec); err != nil {
				return err
			}
			if err := naming.scan(ctx, &how, spec.Shapes()); err != nil {
				return err
			}
			spec.Snapshot = naming.code
			naming.warnUnlessUsed(con, spec.UsesSnapshot)
			if pipe.on {
				return pipe.run(ctx, &how, naming, spec, dryRun)
			}
			if len(spec.Reads)+len(spec.Writes) > 0 {
				l := &leader{runFlags: &how, spec: coordinator.Spec{Target: naming.target(&how), Command: how.saved(words), Wishes: files.wishes}}
				l.addStage(coordinator.Stage{Plan: pipeline.PlanOf(spec, how.cfg)}, &how)
				l.spec.DefaultName = defaultName(spec)
				return l.leadOrExplain(ctx, files.explain, dryRun)
			} else if flag := how.typedAny(fileFlagNames); flag != "" {
				return usage.Errorf("--%s is for tasks that declare their files: add --reads and --writes", flag)
			}
			return how.runTasks(ctx, naming, spec, nil, dryRun)
		},
	}
}

// runTasks leads a run of the command line's tasks, or only prints them. Unless gang is nil, each task is such a gang.
func (f *runFlags) runTasks(ctx context.Context, n naming, spec input.Spec, gang *roster.Gang, dryRun bool) error {
	if f.detach || f.inJob {
		spec.Admit = coordinator.CheckDetached
	}
	var names []string
	spec.Named = func(named []string) { names = named }
	tasks, err := spec.Open()
	if err != nil {
		return err
	}
	if gang != nil {
		tasks = asGangs(*gang, tasks)
	}
	if dryRun {
		if err := f.foreseeCopy(ctx, spec.Snapshot); err != nil {
			return err
		}
		return f.dryRun(tasks)
	}
	typing := len(spec.Sources) == 0 && spec.Stdin != nil && term.IsTerminal(int(spec.Stdin.Fd()))
	return f.leadNew(ctx, n, spec.Command, tasks, names, typing)
}

// defaultName returns the name of a run that declares files. It follows from what is
// written, so that a changed command finds what the old one has made.
func defaultName(spec input.Spec) string {
	words := spec.Command
	if len(spec.Writes) > 0 {
		words = nil
	}
	for _, w := range spec.Writes {
		words = append(words, w.Path)
	}
	return strings.Join(slices.Concat([]string{"files"}, words), " ")
}
