package runner

import (
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/sys/reexec"
)

func isGang(args []string) bool {
	_, _, ok := roster.Unwrap(args)
	return ok
}

// forGang adapts a task's program, variables and grace if it is a gang. Its head divides
// the slot among the members, and needs time to give each the whole grace.
func (r *Runner) forGang(s *Slot, t record.Task, vars []string) (_, _ []string, grace time.Duration) {
	if !isGang(t.Args) {
		return t.Args, vars, r.cfg.Grace
	}
	terms := roster.Terms{
		Grace: r.cfg.Grace, Retries: s.controls.Config.Retries, CPUs: s.lease.share.CPUs, GPUs: int(math.Ceil(s.lease.share.GPUs)),
		Nodes: 1, OwnJob: r.ownJob(), Container: t.Container != "",
	}
	if terms.OwnJob {
		terms.Nodes = resource.Merge(nil, r.cfg.Resources).Nodes()
	}
	vars = slices.DeleteFunc(vars, func(pair string) bool { return strings.HasPrefix(pair, "OMP_NUM_THREADS=") })
	return append([]string{reexec.Self()}, t.Args[1:]...), append(vars, terms.Variable()), r.cfg.Grace + roster.StopMargin
}

// gangRanOutOfMemory reports whether the task is a gang, whose stderr ends by saying that.
func gangRanOutOfMemory(args []string, stderr string) bool {
	return isGang(args) && strings.HasSuffix(strings.TrimSpace(stderr), roster.OutOfMemory)
}

// otherNodes is the pipe on which a gang's head says what its other nodes have used. It is nil for any other task.
type otherNodes struct{ ours, theirs *os.File }

// listenToGang gives the command that pipe as descriptor 3, if it is a gang with a job of its own.
func (r *Runner) listenToGang(t record.Task, c *process.Command) (*otherNodes, error) {
	if !r.ownJob() || !isGang(t.Args) {
		return nil, nil
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c.Files = []*os.File{theirs}
	return &otherNodes{ours, theirs}, nil
}

// addTo returns the usage of a gang that has ended, given that on this node.
func (n *otherNodes) addTo(here process.Usage) process.Usage {
	if n == nil {
		return here
	}
	_, _ = n.theirs.Close(), n.ours.SetReadDeadline(time.Now().Add(time.Second))
	var there process.Usage
	if json.NewDecoder(n.ours).Decode(&there) != nil {
		return here // with one node, or a head that was killed
	}
	here.Partial = false // what the head's srun has started is accounted for
	return here.Beside(there)
}

func (n *otherNodes) close() {
	if n != nil {
		_, _ = n.ours.Close(), n.theirs.Close()
	}
}
