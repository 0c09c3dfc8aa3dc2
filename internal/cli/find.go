package cli

import (
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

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
func partsOf(run *record.Run, stage string) ([]record.Part, error) {
	parts, err := run.Parts()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, p := range parts {
		names = append(names, p.Stage.Name)
	}
	if err := record.CheckStage(stage, names); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(parts, func(p record.Part) bool { return p.Run == nil || (stage != "" && p.Stage.Name != stage) }), nil
}

const aboutRun = "RUN is a name or an id; the default is the latest run from this directory."

// refOf returns what the user would call the run: its name or its id if
// that finds it from here, or else its path.
func (c *common) refOf(run *record.Run) string {
	for _, ref := range []string{string(run.Name), run.ID()} {
		if ref != "" && ref[0] != '-' {
			if found, err := c.findRun([]string{ref}); err == nil && found.Path == run.Path {
				return ref
			}
		}
	}
	return run.Path
}

// commandFor returns a command line of jobfan's that finds the run, or with nil names none.
func (c *common) commandFor(run *record.Run, words ...string) string {
	if root, _ := record.DefaultRoot(); c.dir != "" && c.dir != string(root) {
		words = append(words, "--dir", c.dir)
	}
	if run != nil {
		words = append(slices.Clip(words), c.refOf(run))
	}
	return input.CommandLine(slices.Concat(ownName(), words))
}
