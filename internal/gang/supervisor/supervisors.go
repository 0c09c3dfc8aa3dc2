package supervisor

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/sys/reexec"
)

const (
	// ackTime is what a live supervisor takes to answer the order to stop.
	ackTime = 2 * time.Second
	// lateTime is allowed twice beyond the members' grace: for a supervisor to
	// end by itself, and then to be ended.
	lateTime = roster.StopMargin * 2 / 5
)

// findNodes returns the nodes that get members, this one first.
func findNodes(ctx context.Context, a attempt) ([]engine.Node, error) {
	own := os.Getenv("SLURMD_NODENAME")
	if !a.OwnJob || a.Size() == 1 || os.Getenv("SLURM_JOB_NUM_NODES") == "1" {
		if own == "" {
			own, _ = os.Hostname() // it is only shown
		}
		return []engine.Node{{Name: own, Address: "127.0.0.1"}}, nil
	}
	nodes, err := engine.ClusterStrategy().Cluster.Nodes(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot learn the addresses of the job's nodes: %w", err)
	}
	here := slices.IndexFunc(nodes, func(n engine.Node) bool { return n.Name == own })
	if here < 0 {
		return nil, fmt.Errorf("this node, %q, is not among those that Slurm lists for the job", own)
	}
	nodes[0], nodes[here] = nodes[here], nodes[0]
	return nodes[:min(len(nodes), a.Size())], nil
}

// listenAddress returns what to listen on so that others reach us at host. Some
// systems resolve their own name to loopback, where no other node would.
func listenAddress(ctx context.Context, host string) string {
	if net.ParseIP(host) == nil {
		found, _ := net.DefaultResolver.LookupIP(ctx, "ip", host) // Listen reports a failure
		if slices.ContainsFunc(found, net.IP.IsLoopback) {
			return ""
		}
	}
	return host
}

// startSupervisors starts a process for each node, so that one which hangs can
// be ended while the rest stop in order.
func (h *head) startSupervisors(parent context.Context) {
	for i := range h.nodes {
		ctx, cancel := context.WithCancel(parent)
		h.abandon = append(h.abandon, cancel)
		h.supervisors.Go(func() { h.fault(h.runSupervisor(ctx, i)) })
	}
}

func (h *head) runSupervisor(ctx context.Context, index int) error {
	name, out, errOut := h.nodes[index].Name, &lineWriter{to: os.Stdout}, &lineWriter{to: os.Stderr}
	c := process.Command{
		Args: slices.Concat([]string{reexec.Self(), nodeRole, strconv.Itoa(index), strconv.Itoa(len(h.nodes))}, h.Wrap(h.command)),
		Env:  os.Environ(), Stdout: out, Stderr: errOut, Grace: lateTime,
	}
	if index > 0 {
		var err error
		if c.Args[0], err = os.Executable(); err != nil { // the run's snapshot, which every node sees
			return err
		}
		c = engine.ClusterStrategy().Cluster.OnNode(name, c)
	}
	p, err := process.Start(c)
	if err != nil {
		return err
	}
	ended, err := p.Wait(ctx)
	out.flush()
	errOut.flush()
	// A supervisor ends well only after the head's order, or a death that the head hears of.
	if status, how := (exit{Code: ended.Code, Signal: ended.Signal}).describe(); status != 0 {
		var names []string
		for _, m := range onNode(h.members, index) {
			names = append(names, m.String())
		}
		h.offer(verdict{status, fmt.Sprintf("lost %s on %s, whose supervisor %s", strings.Join(names, ", "), name, how)})
	}
	return err
}

// stopSupervisors has every node stop its members, and waits until they have.
func (h *head) stopSupervisors(ctx context.Context) {
	h.order(ctx, 0)
	if death := h.server.Death(); death != nil {
		node := h.members[death.Rank].Node
		defer clock.AfterFunc(ackTime, func() {
			if acks, _ := h.store.Add(ctx, stoppingKey(node), 0); acks == 0 {
				h.abandon[node]()
			}
		}).Stop()
	}
	defer clock.AfterFunc(h.Grace+lateTime, func() {
		for _, abandon := range h.abandon {
			abandon()
		}
	}).Stop()
	h.supervisors.Wait()
}
