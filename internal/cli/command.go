package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/usage"
	"github.com/jobfan/jobfan/timing"
)

// A command is one of jobfan's verbs.
type command struct {
	name, summary string
	// synopsis is what follows the name, and about the text under it in help.
	synopsis, about string
	examples        [2]string
	// verbatim says that its operands are another program's command line, so
	// that the first of them ends the flags.
	verbatim bool
	// hidden keeps a command that only jobfan itself calls out of help.
	hidden bool
	// foreign holds the cures for flags that other tools have.
	foreign map[string]string

	common *common
	flags  *options.Table
	action func(ctx context.Context, operands []string) error
}

func (c *command) forApp() *cli.Command {
	var typed []options.Setting
	return &cli.Command{
		Name: c.name, Usage: c.summary, Hidden: c.hidden, Flags: c.flags.Flags(&typed),
		Description: c.help(), CustomHelpTemplate: "{{.Description}}",
		HideHelpCommand: true, // a COMMAND may be named help
		OnUsageError:    func(_ *cli.Context, err error, _ bool) error { return usage.Errorf("%w", err) },
		Action: func(call *cli.Context) error {
			configured, err := options.FromFiles(runCommand(c.common.con).flags)
			if err != nil {
				return err
			}
			c.common.settings, c.common.typed = slices.Concat(c.flags.Own(configured), c.flags.FromEnvironment(), typed), typed
			if err := c.flags.Apply(c.common.settings); err != nil {
				return err
			}
			return c.action(c.common.startLogging(call.Context), call.Args().Slice())
		},
	}
}

func (c *command) help() string {
	return fmt.Sprintf("Usage: jobfan %s %s\n\n%s\n\nExamples:\n  %s\n%s",
		c.name, c.synopsis, c.about, strings.Join(c.examples[:], "\n  "), c.flags.Help())
}

// arrange is Table.Arrange, with a cure for a flag that is not known.
func (c *command) arrange(args []string) ([]string, error) {
	args, err := c.flags.Arrange(args, c.verbatim)
	unknown, ok := errors.AsType[*options.UnknownError](err)
	switch {
	case !ok:
		return args, err
	case c.foreign[unknown.Flag] != "":
		return nil, usage.Errorf("%w: %s", err, c.foreign[unknown.Flag])
	case unknown.Near != "":
		return nil, usage.Errorf("%w; did you mean %s?", err, unknown.Near)
	}
	return nil, usage.Errorf("%w; jobfan %s --help lists them", err, c.name)
}

// common is what every command has.
type common struct {
	con *console.Console
	// settings are all that were applied, from every layer, and typed those
	// from the command line.
	settings, typed []options.Setting

	dir              string
	verbose, logJSON bool
}

var commonGroup = options.Group{Title: "General", Names: "dir verbose log-format", Standing: true}

// flagSet returns a new set with the flags of commonGroup.
func (c *common) flagSet() *flag.FlagSet {
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fs.StringVar(&c.dir, "dir", "", "the `DIR` that runs are kept in (default: ~/.local/state/jobfan)")
	fs.BoolVar(&c.verbose, "verbose", false, "log what jobfan does")
	fs.Var(options.Func(func(text string) error {
		if c.logJSON = text == "json"; !c.logJSON && text != "text" {
			return errors.New("want text or json")
		}
		return nil
	}), "log-format", "the `FORMAT` of jobfan's own messages: text (default) or json")
	return fs
}

func (c *common) startLogging(ctx context.Context) context.Context {
	c.con.SetLogging(c.verbose, c.logJSON)
	log := c.con.Logger()
	timing.SetLogger(log)
	return log.WithContext(ctx)
}

func (c *common) root() (record.Root, error) {
	if c.dir != "" {
		return record.Root(c.dir), nil
	}
	return record.DefaultRoot()
}

// findRun returns the run that the one optional operand means.
func (c *common) findRun(operands []string) (*record.Run, error) {
	if len(operands) > 1 {
		return nil, usage.Errorf("%q is one word too many: name one run, or none for the latest from this directory", operands[1])
	}
	root, err := c.root()
	if err != nil {
		return nil, err
	}
	return root.Find(strings.Join(operands, ""))
}

// partsOf returns the runs that hold a run's tasks: all, or that of one stage.
func (c *common) partsOf(run *record.Run, stage string) ([]record.Part, error) {
	parts, err := run.Parts()
	var names []string
	for _, p := range parts {
		names = append(names, p.Stage.Name)
	}
	if err == nil && stage != "" && !slices.Contains(names, stage) {
		return nil, usage.Errorf("the run %s has no stage %q; its stages: %s", c.refOf(run), stage, cmp.Or(strings.Join(names, ", "), "none"))
	}
	return slices.DeleteFunc(parts, func(p record.Part) bool { return p.Run == nil || (stage != "" && p.Stage.Name != stage) }), err
}
