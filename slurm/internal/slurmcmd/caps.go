package slurmcmd

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// Caps are the most that QOS and association let one job have. Unless the QOS
// has DenyOnLimit, sbatch accepts a job that asks for more, and it never runs.
type Caps struct {
	Time, Memory, NodeMemory, CPUs, GPUs Cap
}

// A Cap is one limit. Most is 0 if there is none, and for time it is a time.Duration.
type Cap struct {
	Most int64
	By   string // such as "MaxWall of the QOS normal"
}

// lower returns the tighter of two caps that both hold.
func (c Cap) lower(other Cap) Cap {
	if other.Most > 0 && (c.Most == 0 || other.Most < c.Most) {
		return other
	}
	return c
}

// higher returns the looser of two caps, of which a job may choose.
func (c Cap) higher(other Cap) Cap {
	if c.Most > 0 && (other.Most == 0 || other.Most > c.Most) {
		return other
	}
	return c
}

func (c Cap) exceededBy(amount int64) bool { return c.Most > 0 && amount > c.Most }

// caps returns the most that a job may have in any of its partitions. Unlike
// with quotas, too low a figure does harm here: it denies a retry what it could get.
func (s site) caps(resources resource.Set) (most Caps) {
	enforced := strings.Split(s.config["AccountingStorageEnforce"], ",")
	if !slices.ContainsFunc(enforced, func(what string) bool { return what == "limits" || what == "safe" || what == "all" }) {
		return Caps{}
	}
	for i, partition := range s.chosen(option(resources, "partition")) {
		associations, qos := s.bearingOn(resources, partition)
		c := capsOf(append(qos, associations[:min(1, len(associations))]...))
		if i > 0 {
			c = Caps{
				most.Time.higher(c.Time), most.Memory.higher(c.Memory), most.NodeMemory.higher(c.NodeMemory),
				most.CPUs.higher(c.CPUs), most.GPUs.higher(c.GPUs),
			}
		}
		most = c
	}
	return most
}

// capsOf takes each limit from the first of the entries that sets it.
func capsOf(holders []entry) (c Caps) {
	first := func(column string, read func(entry) int64) Cap {
		for _, e := range holders {
			if n := read(e); n > 0 {
				return Cap{n, column + " of " + e.String()}
			}
		}
		return Cap{}
	}
	c.Time = first("MaxWall", func(e entry) int64 {
		limit, _ := resource.ParseTime(e["MaxWall"])
		return int64(limit)
	})
	c.NodeMemory = first("MaxTRESPerNode", func(e entry) int64 { return memory(e.tres("MaxTRESPerNode", "mem")) })
	// What all of a user's or a group's jobs may have together bounds one job too.
	for _, column := range []string{"MaxTRES", "MaxTRESPU", "MaxTRESPA", "GrpTRES"} {
		c.Memory = c.Memory.lower(first(column, func(e entry) int64 { return memory(e.tres(column, "mem")) }))
		c.CPUs = c.CPUs.lower(first(column, func(e entry) int64 { return int64(number(e.tres(column, "cpu"))) }))
		c.GPUs = c.GPUs.lower(first(column, func(e entry) int64 { return int64(number(e.tres(column, "gres/gpu"))) }))
	}
	return c
}

// MostTime returns the longest time that a job may ask for.
func (l Limits) MostTime() Cap {
	return Cap{int64(l.MaxTime), "MaxTime of the partition"}.lower(l.Caps.Time)
}

// MostMemory returns the most memory that a job on one node may ask for.
func (l Limits) MostMemory() Cap {
	return Cap{l.MaxMemory, "no node of the partition gives more"}.lower(l.Caps.Memory).lower(l.Caps.NodeMemory)
}

// Grant returns a usage error if a job with these resources would never run.
func (l Limits) Grant(job resource.Set) error {
	share, nodes := job.Share(), int64(job.Nodes())
	over := func(needs string, c Cap, most string) error {
		return usage.Errorf("a job would need %s, and may have only %s (%s): ask for less", needs, most, c.By)
	}
	switch c, longest := l.Caps, l.MostTime(); {
	case longest.exceededBy(int64(job.Time())):
		return usage.Errorf("time=%s is over the limit of %s for a job there (%s): ask for less",
			job["time"], resource.FormatTime(time.Duration(longest.Most)), longest.By)
	case l.MaxMemory > 0 && share.Memory > l.MaxMemory:
		return usage.Errorf("a job would need %s of memory, and no node there gives more than %s: ask for less",
			resource.FormatMemory(share.Memory), resource.FormatMemory(l.MaxMemory))
	case c.NodeMemory.exceededBy(share.Memory):
		return over(resource.FormatMemory(share.Memory)+" of memory on a node", c.NodeMemory, resource.FormatMemory(c.NodeMemory.Most))
	case c.Memory.exceededBy(share.Memory * nodes):
		return over(resource.FormatMemory(share.Memory*nodes)+" of memory", c.Memory, resource.FormatMemory(c.Memory.Most))
	case c.CPUs.exceededBy(int64(share.CPUs) * nodes):
		return over(units.Count(share.CPUs*int(nodes), "CPU"), c.CPUs, units.Count(int(c.CPUs.Most), "CPU"))
	case c.GPUs.exceededBy(int64(math.Ceil(share.GPUs))):
		return over(units.Count(int(math.Ceil(share.GPUs)), "GPU"), c.GPUs, units.Count(int(c.GPUs.Most), "GPU"))
	}
	return nil
}
