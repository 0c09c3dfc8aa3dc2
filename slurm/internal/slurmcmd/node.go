package slurmcmd

import (
	"context"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// A Node is a machine of the cluster. Its name need not be a host name.
type Node struct{ Name, Address string }

var nodeAddress = lazyregexp.New(`^NodeName=(\S+).*? NodeAddr=(\S+)`)

// Nodes returns the nodes in a list such as "n[1-3]".
func Nodes(ctx context.Context, list string) (nodes []Node, err error) {
	out, err := ask("", "scontrol", "--all", "--oneliner", "show", "node", list).run(ctx)
	for line := range strings.Lines(out) {
		if m := nodeAddress().FindStringSubmatch(line); m != nil {
			nodes = append(nodes, Node{m[1], m[2]})
		}
	}
	return nodes, err
}
