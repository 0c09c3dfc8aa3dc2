package cli

import (
	"context"
	"flag"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/timing"
)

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
	fs.SetOutput(options.Notices(c.con.Notice))
	fs.StringVar(&c.dir, "dir", "", "the `DIR` that runs are kept in (default: ~/.local/state/jobfan)")
	fs.BoolVar(&c.verbose, "verbose", false, "log what jobfan does")
	fs.Var(either(&c.logJSON, "text", "json"), "log-format", "the `FORMAT` of jobfan's own messages: text (default) or json")
	return fs
}

func (c *common) startLogging(ctx context.Context) context.Context {
	c.con.SetLogging(c.verbose, c.logJSON)
	c.con.ReleaseNotices()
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
