package cli

import (
	"context"
	"errors"
	"flag"
	"maps"
	"slices"
	"strings"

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
	member pipeline.TaskFlags
	dryRun bool
}

// sweepNames are the flags of run that mean something only for several gangs.
const sweepNames = "jobs delay fail-fast max-failures keep-order tag max-queued"

func isForSweeps(name string) bool { return slices.Contains(strings.Fields(sweepNames), name) }

var gangGroups = []options.Group{
	pipeline.GangGroup,
	{Title: "Members", Names: "shell env chdir container dry-run"},
	{Title: "A gang for each input", Names: pipeline.TaskGroups[0].Names + " label " + sweepNames},
}

func (f *gangFlags) register(fs *flag.FlagSet) {
	pipeline.RegisterGang(fs, &f.gang)
	f.member.RegisterInputs(fs)
	f.member.Spec.Relayed = true
	fs.BoolVar(&f.member.Spec.Shell, "shell", false, "COMMAND is text for bash, with pipefail")
	pipeline.RegisterSurroundings(fs, &f.member.Spec, "member")
	f.member.RegisterLabel(fs, "gang")
	fs.BoolVar(&f.dryRun, "dry-run", false, "print the command, and on Slurm the sbatch call; run nothing")
}

func gangCommand(con *console.Console) *command {
	var (
		how    = runFlags{common: common{con: con}}
		what   = gangFlags{member: pipeline.TaskFlags{Spec: input.Spec{Warn: con.Warn}}}
		naming naming
	)
	fs := how.flagSet()
	what.register(fs)
	naming.register(fs)
	groups := slices.Concat(gangGroups, namingGroups)
	for _, group := range runGroups {
		group.Names = strings.Join(slices.DeleteFunc(strings.Fields(group.Names), isForSweeps), " ")
		groups = append(groups, group)
	}
	flags := options.New(fs, groups...).Without("pack linger use-allocation load-timeout") // a gang has a job of its own, and no warm workers
	return &command{
		name: "gang", summary: "run copies of a command together, as for distributed training",
		synopsis: "[flags] --role NAME=COUNT... [--] COMMAND [ARG...] [::: INPUT...]...",
		about: `Starts COMMAND once for each member, all together, and tells each who it is and
where the others are. The first member that fails ends them all. Resources are
those of one member, but nodes and time those of the whole gang. The run keeps
the total for a node, so that is what resume --job-resources changes.
With inputs, as for run, there is a gang for each.`,
		examples: [2]string{
			`jobfan gang --role worker=4 --framework torch -- python train.py`,
			`jobfan gang -s slurm --job-resources nodes=2,gpus=1,mem=1G --framework tensorflow \
      --role chief=1 --role ps=1 --role worker=2 -- python train.py`,
		},
		verbatim: true, common: &how.common, flags: flags,
		action: func(ctx context.Context, operands []string) error {
			gang, err := what.gang.Settle()
			if err != nil {
				return err
			}
			spec, err := what.spec(operands, flags)
			if err != nil {
				return err
			}
			if err := errors.Join(how.fitGang(gang, flags, len(spec.Sources) > 0), naming.check(&how)); err != nil {
				return err
			}
			if err := naming.scan(ctx, &how, nil); err != nil {
				return err
			}
			spec.Snapshot = naming.code
			naming.warnUnlessUsed(con, spec.UsesSnapshot)
			return how.runTasks(ctx, naming, spec, &gang, what.dryRun)
		},
	}
}

// spec returns what the members run. Stdin is an input only if a flag says so: with no source there is one gang.
func (f *gangFlags) spec(operands []string, flags *options.Table) (spec input.Spec, err error) {
	words := operands
	var lists []input.Source
	if len(f.member.SpecFor(nil, nil, nil).Sources) > 0 || slices.Contains(operands, ":::") {
		if words, lists, err = input.Split(operands, func(name string) bool { return len(name) > 1 && flags.Has(name) }); err != nil {
			return spec, err
		}
	}
	spec = f.member.SpecFor(words, lists, nil)
	switch {
	case len(words) == 0:
		return spec, usage.Errorf("give the members a command, as in: jobfan gang --role worker=4 -- python train.py")
	case len(spec.Sources) > 0:
		return spec, nil
	case spec.Nul || spec.PerTask > 0 || len(spec.GroupBy) > 0:
		return spec, usage.Errorf("--null, --max-args and --group-by are about inputs, and a gang takes none from stdin unasked: add --input -, --table or :::")
	}
	spec.Stdin = nil
	return spec, nil
}

// asGangs makes a gang of each task.
func asGangs(gang roster.Gang, members coordinator.Tasks) coordinator.Tasks {
	return func(yield func(executor.Task, error) bool) {
		for member, err := range members {
			if !yield(supervisor.Task(gang, member), err) {
				return
			}
		}
	}
}

// fitGang turns the flags for one member into those of a run whose tasks are gangs: one, or several in a sweep.
func (f *runFlags) fitGang(gang roster.Gang, flags *options.Table, sweep bool) (err error) {
	if sweep {
		if err := f.fitSweep(flags); err != nil {
			return err
		}
	} else if flag := f.typedAny(sweepNames); flag != "" {
		return usage.Errorf("--%s is for several gangs, and with no inputs there is one: leave it out, or add ::: or --table", flag)
	}
	// They are settings, so that resume and --detach get them too.
	var implied []options.Setting
	if f.onCluster() { // its other names would pack the gang
		implied = append(implied, options.Setting{Name: "distribution-strategy", Text: engine.StrategyOf(f.cfg).Name})
	}
	chosen := func(name string) bool {
		return slices.ContainsFunc(f.settings, func(s options.Setting) bool { return s.Name == name })
	}
	if !chosen("stream") && !f.print.JSON && !f.print.Quiet && !f.print.KeepOrder {
		implied = append(implied, options.Setting{Name: "stream", Text: "true"})
		if sweep && !chosen("tag") { // or the lines of gangs could not be told apart
			implied = append(implied, options.Setting{Name: "tag", Text: "true"})
		}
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

// fitSweep adds the flags for many tasks that files and variables set, which a single gang passes over.
func (f *runFlags) fitSweep(flags *options.Table) error {
	if slices.ContainsFunc(slices.Collect(maps.Values(f.cfg.Resources)), input.HasPlaceholder) {
		return usage.Errorf("the gangs of a run are all of one size, so --job-resources cannot depend on the input: give a command for each size")
	}
	standing := slices.DeleteFunc(f.standing(), func(s options.Setting) bool { return !isForSweeps(s.Name) || f.typedAny(s.Name) != "" })
	f.settings = append(f.settings, standing...)
	return flags.Apply(standing)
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
