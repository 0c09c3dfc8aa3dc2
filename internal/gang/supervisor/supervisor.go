// Package supervisor runs a gang as one ordinary task, so that records, retries and
// Slurm's causes need nothing of their own. [Task] is the way in.
//
// The task's process is the head. It serves the store, starts a supervisor on
// each node, through srun but for its own, and alone decides how the gang ends.
// Supervisors obey only the head, through the store, and stop their members when
// they lose it. So no member outlives the task. If the head hangs, the supervisor
// on its node ends it, so that the task does not outlive the members either.
package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/sys/reexec"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// signalVariable names the signal that asks for a checkpoint, if there is one.
const signalVariable = "JOBFAN_CHECKPOINT_SIGNAL"

var (
	_        = reexec.Role(roster.HeadRole, leadGang)
	nodeRole = reexec.Role("gang-node", superviseNode)
)

// Task returns the task that runs a copy of member for each member of the gang.
func Task(g roster.Gang, member executor.Task) executor.Task {
	member.Args = g.Wrap(member.Args)
	return member
}

// Resources returns what a gang asks of each node, given what one member needs.
// Off Slurm there is one node, however many are asked for.
func Resources(g roster.Gang, member resource.Set, onSlurm bool) (resource.Set, error) {
	if onSlurm {
		if nodes := member.Nodes(); nodes > g.Size() {
			return nil, usage.Errorf("nodes=%d is more than the gang's %d members: ask for fewer nodes, or more members", nodes, g.Size())
		}
		return member.Times(g.PerNode(member.Nodes())), nil
	}
	member = resource.Merge(member, resource.Set{"nodes": "false"})
	all := member.Times(g.Size())
	if member.Share().CPUs == 0 { // a laptop may well have fewer CPUs than members
		delete(all, "cpus-per-task")
	}
	return all, nil
}

// An attempt is what every supervisor of a gang knows from its start.
type attempt struct {
	roster.Gang
	roster.Terms
	command []string
}

// attemptOf reads a task's arguments, and the terms that its runner has set.
func attemptOf(args []string) (attempt, error) {
	gang, command, ok := roster.Unwrap(args)
	var terms roster.Terms
	if !ok || json.Unmarshal([]byte(os.Getenv(roster.TermsVariable)), &terms) != nil {
		return attempt{}, errors.New("a gang's supervisor is started only by jobfan gang")
	}
	return attempt{gang, terms, command}, nil
}

// The supervisors' keys in the store.
const (
	clusterKey = "jobfan/cluster" // the head's: a cluster
	exitsKey   = "jobfan/exits"   // counts the members that have ended
)

// portsKey holds the free ports that a node has found.
func portsKey(node int) string { return "jobfan/ports/" + strconv.Itoa(node) }

// exitKey holds the nth exit, from 1.
func exitKey(n int64) string { return "jobfan/exit/" + strconv.FormatInt(n, 10) }

// orderKey holds the head's nth order, from 1: a signal to pass on, or 0 to stop.
func orderKey(n int) string { return "jobfan/order/" + strconv.Itoa(n) }

// stoppingKey counts above 0 once a node has begun to stop its members.
func stoppingKey(node int) string { return "jobfan/stopping/" + strconv.Itoa(node) }

// say writes a message of jobfan's own to the task's stderr.
func say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "jobfan: "+format+"\n", args...)
}
