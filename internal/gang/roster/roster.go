// Package roster describes a gang: its roles, its members and where they run.
// [Gang.Wrap] turns a command into the one task that runs the gang, and
// [Unwrap] gives both back. It starts nothing; package supervisor does.
package roster

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/sys/reexec"
	"github.com/jobfan/jobfan/internal/text/lazyregexp"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// HeadRole names the role of this program that leads a gang.
const HeadRole = "gang"

// MaxSize keeps the list of addresses within what Linux allows one variable.
const MaxSize = 2048

// A Gang is a set of members that start and end together. It is part of its
// task's identity, so what may change between attempts is in [Terms].
type Gang struct {
	Roles     []Role    `json:"roles"`
	Framework Framework `json:"framework,omitempty"`
	// Until names the roles whose success ends the gang.
	Until []string `json:"until"`
	// HeartbeatTimeout is 0 if nobody is ever taken for dead.
	HeartbeatTimeout time.Duration `json:"heartbeat"`
}

// A Role is so many members that do the same work.
type Role struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// A Member is one process of a gang. All of its numbers count from 0.
type Member struct {
	Role        string
	Index, Rank int // in its role, and in the gang
	Node, Local int // its node, and its place there
}

func (m Member) String() string { return m.Role + " " + strconv.Itoa(m.Index) }

var roleName = lazyregexp.New(`^[A-Za-z][\w-]{0,31}$`)

// ParseRole reads NAME=COUNT.
func ParseRole(text string) (Role, error) {
	name, number, _ := strings.Cut(text, "=")
	count, err := strconv.Atoi(number)
	switch {
	case err != nil || count < 1:
		return Role{}, errors.New("want NAME=COUNT with a count of 1 or more, as in worker=4")
	case count > MaxSize:
		return Role{}, fmt.Errorf("a gang has at most %d members", MaxSize)
	case !roleName().MatchString(name):
		return Role{}, errors.New("want a name of up to 32 letters, digits, - and _ that starts with a letter")
	}
	return Role{name, count}, nil
}

// Settle returns the gang with Until filled in, or a usage error if it cannot work.
func (g Gang) Settle() (Gang, error) {
	var names []string
	for _, role := range g.Roles {
		if slices.Contains(names, role.Name) {
			return g, usage.Errorf("the role %s is given twice: give it once, with the whole count", role.Name)
		}
		names = append(names, role.Name)
	}
	switch size := g.Size(); {
	case size == 0:
		return g, usage.Errorf("a gang needs members: give --role NAME=COUNT, as in --role worker=4")
	case size > MaxSize:
		return g, usage.Errorf("a gang has at most %d members, and these roles make %d", MaxSize, size)
	case g.HeartbeatTimeout != 0 && g.HeartbeatTimeout < time.Second:
		return g, usage.Errorf("--heartbeat-timeout %v is too short: give 1s or more, or 0 for none", g.HeartbeatTimeout)
	}
	for _, name := range g.Until {
		if g.Count(name) == 0 {
			return g, usage.Errorf("--until names %q, which is not among the roles: %s", name, strings.Join(names, ", "))
		}
	}
	if err := g.checkFramework(); err != nil || len(g.Until) > 0 {
		return g, err
	}
	g.Until = slices.DeleteFunc(names, serves)
	if g.Count("chief") > 0 {
		g.Until = []string{"chief"}
	}
	if len(g.Until) == 0 {
		return g, usage.Errorf("these roles only serve, so the gang would never end: add a role that works, or give --until")
	}
	return g, nil
}

// serves reports whether a role's members are taken to run until they are stopped.
func serves(role string) bool { return role == "ps" || role == "server" || role == "scheduler" }

// Workers returns the ranks that make up a synchronous round of the store:
// those of the role worker, or with no such role, all that do not serve.
func (g Gang) Workers() (ranks []int) {
	named := g.Count("worker") > 0
	for _, m := range g.Members(1) {
		if m.Role == "worker" || (!named && !serves(m.Role)) {
			ranks = append(ranks, m.Rank)
		}
	}
	return ranks
}

// Size returns the number of members.
func (g Gang) Size() (size int) {
	for _, role := range g.Roles {
		size += role.Count
	}
	return size
}

// Count returns the number of members in a role.
func (g Gang) Count(name string) int {
	for _, role := range g.Roles {
		if role.Name == name {
			return role.Count
		}
	}
	return 0
}

// PerNode returns the most members that one of so many nodes gets.
func (g Gang) PerNode(nodes int) int { return (g.Size() + nodes - 1) / nodes }

// Members returns the members by rank, spread evenly and in order over so many
// nodes, which must not outnumber them.
func (g Gang) Members(nodes int) (members []Member) {
	size := g.Size()
	for _, role := range g.Roles {
		for index := range role.Count {
			rank := len(members)
			m := Member{Role: role.Name, Index: index, Rank: rank, Node: rank * nodes / size}
			if rank > 0 && members[rank-1].Node == m.Node {
				m.Local = members[rank-1].Local + 1
			}
			members = append(members, m)
		}
	}
	return members
}

// Wrap returns the arguments of a task that runs command as this gang. The
// first only stands for this program, which may lie elsewhere when the task runs.
func (g Gang) Wrap(command []string) []string {
	description, _ := json.Marshal(g) // strings and numbers cannot fail
	return slices.Concat([]string{"jobfan", reexec.Argument(HeadRole), string(description)}, command)
}

// Unwrap is the reverse of Wrap. Any other task is its own command.
func Unwrap(args []string) (Gang, []string, bool) {
	if len(args) > 3 && args[1] == reexec.Argument(HeadRole) {
		if g := new(Gang); json.Unmarshal([]byte(args[2]), g) == nil {
			return *g, args[3:], true
		}
	}
	return Gang{}, args, false
}

// Command returns a task's command as the user gave it.
func Command(args []string) []string {
	_, command, _ := Unwrap(args)
	return command
}

// TermsVariable carries the Terms from the runner to a gang's supervisors.
const TermsVariable = "JOBFAN_GANG_TERMS"

// StopMargin is how much longer than its members a supervisor may take to stop.
const StopMargin = 5 * time.Second

// OutOfMemory ends the head's last line if a member died of that. Only the
// member's own node can tell at once, and an exit status cannot say it.
const OutOfMemory = ", for lack of memory"

// Terms are the settings of the run that an attempt at a gang is made under.
type Terms struct {
	// Grace is each member's time from TERM to KILL.
	Grace   time.Duration
	Retries int
	// CPUs and GPUs were asked for on each node, and Nodes is the fewest that were.
	CPUs, GPUs, Nodes int
	// OwnJob says that the gang has a Slurm job to itself, with all of its nodes.
	OwnJob bool
	// Container says that the members' command is Apptainer, which must be told to pass their variables on.
	Container bool `json:",omitempty"`
}

// Variable returns the terms as KEY=VALUE, with a value of JSON.
func (t Terms) Variable() string {
	text, _ := json.Marshal(t) // numbers cannot fail
	return TermsVariable + "=" + string(text)
}
