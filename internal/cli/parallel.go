package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/parallel"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// The flags of jobfan's own that parallel takes. Files and variables set those of the first
// list, and for a run on a cluster the second. Other defaults would change what a line means.
const (
	parallelAlways    = "dir log-format"
	parallelOnCluster = "job-resources setup pack linger use-allocation max-requeues max-queued max-poll"
	parallelTyped     = "distribution-strategy name force container grace retry-delay no-record detach " + coordinatorNames +
		" checkpoint-signal checkpoint-lead checkpoint-dir"
)

// parallelFlags are what jobfan's flags set in a line of GNU parallel's.
type parallelFlags struct {
	runFlags
	naming    naming
	container string
	// all holds every flag that an option may stand for, and own those that can be typed, which set holds too.
	all, own *options.Table
	set      *flag.FlagSet
}

var parallelGroup = options.Group{Title: "Flags of jobfan run", Names: parallelTyped + " " + parallelOnCluster + " " + parallelAlways}

func newParallelFlags(con *console.Console) *parallelFlags {
	f := &parallelFlags{runFlags: runFlags{common: common{con: con}}, set: flag.NewFlagSet("", flag.ContinueOnError)}
	fs := f.flagSet()
	f.naming.register(fs)
	fs.StringVar(&f.container, "container", "", "run each job in this Apptainer `IMAGE`")
	f.all = options.New(fs, slices.Concat(runGroups, namingGroups, []options.Group{{Names: "container"}})...)
	for name := range strings.FieldsSeq(parallelGroup.Names) {
		f.set.Var(fs.Lookup(name).Value, name, fs.Lookup(name).Usage)
	}
	f.own = options.New(f.set, parallelGroup)
	return f
}

// parallelCommand only describes the command, whose line runParallel reads.
func parallelCommand(con *console.Console) *command {
	f := newParallelFlags(con)
	options.Alias(f.set, "s", "distribution-strategy")
	groups := append(parallel.Describe(f.set), parallelGroup)
	return &command{
		name: "parallel", summary: "run a command line of GNU parallel's",
		synopsis: "[options] [--] COMMAND [ARG...] [::: INPUT...]... [:::: FILE...]...",
		about: `Takes GNU parallel's command line, with its meaning, as jobfan also does when it
is called through a link named parallel. An option that it lacks is refused by
name. -s is --max-chars before a number, and otherwise names the strategy.`,
		examples: [2]string{
			`jobfan parallel -k --tag 'wc -l < {}' ::: *.csv`,
			`jobfan parallel -s slurm --job-resources mem=1G 'gzip < {} > {.}.gz' ::: *.csv`,
		},
		verbatim: true, common: &f.common, flags: options.New(f.set, groups...),
		action: func(context.Context, []string) error {
			return usage.Errorf("parallel comes first, as in: jobfan parallel echo ::: a b")
		},
	}
}

// runParallel returns the exit status that GNU parallel would.
func runParallel(con *console.Console, args []string) int {
	f := newParallelFlags(con)
	err := f.run(args)
	if _, chosen := errors.AsType[passedStatus](err); chosen {
		return exitStatus(con, err)
	} else if status := exitStatus(con, err); status == 0 || status > exitSignal {
		return status
	}
	return parallel.ExitError
}

