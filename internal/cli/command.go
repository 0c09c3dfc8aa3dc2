package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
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
	// foreign returns the cure for a flag that other tools have, or "". It may be nil.
	foreign func(flag string) string

	common *common
	flags  *options.Table
	action func(ctx context.Context, operands []string) error
}

// forApp returns the command as urfave/cli needs it for its arranged arguments.
func (c *command) forApp(arranged []string) *cli.Command {
	var typed []options.Setting
	var help string
	if slices.Equal(arranged, options.AskHelp) {
		help = c.help()
	}
	return &cli.Command{
		Name: c.name, Usage: c.summary, Hidden: c.hidden, Flags: c.flags.Flags(arranged, &typed),
		Description: help, CustomHelpTemplate: "{{.Description}}",
		HideHelpCommand: true, // a COMMAND may be named help
		OnUsageError:    func(_ *cli.Context, err error, _ bool) error { return usage.Errorf("%w", err) },
		Action: func(call *cli.Context) error {
			configured, err := options.FromFiles(func() *options.Table { return runCommand(c.common.con).flags })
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
	case c.foreign != nil && c.foreign(unknown.Flag) != "":
		return nil, usage.Errorf("%w: %s", err, c.foreign(unknown.Flag))
	case unknown.Near != "":
		return nil, usage.Errorf("%w; did you mean %s?", err, unknown.Near)
	}
	return nil, usage.Errorf("%w; jobfan %s --help lists them", err, c.name)
}
