package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// The run ends when workers fail to start on so many nodes in a row: few if
// none has ever started, which points to the run itself, and otherwise many.
const (
	fewStrikes  = 3
	manyStrikes = 10
)

// startFailures is what is known of jobs in which no worker got going.
type startFailures struct {
	// inRow describes each failure since a worker last started a task, and proven says that one has.
	inRow  []string
	proven bool
	// avoid holds their nodes, and arrays the names of those in which a job failed on no known node.
	avoid, arrays []string
	// retry spaces out the jobs after failures that avoiding a node cannot cure.
	retry backOff
	// unshared says that a job failed before its worker could write.
	unshared bool
	// relaunches counts the times that jobs which never started were replaced.
	relaunches int
	outgrown   outgrown
}

// succeeded notes that a worker has started a task.
func (s *startFailures) succeeded() { s.inRow, s.proven, s.retry = nil, true, backOff{} }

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
		d.strike(j, last.Node, why)
		return
	}
	if f.unlaunched {
		d.strike(j, f.Nodes, fmt.Sprintf("job %s on %s %s", f.id, cmp.Or(f.Nodes, "an unknown node"), f.describe()))
		return
	}
	if cause := f.cause(); j.began || f.State == slurmcmd.Cancelled || cause == executor.CausePreempted || cause == executor.CauseNodeFailure {
		return
	}
	if !j.entered() && !j.hidden && f.State == "" && f.log == "" {
		return
	}
	why := fmt.Sprintf("job %s on %s %s", f.id, cmp.Or(f.Nodes, "an unknown node"), f.describe())
	if !j.entered() && f.cause() == "" && !strings.Contains(f.log, "Prolog") {
		d.starts.unshared = true
	}
	d.strike(j, f.Nodes, why)
}

// strike steers later jobs around the node, or if there is none to blame lets them wait.
func (d *dispatcher) strike(j *job, node, why string) {
	s := &d.starts
	switch {
	// Jobs that were submitted before the failure was known tell nothing new.
	case slices.Contains(s.avoid, node), node == "" && slices.Contains(s.arrays, j.array.Name):
		return
	case node == "":
		s.arrays = append(s.arrays, j.array.Name)
		s.retry.postpone(10*time.Second, time.Minute)
		d.sayOnce(zerolog.WarnLevel, "avoid", "A worker could not start, and gets another job: %s", why)
	case !d.cfg.UseAllocation:
		s.avoid = append(s.avoid, node)
		d.sayOnce(zerolog.WarnLevel, "avoid "+node, "Avoiding %s, where a worker could not start: %s", node, why)
	}
	s.inRow = append(s.inRow, why)
}

// worthSubmitting reports whether new jobs have a chance now, and ends the run if they never will.
func (d *dispatcher) worthSubmitting() bool {
	s := &d.starts
	switch {
	case len(s.inRow) < fewStrikes, s.proven && len(s.inRow) < manyStrikes && !d.cfg.UseAllocation, d.ending():
		return s.retry.due()
	case d.open > 0 && !d.someoneMayStart():
		d.giveUpStarting()
	}
	return false
}

// someoneMayStart reports whether a job is being set up on a node that has not failed.
// Bad nodes fail at once, while good ones may take minutes.
func (d *dispatcher) someoneMayStart() bool {
	for j := range d.liveJobs() {
		started := j.entered() || j.queued.State == slurmcmd.Running
		if started && !j.began && !j.closed() && j.goneAt.IsZero() && !slices.Contains(d.starts.avoid, cmp.Or(j.node, j.queued.Nodes)) {
			return true
		}
	}
	return false
}

// giveUpStarting ends the run. Jobs at work go on, for a successor. Without any, those that wait would only fail too.
func (d *dispatcher) giveUpStarting() {
	for j := range d.liveJobs() {
		if j.began {
			d.must(d.cannotStart())
			return
		}
	}
	d.host.Abort(d.cannotStart())
}

func (d *dispatcher) cannotStart() error {
	text := "no worker could start in Slurm's jobs:\n" + strings.Join(d.starts.inRow, "\n")
	if d.starts.unshared {
		text += fmt.Sprintf("\nthe usual reason is that the nodes cannot see or write the run directory, %s: "+
			"choose a shared one with --dir or JOBFAN_DIR", d.lead.Path)
	}
	return errors.New(text)
}
