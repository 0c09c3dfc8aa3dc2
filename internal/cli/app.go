// Package cli is the jobfan command. [Main] is the way in.
//
// It parses flags into a coordinator.Spec, and decides nothing about a run. The
// coordinator returns facts; this package puts them into words, names what to
// type next, and turns them into an exit status.
package cli

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// version overrides the module's, through -ldflags=-X.
var version string

const appSummary = "runs many tasks on this machine or on a Slurm cluster"

const appExamples = `  jobfan run -- gzip -9 {} ::: *.csv
  jobfan run -s slurm --job-resources mem=1G -- gzip -9 {} ::: *.csv`

const appHelp = `jobfan ` + appSummary + `.

Usage: jobfan COMMAND [flags] ...

Commands:{{range .VisibleCommands}}{{if ne .Name "help"}}
  {{.Name}}{{"\t"}}{{.Usage}}{{end}}{{end}}

Examples:
` + appExamples + `

"jobfan COMMAND --help" lists a command's flags, and "jobfan --version" the version.
`

// Main runs the command line args, of which the first is the program's name,
// and returns the exit status.
func Main(args []string) int {
	// A closed stdout must be an error of the write, so that a run ends in order.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	tuneRuntime(len(args) > 1 && args[1] == "executor")
	con := console.New(os.Stdout, os.Stderr)
	if filepath.Base(args[0]) == "parallel" {
		return runParallel(con, args[1:])
	} else if len(args) > 1 && args[1] == "parallel" {
		return runParallel(con, args[2:])
	}
	return exitStatus(con, dispatch(con, args))
}

// commands yields every command, in the order of help. Each is made only when
// it is reached: all their flags would take longer than a short task does.
func commands(con *console.Console) iter.Seq[*command] {
	return func(yield func(*command) bool) {
		for _, newCommand := range []func(*console.Console) *command{
			runCommand, parallelCommand, pipelineCommand, gangCommand, serveCommand, executorCommand, resumeCommand, waitCommand, cancelCommand,
			setCommand, pauseCommand, unpauseCommand, retryCommand,
			listCommand, statusCommand, topCommand, logsCommand, reportCommand, resultsCommand, cleanCommand, timeCommand, metricCommand, kvCommand,
			coordinateCommand, completionCommand, completeCommand, manualCommand,
		} {
			if !yield(newCommand(con)) {
				return
			}
		}
	}
}

// commandsFor returns the commands that urfave/cli needs to know for a command
// line, and the line as it wants it. That is one command, unless the line names none.
func commandsFor(con *console.Console, args []string) (needed []*cli.Command, arranged []string, err error) {
	if len(args) > 1 && args[1] == "--" {
		args = slices.Concat(args[:1], args[2:])
	}
	var all []*command
	for c := range commands(con) {
		if len(args) > 1 && args[1] == c.name {
			rest, err := c.arrange(args[2:])
			return []*cli.Command{c.forApp(rest)}, append(args[:2:2], rest...), err
		}
		all = append(all, c)
	}
	for _, c := range all {
		needed = append(needed, c.forApp(options.AskHelp))
	}
	return needed, args, nil
}

func dispatch(con *console.Console, args []string) (err error) {
	app := &cli.App{
		Name: "jobfan", Version: buildVersion(), CustomAppHelpTemplate: appHelp,
		ExitErrHandler: func(*cli.Context, error) {}, // the default calls os.Exit
		OnUsageError: func(_ *cli.Context, _ error, _ bool) error {
			return usage.Errorf("the command comes first, then its flags, as in: jobfan run -j 4 -- gzip ::: *.csv")
		},
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return unknownCommand(c.App, c.Args().First())
			}
			c.App.Writer = os.Stderr
			return errors.Join(cli.ShowAppHelp(c), usage.Errorf("name one of the commands"))
		},
	}
	if app.Commands, args, err = commandsFor(con, args); err != nil {
		return err
	}
	var unknownTopic error
	app.CommandNotFound = func(_ *cli.Context, name string) { unknownTopic = unknownCommand(app, name) }
	if err := app.RunContext(context.Background(), args); err != nil {
		return err
	}
	return unknownTopic
}

func unknownCommand(app *cli.App, name string) error {
	var names []string
	for _, c := range app.VisibleCommands() {
		names = append(names, c.Name)
	}
	if near := usage.Nearest(name, names); near != "" {
		return usage.Errorf("there is no command %q; did you mean %s?", name, near)
	}
	return usage.Errorf("there is no command %q; to run a program, put run before it, or see jobfan --help", name)
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, info.Main.Version, "(devel)")
	}
	return cmp.Or(version, "(devel)")
}
