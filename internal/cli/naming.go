package cli

import (
	"context"
	"errors"
	"flag"
	"path/filepath"
	"strings"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/input/snapshot"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// naming chooses the run that a command's tasks go into, and the code that is frozen there.
type naming struct {
	name  string
	force bool
	// frozen holds the paths of --snapshot, and code their files once they are scanned.
	frozen []string
	code   *snapshot.Snapshot
}

var namingGroups = []options.Group{{Title: "Running again", Names: "name force snapshot"}}

func (n *naming) register(fs *flag.FlagSet) {
	fs.Var(options.Func(func(text string) error {
		if n.name = text; strings.TrimSpace(text) == "" {
			return errors.New("want a name that is not empty")
		}
		return nil
	}), "name", "give the run a `NAME`; the same name again skips the tasks that have succeeded")
	fs.BoolVar(&n.force, "force", false, "with --name, run every task again")
	fs.Var(options.Func(func(path string) error {
		if n.frozen = append(n.frozen, path); path == "" {
			return errors.New("want a file or a directory")
		}
		return nil
	}), "snapshot", "run from a copy of the code in `PATH`, so that edits reach no task; repeatable")
}

func (n *naming) check(f *runFlags) error {
	if n.name != "" && f.noRecord {
		return usage.Errorf("a name is for finding the run's record again: leave out --name or --no-record")
	}
	return nil
}

func (n *naming) target(f *runFlags) coordinator.Target {
	return coordinator.Target{Root: record.Root(f.dir), Name: n.name, Force: n.force, Discard: f.noRecord, Snapshot: n.code}
}

// scan lists the files of --snapshot, but for those that tasks write. Call it before target.
func (n *naming) scan(ctx context.Context, f *runFlags, writes []string) error {
	if len(n.frozen) == 0 {
		return nil
	}
	root, err := f.root()
	if dir := f.cfg.CheckpointDir; dir != "" {
		writes = append(writes, dir)
	}
	if err == nil {
		n.code, err = snapshot.Scan(ctx, n.frozen, snapshot.Omit{Runs: string(root), Writes: writes})
	}
	return err
}

// warnUnlessUsed warns of a snapshot that would freeze nothing.
func (n *naming) warnUnlessUsed(con *console.Console, used func() bool) {
	if n.code != nil && !used() {
		con.Warn("no word of a command lies in --snapshot " + strings.Join(n.frozen, " or ") + ", so edits still reach the tasks: " +
			"add the script to the snapshot, and name it by its path, as in ./train.py")
	}
}

// foreseeCopy places a snapshot, which may be nil, in the run that a dry run shows.
func (c *common) foreseeCopy(ctx context.Context, code *snapshot.Snapshot) error {
	if code == nil {
		return nil
	}
	root, err := c.root()
	if err != nil {
		return err
	}
	return code.Foresee(ctx, filepath.Join(string(root), "RUN"))
}
