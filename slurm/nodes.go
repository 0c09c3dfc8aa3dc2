package slurm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/sys/reexec"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// Nodes asks Slurm for the addresses of the job's nodes. Where a site keeps those
// from its users (PrivateData=nodes), it asks the nodes themselves.
func (capabilities) Nodes(ctx context.Context) (nodes []engine.Node, _ error) {
	found, err := slurmcmd.Nodes(ctx, os.Getenv("SLURM_JOB_NODELIST"))
	count, _ := strconv.Atoi(os.Getenv("SLURM_JOB_NUM_NODES"))
	if err != nil || len(found) < count {
		nodes, askErr := askNodes(ctx, count)
		if askErr != nil {
			return nil, errors.Join(err, askErr)
		}
		return nodes, nil
	}
	for _, node := range found {
		nodes = append(nodes, engine.Node(node))
	}
	return nodes, nil
}

// askNodes runs tellAddress on each of the job's nodes.
func askNodes(ctx context.Context, count int) ([]engine.Node, error) {
	self, err := os.Executable() // the run's snapshot, which every node sees
	if err != nil {
		return nil, err
	}
	step := slurmcmd.Step{Job: os.Getenv("SLURM_JOB_ID"), Name: "addresses", Nodes: count, Args: []string{self, addressRole}}
	out, err := step.Output(ctx)
	if err != nil {
		return nil, err
	}
	nodes, here := make([]engine.Node, count), os.Getenv("SLURMD_NODENAME")
	var seenAs string
	for line := range strings.Lines(out) { // a site's prolog may print too
		var place int
		var node engine.Node
		var caller string
		if _, err := fmt.Sscanf(line, addressLine, &place, &node.Name, &node.Address, &caller); err != nil || place < 0 || place >= count {
			continue
		}
		if nodes[place] = node; node.Name != here {
			seenAs = caller
		}
	}
	own := slices.IndexFunc(nodes, func(n engine.Node) bool { return n.Name == here })
	if own < 0 || slices.Contains(nodes, engine.Node{}) {
		return nil, fmt.Errorf("not all of the %d nodes told their addresses: %q", count, out)
	}
	nodes[own].Address = seenAs // this node may have reached itself over loopback
	return nodes, nil
}

// addressLine holds a node's place in the job, its name, its address, and that of the node which asks.
const addressLine = "jobfan-node %d %s %s %s\n"

var addressRole = reexec.Role("slurm-address", tellAddress)

// tellAddress prints the address from which this node reaches the srun that started
// it. That is on the network which Slurm itself uses, where a host's name may not be.
func tellAddress([]string) error {
	caller := os.Getenv("SLURM_LAUNCH_NODE_IPADDR")
	// Dialling UDP only chooses a route, and sends nothing.
	conn, err := new(net.Dialer).DialContext(context.Background(), "udp", net.JoinHostPort(caller, "9"))
	if err != nil {
		return err
	}
	defer conn.Close()
	own, _, err := net.SplitHostPort(conn.LocalAddr().String())
	if err != nil {
		return err
	}
	place, _ := strconv.Atoi(os.Getenv("SLURM_NODEID"))
	_, err = fmt.Printf(addressLine, place, os.Getenv("SLURMD_NODENAME"), own, caller)
	return err
}
