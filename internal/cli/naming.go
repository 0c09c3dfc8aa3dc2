package cli

import (
	"errors"
	"flag"
	"strings"

	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// naming chooses the run that a command's tasks go into.
type naming struct {
	name  string
	force bool
}

var namingGroups = []options.Group{{Title: "Running again", Names: "name force"}}

func (n *naming) register(fs *flag.FlagSet) {
	fs.Var(options.Func(func(text string) error {
		if n.name = text; strings.TrimSpace(text) == "" {
			return errors.New("want a name that is not empty")
		}
		return nil
	}), "name", "give the run a `NAME`; the same name again skips the tasks that have succeeded")
	fs.BoolVar(&n.force, "force", false, "with --name, run every task again")
}

func (n *naming) check(f *runFlags) error {
	if n.name != "" && f.noRecord {
		return usage.Errorf("a name is for finding the run's record again: leave out --name or --no-record")
	}
	return nil
}

func (n *naming) target(f *runFlags) coordinator.Target {
	return coordinator.Target{Root: record.Root(f.dir), Name: n.name, Force: n.force, Discard: f.noRecord}
}