func (f *parallelFlags) run(args []string) error {
	line, err := parallel.Parse(args, f.own)
	if err != nil {
		return err
	}
	switch {
	case line.Help:
		line.Answer = strings.TrimSpace(parallelCommand(f.con).help())
	case line.Version:
		line.Answer = fmt.Sprintf("jobfan parallel %s\nThis is not GNU parallel, but takes the command line of its release %d.", buildVersion(), parallel.Level)
	}
	if line.Answer != "" {
		if err := f.con.Text(func(out io.Writer) error { _, err := fmt.Fprintln(out, line.Answer); return err }); err != nil {
			return err
		}
		return passedStatus(line.AnswerStatus)
	}
	if err := f.configure(line.Settings); err != nil {
		return err
	}
	ctx := f.startLogging(context.Background())
	work, err := line.Open(parallel.Place{Config: f.cfg, OnCluster: f.onCluster(), Name: f.naming.name, Container: f.container, Warn: f.con.Warn})
	if err != nil {
		return err
	}
	defer work.Close()
	f.settings = append(f.settings, work.Settings...)
	if err := errors.Join(f.all.Apply(work.Settings), f.check(), f.naming.check(&f.runFlags)); err != nil {
		return err
	}
	if line.DryRun {
		return f.con.Text(work.Rehearse)
	}
	if f.dir+f.naming.name == "" && !f.noRecord && !f.onCluster() && !f.detach && !f.inJob && !f.leaveOnTerm {
		if err := checkDefaultRoot(); err != nil { // GNU parallel needs no home
			f.noRecord = true
			f.con.Warn("this run is not recorded (" + err.Error() + "); --dir DIR names a place for that, and --no-record silences this")
		}
	}
	f.gnu, f.blocks = work.Report, work.Blocks
	f.askedProgress, f.noProgress = line.Progress, !line.Progress && !f.onCluster()
	if err := f.gnu.Check(); err != nil {
		return err
	}
	typing := work.ReadsStdin() && term.IsTerminal(int(os.Stdin.Fd()))
	if typing {
		f.con.Warn("reading the inputs from the terminal; Ctrl-D ends them")
	}
	err = f.leadNew(ctx, f.naming, work.Command(), work.Tasks(), work.Columns(), typing)
	if closeErr := f.gnu.Close(); closeErr != nil {
		return closeErr
	} else if err == nil || errors.Is(err, errTasksFailed) {
		return passedStatus(f.gnu.Status(err != nil))
	}
	return err
}

// checkDefaultRoot fails if no run can be made there.
func checkDefaultRoot() error {
	root, err := record.DefaultRoot()
	if err != nil {
		return errors.New("HOME is not set")
	} else if unix.Access(string(root), unix.W_OK) == nil {
		return nil
	} else if _, err := os.Stat(string(root)); err == nil {
		return fmt.Errorf("%s cannot be written", root)
	}
	return os.MkdirAll(string(root), 0o700)
}

// configure applies the typed settings, after those of files and variables that may hold.
func (f *parallelFlags) configure(typed []options.Setting) error {
	configured, err := options.FromFiles(func() *options.Table { return runCommand(f.con).flags })
	if err != nil {
		return err
	}
	allowed := parallelAlways
	for _, s := range typed {
		if s.Name == "distribution-strategy" {
			f.cfg.Strategy = s.Text
		}
	}
	if f.onCluster() {
		allowed += " " + parallelOnCluster
	}
	standing := slices.DeleteFunc(append(configured, f.all.FromEnvironment()...), func(s options.Setting) bool {
		return !slices.Contains(strings.Fields(allowed), s.Name)
	})
	f.settings, f.typed = append(standing, typed...), typed
	return f.all.Apply(f.settings)
}

// reopenParallel goes on with the output and the files of a stored run, if that was one of jobfan parallel.
func (f *runFlags) reopenParallel(run *record.Run, saved *record.Parallel) (err error) {
	if saved == nil {
		return nil
	} else if f.print.JSON || f.print.Tag || f.stream {
		return usage.Errorf("a run of jobfan parallel prints as its options said: leave out --json, --tag and --stream, which jobfan wait and logs have")
	}
	if f.gnu, err = parallel.Reopen(*saved); err != nil {
		return err
	}
	if err := f.gnu.CheckStored(run); err != nil {
		return err
	}
	return f.gnu.Check()
}

// ownName returns the words that start jobfan, for a user who may have it only under the name parallel.
func ownName() []string {
	if _, err := exec.LookPath("jobfan"); err == nil || filepath.Base(os.Args[0]) != "parallel" {
		return []string{"jobfan"}
	}
	self, _ := os.Executable()
	self, err := filepath.EvalSymlinks(self)
	switch {
	case err != nil:
		return []string{"jobfan"}
	case filepath.Base(self) == "parallel":
		return []string{"bash", "-c", `exec -a jobfan "$0" "$@"`, self}
	}
	return []string{self}
}
