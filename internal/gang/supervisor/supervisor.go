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
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/sys/reexec"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// checkpointSignal returns the signal that asks for a checkpoint, or 0.
func checkpointSignal() syscall.Signal {
	return unix.SignalNum("SIG" + strings.TrimPrefix(os.Getenv("JOBFAN_CHECKPOINT_SIGNAL"), "SIG"))
}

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
		return jobFor(g, resource.Merge(nil, member))
	}
	member = resource.Merge(member, resource.Set{"nodes": "false"})
	all := member.Times(g.Size())
	if member.Share().CPUs == 0 { // a laptop may well have fewer CPUs than members
		delete(all, "cpus-per-task")
	}
	return all, nil
}

func jobFor(g roster.Gang, member resource.Set) (resource.Set, error) {
	nodes := member.Nodes()
	if nodes > g.Size() {
		return nil, usage.Errorf("nodes=%d is more than the gang's %d members: ask for fewer nodes, or more members", nodes, g.Size())
	}
	if err := member.CheckSlot("member", g.Size(), g.PerNode(nodes)); err != nil {
		return nil, err
	}
	job := member.ForSlot().Times(g.PerNode(nodes))
	// Members get the signal from their head, which gets it as the job's task.
	if notice, ok := member.Notice(); ok {
		if !passedOn(notice.Signal) {
			return nil, usage.Errorf("job resource signal=%s: a gang passes only USR1 and USR2 on to its members: choose one, or use --checkpoint-signal", member["signal"])
		}
		notice.Batch = true
		job["signal"] = notice.String()
	}
	return job, nil
}

// passedOn reports whether a signal to the head is meant for the members.
func passedOn(sig syscall.Signal) bool { return sig == syscall.SIGUSR1 || sig == syscall.SIGUSR2 }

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

// usageKey holds what a node other than the head's has used, once its members have ended.
func usageKey(node int) string { return "jobfan/usage/" + strconv.Itoa(node) }

// say writes a message of jobfan's own to the task's stderr.
func say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "jobfan: "+format+"\n", args...)
}
