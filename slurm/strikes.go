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
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// maxStrikes is how many jobs in a row may fail to start a worker.
const maxStrikes = 3

// startFailures is what is known of jobs in which no worker got going.
type startFailures struct {
	// inRow describes each failure since a worker last started a task.
	inRow []string
	// avoid holds their nodes.
	avoid []string
	// unshared says that a job failed before its worker could write.
	unshared bool
	// relaunches counts the times that jobs which never started were replaced.
	relaunches int
}

// checkStart notes the nodes of an ended job on which no worker got as far as a task.
func (d *dispatcher) checkStart(j *job, f fate) {
	if f.ours {
		return
	}
	for _, last := range j.workers {
		if last == nil || last.Error == "" {
			continue
		}
		why := fmt.Sprintf("job %s on %s: %s", last.Job, last.Node, last.Error)
		if last.Unwritable {
			d.must(&record.WriteError{Dir: d.lead.Path, Err: errors.New(why)})
		} else {
			d.strike(last.Node, why)
		}
		return
	}
	if cause := f.cause(); j.began || f.State == slurmcmd.Cancelled || cause == executor.CausePreempted || cause == executor.CauseNodeFailure {
		return
	}
	if !j.entered() && !j.hidden && f.State == "" && f.log == "" {
		return
	}
	why := fmt.Sprintf("job %s on %s %s", f.id, cmp.Or(f.Nodes, "an unknown node"), f.describe())
	if !j.entered() && f.cause() == "" {
		d.starts.unshared = true
	}
	d.strike(f.Nodes, why)
}

// strike steers later jobs around the node, or ends the run if too many have failed.
func (d *dispatcher) strike(node, why string) {
	// Jobs that were submitted before the node was known to be bad tell nothing new.
	if slices.Contains(d.starts.avoid, node) {
		return
	}
	d.starts.inRow = append(d.starts.inRow, why)
	if len(d.starts.inRow) >= maxStrikes {
		d.must(d.cannotStart())
	} else if node != "" && !d.cfg.UseAllocation {
		d.starts.avoid = append(d.starts.avoid, node)
		d.sayOnce(zerolog.WarnLevel, "avoid "+node, "Avoiding %s, where a worker could not start: %s", node, why)
	}
}

func (d *dispatcher) cannotStart() error {
	text := "no worker could start in Slurm's jobs:\n" + strings.Join(d.starts.inRow, "\n")
	if d.starts.unshared {
		text += fmt.Sprintf("\nthe usual reason is that the nodes cannot see or write the run directory, %s: "+
			"choose a shared one with --dir or JOBFAN_DIR", d.lead.Path)
	}
	return errors.New(text)
}
