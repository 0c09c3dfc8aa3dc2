package cli

import (
	"context"
	"errors"
	"flag"
	"slices"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/gang/supervisor"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/pipeline"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// gangFlags say who the members are, and what each runs.
type gangFlags struct {
	gang   roster.Gang
	member input.Spec
	dryRun bool
}

var gangGroups = []options.Group{
	pipeline.GangGroup,
	{Title: "Members", Names: "shell env chdir container dry-run"},
}

func (f *gangFlags) register(fs *flag.FlagSet) {
	pipeline.RegisterGang(fs, &f.gang)
	fs.BoolVar(&f.member.Shell, "shell", false, "COMMAND is text for bash, with pipefail")
	pipeline.RegisterSurroundings(fs, &f.member, "member")
	fs.BoolVar(&f.dryRun, "dry-run", false, "print the command, and on Slurm the sbatch call; run nothing")
}

func gangCommand(con *console.Console) *command {
	var (
		how    = runFlags{common: common{con: con}}
		what   = gangFlags{member: input.Spec{Warn: con.Warn}}
		naming naming
	)
	fs := how.flagSet()
	what.register(fs)
	naming.register(fs)
	flags := options.New(fs, slices.Concat(gangGroups, namingGroups, runGroups)...).
		Without("jobs delay fail-fast max-failures keep-order tag pack use-allocation max-queued") // they are for many tasks
	return &command{
		name: "gang", summary: "run copies of a command together, as for distributed training",
		synopsis: "[flags] --role NAME=COUNT... [--] COMMAND [ARG...]",
		about: `Starts COMMAND once for each member, all together, and tells each who it is and
where the others are. The first member that fails ends them all. Resources are
those of one member, but nodes and time those of the whole gang. The run keeps
the total for a node, so that is what resume --job-resources changes.`,
		examples: [2]string{
			`jobfan gang --role worker=4 --framework torch -- python train.py`,
			`jobfan gang -s slurm --job-resources nodes=2,gpus=1,mem=1G --framework tensorflow \
      --role chief=1 --role ps=1 --role worker=2 -- python train.py`,
		},
		verbatim: true, common: &how.common, flags: flags,
		action: func(ctx context.Context, words []string) error {
			gang, err := what.gang.Settle()
			if err != nil {
				return err
			}
			member, err := what.task(words)
			if err != nil {
				return err
			}
			if err := errors.Join(how.fitGang(gang, flags), naming.check(&how)); err != nil {
				return err
			}
			tasks := only(supervisor.Task(gang, member))
			if what.dryRun {
				return how.dryRun(tasks)
			}
			return how.leadNew(ctx, naming, words, tasks, false)
		},
	}
}

// task returns what each member runs.
func (f *gangFlags) task(words []string) (task executor.Task, err error) {
	switch {
	case len(words) == 0:
		return task, usage.Errorf("give the members a command, as in: jobfan gang --role worker=4 -- python train.py")
	case slices.Contains(words, ":::"):
		return task, usage.Errorf("a gang takes no ::: inputs: a member finds its share from JOBFAN_RANK and JOBFAN_SIZE")
	}
	f.member.Command = words
	tasks, err := f.member.Open()
	if err != nil {
		return task, err
	}
	for task, err = range tasks { // with no source there is just one
		break
	}
	return task, err
}

// fitGang turns the flags for one member into those of a run whose one task is the gang.
func (f *runFlags) fitGang(gang roster.Gang, flags *options.Table) (err error) {
	// They are settings, so that resume and --detach get them too.
	var implied []options.Setting
	if f.onCluster() { // its other names would pack the gang
		implied = append(implied, options.Setting{Name: "distribution-strategy", Text: engine.StrategyOf(f.cfg).Name})
	}
	chosen := slices.ContainsFunc(f.settings, func(s options.Setting) bool { return s.Name == "stream" })
	if !chosen && !f.print.JSON && !f.print.Quiet {
		implied = append(implied, options.Setting{Name: "stream", Text: "true"})
	}
	f.settings = append(f.settings, implied...)
	if err := flags.Apply(implied); err != nil {
		return err
	}
	if err := f.check(); err != nil {
		return err
	}
	f.cfg.Resources, err = supervisor.Resources(gang, f.cfg.Resources, f.onCluster())
	return err
}

func only(tasks ...executor.Task) coordinator.Tasks {
	return func(yield func(executor.Task, error) bool) {
		for _, task := range tasks {
			if !yield(task, nil) {
				return
			}
		}
	}
}
