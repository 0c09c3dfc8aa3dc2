package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/slurmcmd"
)

// maxStrikes is how many jobs in a row may fail to start a worker.
const maxStrikes = 3

// checkStart notes the nodes of an ended job on which no worker got as far as a task.
func (c *coordinator) checkStart(j *job, f fate) {
	if f.ours {
		return
	}
	for _, last := range j.workers {
		if last != nil && last.Error != "" && last.Unwritable {
			c.must(&record.WriteError{Dir: c.lead.Path, Err: fmt.Errorf("job %s on %s: %s", last.Job, last.Node, last.Error)})
			return
		} else if last != nil && last.Error != "" {
			c.strike(last.Node, fmt.Sprintf("job %s on %s: %s", last.Job, last.Node, last.Error))
			return
		}
	}
	if cause := f.cause(); j.began || f.State == slurmcmd.Cancelled || cause == executor.CausePreempted || cause == executor.CauseNodeFailure {
		return
	}
	if len(j.workers) == 0 && !j.hidden && f.State == "" && f.log == "" {
		return
	}
	why := fmt.Sprintf("job %s on %s %s", f.id, cmp.Or(f.Nodes, "an unknown node"), f.describe())
	if len(j.workers) == 0 && f.cause() == "" {
		c.unshared = true
	}
	c.strike(f.Nodes, why)
}

func (c *coordinator) strike(node, why string) {
	// Jobs that were submitted before the node was known to be bad tell nothing new.
	if slices.Contains(c.avoid, node) {
		return
	}
	if c.strikes = append(c.strikes, why); len(c.strikes) >= maxStrikes {
		c.must(c.cannotStart())
	} else if node != "" && !c.cfg.UseAllocation {
		c.avoid = append(c.avoid, node)
		c.sayOnce(zerolog.WarnLevel, "avoid "+node, "Avoiding %s, where a worker could not start: %s", node, why)
	}
}

func (c *coordinator) cannotStart() error {
	text := "no worker could start in Slurm's jobs:\n" + strings.Join(c.strikes, "\n")
	if c.unshared {
		text += fmt.Sprintf("\nthe usual reason is that the nodes cannot see or write the run directory, %s: "+
			"choose a shared one with --dir or JOBFAN_DIR", c.lead.Path)
	}
	return errors.New(text)
}
